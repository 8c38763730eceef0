"""What each date's tiles show, under their verdicts, and how far that differs between the dates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..layer.schema import CORRECTED
from ..layer.tile_layer import TileLayer
from ..search.blocks import byte_rows
from ..tags import CERTAIN, EVEN_CHANCE, Tag, pack_chances
from .pairing import Counterparts, TileFinder

FULL_COVER = 0.9  # With less, a thing that only one date shows may lie where the other has no data.
PASSING = {"boats", "cars", "cloud", "snow", "trucks"}  # They come and go, and the ground stays.
DRIFT_PRIOR = 4  # It takes so many tiles to show half of how one camera moves the embeddings.


@dataclass(frozen=True, eq=False)
class Date:
    """One date's tiles, on the later date's map and by its tags."""

    layer: TileLayer
    bounds: np.ndarray
    finder: TileFinder
    chances: np.ndarray  # (tiles, tags) bytes.
    has_tag: np.ndarray  # (tags,) flags on those that its model knows.
    is_known: np.ndarray  # (tiles,) flags. Rejected and unfamiliar tiles mean nothing.

    @classmethod
    def of(cls, layer: TileLayer, bounds: np.ndarray, tags: Sequence[Tag]) -> Date:
        """Take a layer whose tiles lie at `bounds`."""
        chances, numbers = np.zeros((len(layer), len(tags)), np.uint8), layer.tag_set.numbers
        for number, tag in enumerate(tags):
            if tag.name in numbers:
                chances[:, number] = pack_chances(layer.chances.of_all([numbers[tag.name]]))
        was_seen = np.array([*map(bool, layer.columns["model_caption"])], dtype=bool)
        return cls(
            layer,
            bounds,
            TileFinder(bounds, was_seen),
            with_kinds(chances, tags),
            np.array([tag.name in numbers for tag in tags]),
            layer.index.has_caption & ~layer.chances.untrusted,
        )

    def __len__(self) -> int:
        return len(self.finder.positions)

    def novelty(self, position: int, other: Date, under: Counterparts) -> np.ndarray:
        """Return each tag's chance of being in a tile, and in no `other` tile `under` it."""
        if not (self.is_known[position] and other.knows(under)):
            return np.zeros(len(self.has_tag))
        absence = 1 - other.chances[under.positions].max(0) / CERTAIN
        return np.asarray(self.chances[position] / CERTAIN * absence * other.has_tag)

    def knows(self, tiles: Counterparts) -> bool:
        """Tell whether it can say what is on all the ground of one of the other date's tiles."""
        return tiles.cover >= FULL_COVER and bool(self.is_known[tiles.positions].all())

    def embedding(self, positions: np.ndarray) -> np.ndarray | None:
        """Return the mean direction of some tiles, unless the analyst has overruled the model."""
        columns = self.layer.columns
        if any(columns["review"][position] == CORRECTED for position in positions):
            return None
        blobs = [columns["embedding"][position] for position in positions]
        total = byte_rows(blobs, len(blobs[0] or b"")).view(np.int8).sum(0, dtype=float)
        return total / length if (length := np.linalg.norm(total)) else None


def with_kinds(chances: np.ndarray, tags: Sequence[Tag]) -> np.ndarray:
    """Raise each tag's chance to that of its kinds, in place: where houses are, buildings are."""
    numbers = {tag.name: number for number, tag in enumerate(tags)}
    for number, tag in enumerate(tags):
        if (broader := numbers.get(tag.kind_of)) is not None:
            chances[..., broader] = np.maximum(chances[..., broader], chances[..., number])
    return chances


class Meanings:
    """Compares what the later date's tiles show with what the earlier date's did."""

    def __init__(self, before: Date, after: Date) -> None:
        self._before, self._after, self._tags = before, after, after.layer.tag_set
        self._lasting = np.array([tag.name not in PASSING for tag in self._tags.tags])
        # A camera may show a roof in another colour, so that counts only with its building.
        self._bearers = [
            self._tags.numbers.get(tag.kind_of, number) if tag.coloured else number
            for number, tag in enumerate(self._tags.tags)
        ]
        spaces = {date.layer.settings.embedding_space for date in (before, after)}
        self._share_space = len(spaces) == 1

    def can_tell(self, position: int, earlier: Counterparts) -> bool:
        """Tell whether both dates say what is on a tile's ground."""
        return bool(self._after.is_known[position]) and self._before.knows(earlier)

    def turnover(self, position: int, earlier: Counterparts) -> np.ndarray:
        """Return the (2, tags) chances that each is new in a tile, and that it is lost."""
        before, after = self._before, self._after
        losses = [
            before.novelty(own, after, after.finder.counterparts(before.bounds[own]))
            for own in earlier.positions
        ]
        chances = np.array([after.novelty(position, before, earlier), np.max(losses, axis=0)])
        chances = np.minimum(chances, chances[:, self._bearers]) * self._lasting
        return with_kinds(chances, self._tags.tags)

    def distances(self, pairs: Sequence[tuple[int, Counterparts]]) -> list[float | None]:
        """Return the cosine distance of each of some neighbours, less the drift that they share."""
        moves = [self._move(*pair) for pair in pairs]
        known = [move for move in moves if move is not None]
        drift = np.sum(known, axis=0) / (len(known) + DRIFT_PRIOR)
        return [
            None if move is None else min(1, move @ move / 2, (move - drift) @ (move - drift) / 2)
            for move in moves
        ]

    def veil(self, position: int, earlier: Counterparts) -> str:
        """Return the tag that hides the ground: cloud at either date, or snow at only one."""
        then, now = self._before.chances[earlier.positions].max(0), self._after.chances[position]
        for name, hides in (("cloud", np.any), ("snow", np.ptp)):
            if (number := self._tags.numbers.get(name)) is not None and hides(
                [int(chances[number] >= EVEN_CHANCE * CERTAIN) for chances in (then, now)]
            ):
                return name
        return ""

    def is_vouched(self, position: int, earlier: Counterparts, turnover: np.ndarray) -> bool:
        """Tell whether the analyst has reviewed both dates, and their main things have changed."""
        tiles = (self._after.layer, position), (self._before.layer, earlier.positions[0])
        if not (earlier.is_twin and all(layer.columns["review"][at] for layer, at in tiles)):
            return False
        mains = ((layer.columns["tags"][at] or "").partition(",")[0] for layer, at in tiles)
        return any(
            main in self._tags.numbers and chances[self._tags.numbers[main]] >= EVEN_CHANCE
            for main, chances in zip(mains, turnover)
        )

    def _move(self, position: int, earlier: Counterparts) -> np.ndarray | None:
        if not self._share_space:
            return None
        then = self._before.embedding(earlier.positions)
        now = self._after.embedding(np.array([position]))
        return None if then is None or now is None or len(then) != len(now) else now - then
