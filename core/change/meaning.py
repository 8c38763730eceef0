"""What each date's tiles show, under their verdicts, and how far that differs between the dates."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce

import numpy as np

from ..layer.schema import CORRECTED
from ..layer.tile_layer import TileLayer
from ..search.blocks import byte_rows
from ..tags import CERTAIN, EVEN_CHANCE, Tag
from .pairing import Counterparts, TileFinder

FULL_COVER = 0.9  # With less, a thing that only one date shows may lie where the other has no data.
PASSING = {"boats", "cars", "cloud", "snow", "trucks"}  # They come and go, and the ground stays.
DRIFT_PRIOR = 4  # It takes so many tiles to show half of how one camera moves the embeddings.


class Date:
    """One date's tiles, on the later date's map and by its tags."""

    def __init__(self, layer: TileLayer, bounds: np.ndarray, tags: Sequence[Tag]) -> None:
        """Take a layer whose tiles lie at `bounds`."""
        self.layer, self.bounds, self.with_kinds = layer, bounds, _Kinds(tags)
        self.finder = TileFinder(
            bounds, np.fromiter(map(bool, layer.columns["model_caption"]), bool)
        )
        self._numbers = np.array([layer.tag_set.numbers.get(tag.name, -1) for tag in tags])
        self.has_tag = self._numbers >= 0  # Flags on the tags that its model knows.
        self.is_known = layer.index.has_caption & ~layer.chances.untrusted  # Others mean nothing.
        self._of_tile = lru_cache(1024)(self._read_chances)

    def chances(self, positions: Iterable[int]) -> np.ndarray:
        """Return each tag's highest chance among some tiles."""
        return reduce(np.maximum, map(self._of_tile, positions))

    def _read_chances(self, position: int) -> np.ndarray:
        own = self.layer.chances.trusted(position)[self._numbers]
        return self.with_kinds(own * self.has_tag / CERTAIN)

    def __len__(self) -> int:
        return len(self.finder.positions)

    def novelty(self, position: int, other: Date, under: Counterparts) -> np.ndarray:
        """Return each tag's chance of being in a tile, and in no `other` tile `under` it."""
        if not (self.is_known[position] and other.knows(under)):
            return np.zeros(len(self.has_tag))
        absence = 1 - other.chances(under.positions.tolist())
        return np.asarray(self.chances([position]) * absence * other.has_tag)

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


class _Kinds:
    """Raises each tag's chance to that of its kinds: where houses are, buildings are."""

    def __init__(self, tags: Sequence[Tag]) -> None:
        self._implies = np.array([[kind.kind_of == tag.name for tag in tags] for kind in tags])
        self._implies |= np.eye(len(tags), dtype=bool)

    def __call__(self, chances: np.ndarray) -> np.ndarray:
        return np.asarray((chances[..., None] * self._implies).max(-2))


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
        twin = Counterparts(np.array([position]), 1, True) if earlier.is_twin else None
        losses = (
            before.novelty(own, after, twin or after.finder.counterparts(before.bounds[own]))
            for own in earlier.positions.tolist()
        )
        chances = np.array([after.novelty(position, before, earlier), reduce(np.maximum, losses)])
        chances = np.minimum(chances, chances[:, self._bearers]) * self._lasting
        return after.with_kinds(chances)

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
        then, now = (
            self._before.chances(earlier.positions.tolist()),
            self._after.chances([position]),
        )
        for name, hides in (("cloud", operator.or_), ("snow", operator.xor)):
            number = self._tags.numbers.get(name)
            if number is not None and hides(
                then[number] >= EVEN_CHANCE, now[number] >= EVEN_CHANCE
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
