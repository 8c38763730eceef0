"""A quick check: the tiles of a draw that lie in some zones, and what their answers show."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..errors import MAX_QUOTED, QueryError
from ..layer.hits import Hit
from .draws import NOT_DRAWN, Draw, save_answers
from .overlay import Overlay
from .sampling import NO, UNJUDGED, UNSURE, YES, Estimate, Sample
from .subjects import Subject
from .units import interval, percent, tile_count

SIZE, MAX_SIZE = 60, 5000  # Tiles in a check.
LABEL = re.compile(r"[A-Za-z]+([0-9]{1,9})")
WHOLE_SHARE = 0.99  # A draw that reaches so much of the zones' tiles serves for them.


class DrawnTile(NamedTuple):
    """A tile of a sample."""

    label: str  # Such as A12.
    hit: Hit
    answer: int  # See `sampling.YES`.


class Checked(NamedTuple):
    """What a check says of one zone."""

    share: Estimate  # Of its area, the part in tiles that show the subject.
    tiles: Estimate  # The number of those tiles.
    judged: int


class QuickCheck:
    """A check within some zones. As text, it is the sentence that the front ends show."""

    def __init__(self, overlay: Overlay, draw: Draw) -> None:
        self.draw, self.subject, self.size, self._overlay = draw, draw.subject, SIZE, overlay
        self.layer = overlay.layer
        self._indexes, parts = draw.indexes(overlay.layer), overlay.together
        indexes = self._indexes[parts.positions]
        is_drawn = indexes != NOT_DRAWN
        self.reach = float(parts.counts @ is_drawn / (parts.counts.sum() or 1))
        self._scope, firsts = np.unique(indexes[is_drawn], return_index=True)
        self._positions = parts.positions[is_drawn][firsts]
        self._sample = Sample(draw.frame, self._scope, draw.answers)

    @property
    def judged(self) -> list[DrawnTile]:
        """The tiles whose answers count, in their order."""
        return self._tiles(self._sample.judged)

    @property
    def waiting(self) -> list[DrawnTile]:
        """The tiles to judge next, in their order, until the sample has its `size`."""
        wanted = self._sample.waiting[: max(0, self.size - len(self._sample.judged))]
        return [tile for tile in self._tiles(wanted) if tile.answer == UNJUDGED]

    @property
    def is_exhausted(self) -> bool:
        """Whether every tile has been judged."""
        return not len(self._sample.waiting)

    @property
    def result(self) -> Checked | None:
        """The estimate for all zones together, once a tile has been judged."""
        return self.of_zone(-1)

    def of_zone(self, number: int) -> Checked | None:
        """Return the estimate for one zone, if any of its tiles has been judged."""
        parts = self._overlay.together if number == -1 else self._overlay.parts[number]
        is_drawn = self._indexes[parts.positions] != NOT_DRAWN
        indexes, slots = np.unique(self._indexes[parts.positions[is_drawn]], return_inverse=True)
        if not (judged := self._sample.count(indexes)):
            return None

        def estimate(weights: np.ndarray) -> Estimate:
            drawn = np.bincount(slots, weights[is_drawn])
            value, low, high = self._sample.total(indexes, drawn)
            beyond = weights[~is_drawn].sum()  # Tiles that came after the draw may show anything.
            value *= 1 + beyond / (drawn.sum() or 1)
            return Estimate(float(value), float(low), float(high + beyond))

        share = estimate(parts.areas_m2 / self._overlay.areas_m2[number])
        return Checked(share, estimate(parts.counts), judged)

    def record(self, answers: Mapping[str, int]) -> None:
        """Save answers, by label or tile id. Raises `QueryError` if they pass over a tile."""
        given = {self._index_of(name): answer for name, answer in answers.items()}
        if len(given) < len(answers):
            raise QueryError("A tile has two answers, by its label and by its id. Give only one.")
        new = {index for index, answer in given.items() if answer != UNJUDGED}
        sample = Sample(self.draw.frame, self._scope, {**self.draw.answers, **given})
        if skipped := new.intersection(sample.waiting.tolist()):
            raise QueryError(
                f"{self.draw.label(sample.waiting[0])} comes before {self.draw.label(min(skipped))}"
                " and has no answer. A sample is random only if no tile is passed over, so answer "
                "each in turn, if need be as unsure."
            )
        save_answers(self.layer.path, self.draw, given)
        self._sample = Sample(self.draw.frame, self._scope, self.draw.answers)

    def __str__(self) -> str:
        if not (result := self.result):
            return f"No tile has been judged for “{self.subject.label}” yet."
        share, tiles, judged = result
        bare = 1 - self._overlay.together.areas_m2.sum() / self._overlay.areas_m2[-1]
        caveat = f" The {percent(bare)} that has no tiles counts as without." * bool(bare >= 0.005)
        return (
            f"By a random sample of {judged:,}, tiles with “{self.subject.label}” cover "
            f"{percent(share.value)} of the ground (95% interval {interval(share, percent)}), and "
            f"number {tile_count(tiles.value)} ({interval(tiles, tile_count)}).{caveat}"
        )

    def _tiles(self, indexes: np.ndarray) -> list[DrawnTile]:
        layer, positions = self.layer, self._positions[self._scope.searchsorted(indexes)]
        return [
            DrawnTile(
                self.draw.label(index), Hit(layer, at), self.draw.answers.get(index, UNJUDGED)
            )
            for index, at in zip(indexes.tolist(), positions.tolist())
        ]

    def _index_of(self, name: str) -> int:
        if label := LABEL.fullmatch(name):
            index = int(label[1]) - 1
            index = index if self.draw.label(index) == name.upper() else NOT_DRAWN
        else:
            tile_ids = self.layer.columns["tile_id"]
            index = self._indexes[tile_ids.index(name)] if name in tile_ids else NOT_DRAWN
        if index not in self._scope:
            raise QueryError(
                f"{name[:MAX_QUOTED]} is not in this sample, whose tiles are called "
                f"{self.draw.label(0)} and so on. Give the subject and the zones that listed it."
            )
        return int(index)


def parse_answers(
    *, yes: Iterable[object], no: Iterable[object], unsure: Iterable[object]
) -> dict[str, int]:
    """Return the answer for each tile. An item is a tile id, or labels as in "A1, A4"."""
    answers: dict[str, int] = {}
    for answer, items in ((YES, yes), (NO, no), (UNSURE, unsure)):
        for item in (str(item).strip() for item in items):
            labels = re.findall(r"[^\s,;]+", item.upper())
            for name in labels if all(map(LABEL.fullmatch, labels)) else [item]:
                if answers.setdefault(name, answer) != answer:
                    raise QueryError(f"{name[:MAX_QUOTED]} has two answers. Give only one.")
    return answers


def answered_checks(overlay: Overlay, draws: Iterable[Draw]) -> dict[Subject, QuickCheck]:
    """Return for each subject the latest check that covers the zones, or else that covers most."""
    checks = [QuickCheck(overlay, draw) for draw in draws if draw.answers]
    checks.sort(key=lambda check: min(check.reach, WHOLE_SHARE))
    return {check.subject: check for check in checks if check.judged}
