"""Weighs pixels and meaning into a finding for each tile, one neighbourhood at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..errors import RasterError
from ..geometry import Bounds
from ..imagery.image import MaskedImage
from ..imagery.stencil import Stencil
from ..search.blocks import factorize
from ..shapes import Shape
from .ground import Ground, frame_around
from .meaning import FULL_COVER, Date, Meanings
from .pairing import Counterparts, neighbourhoods
from .pixels import Patch, differences, shrunk

MIN_COVER = 0.25  # A tile is left out if the earlier date has less of it.
NEIGHBOURS = 256  # At most so many tiles are in memory, and have their colours matched, together.
PIXEL_M = (
    3  # Coarse enough for cars, shadows and leaning walls to blur, and fine enough for houses.
)
MIN_SIDE_PX, MAX_SIDE_PX, READ_PX = 16, 112, 224
# Pixels decide, and a full change of meaning adds so much to their weight.
MEANING_WEIGHT = 0.6
# The evidence at which `change` is 0.5, with pixels and without. Both were set on Szada's pairs.
EVEN_EVIDENCE, EVEN_MEANING = 1.85, 0.7
STEEPNESS = 4
MIN_TRUST = 0.05  # Even if every tile means something else, the cameras must be matched.
RASTER_OPTIONS = ("--before-raster", "--after-raster")


@dataclass(frozen=True)
class Finding:
    """What became of one of the later date's tiles."""

    position: int
    earlier: Counterparts
    change: float = 0  # From 0 to 1.
    turnover: np.ndarray | None = None  # See `Meanings.turnover`.
    by_pixels: bool = False
    veil: str = ""  # See `Meanings.veil`.


class Comparison:
    """Two dates. Without their `grounds`, only meaning is compared."""

    def __init__(self, before: Date, after: Date, grounds: tuple[Ground, Ground] | None) -> None:
        self._before, self._after, self._grounds = before, after, grounds
        self._meanings = Meanings(before, after)
        self.faults: dict[int, str] = {}  # Why imagery was first not read, for date 0 or 1.

    def neighbourhoods(self) -> Iterator[np.ndarray]:
        """Yield the later date's positions in groups that are near each other, on one raster."""
        after = self._after
        sources, positions = (
            factorize(after.layer.columns["source"])[0],
            np.sort(after.finder.positions),
        )
        positions = positions[np.argsort(sources[positions], kind="stable")]
        for group in filter(
            len, np.split(positions, np.flatnonzero(np.diff(sources[positions])) + 1)
        ):
            yield from neighbourhoods(after.bounds, group, NEIGHBOURS)

    def findings(self, positions: np.ndarray, progress: Callable[[float], None]) -> list[Finding]:
        """Compare the tiles of one neighbourhood. Those that cannot be compared are left out.

        `progress` takes the share of them that is done.
        """
        pairs = self._pair(positions.tolist())
        veils = {at: self._meanings.veil(at, earlier) for at, earlier in pairs.items()}
        findings = [Finding(at, pairs.pop(at), veil=veil) for at, veil in veils.items() if veil]
        patches = self._read(pairs, progress)
        covers = {at: patch.cover for at, patch in patches.items()}
        seen = {at: patch for at, patch in patches.items() if patch.cover >= MIN_COVER}
        known = {
            at: earlier
            for at, earlier in pairs.items()
            if covers.get(at, 1) >= FULL_COVER and self._meanings.can_tell(at, earlier)
        }
        turnovers = {at: self._meanings.turnover(at, earlier) for at, earlier in known.items()}
        distances = self._meanings.distances([*known.items()])
        meanings = {at: _meaning(turnovers[at], apart) for at, apart in zip(known, distances)}
        trust = [max(MIN_TRUST, 1 - meanings.get(at, 0) / EVEN_MEANING) for at in seen]
        pixels = dict(zip(seen, differences([*seen.values()], trust)))
        for at in seen.keys() | known:
            change, turnover = _change(pixels.get(at), meanings.get(at, 0)), turnovers.get(at)
            if turnover is not None and self._meanings.is_vouched(at, pairs[at], turnover):
                change = 1
            findings.append(Finding(at, pairs[at], change, turnover, at in seen))
        return sorted(findings, key=lambda finding: finding.position)

    def _pair(self, positions: list[int]) -> dict[int, Counterparts]:
        """Return the earlier date's tiles under each later one that it covers enough of."""
        under = {at: self._before.finder.counterparts(self._after.bounds[at]) for at in positions}
        pairs = {at: earlier for at, earlier in under.items() if earlier.cover >= MIN_COVER}
        self._after.layer.prefetch([*pairs])
        self._before.layer.prefetch([int(earlier.positions[0]) for earlier in pairs.values()])
        return pairs

    def _read(
        self, pairs: Mapping[int, Counterparts], progress: Callable[[float], None]
    ) -> dict[int, Patch]:
        """Return the pixels of the tiles that can be read at both dates."""
        if self._grounds is None:
            return {}
        frames = {at: self._frame(at, earlier) for at, earlier in pairs.items()}
        images: list[dict[int, MaskedImage]] = [{}, {}]
        for date, ground in enumerate(self._grounds):  # One date at a time keeps its file open.
            for done, (at, (frame, shape)) in enumerate(frames.items()):
                progress((date + done / len(frames)) / 2)
                try:
                    images[date][at] = shrunk(ground.read(frame, READ_PX), shape)
                except RasterError as error:
                    fault = str(error).replace("--raster", RASTER_OPTIONS[date])
                    self.faults.setdefault(date, fault)
        (before, after), patches = images, {}
        for at in sorted(before.keys() & after):
            stencil = Stencil.of(Shape.of(self._after.layer.footprint(at)))
            patches[at] = Patch.of(before[at], after[at], stencil.flags(frames[at][0], READ_PX))
        return patches

    def _frame(self, position: int, earlier: Counterparts) -> tuple[Bounds, tuple[int, int]]:
        """Return the ground to read for a tile, and the rows and columns to compare it in."""
        tile = Bounds(*self._after.bounds[position].tolist())
        then, now = (
            date.layer.settings.source(date.layer.columns["source"][at])
            for date, at in ((self._before, earlier.positions[0]), (self._after, position))
        )
        coarsest_m = max(min(then.resolution), min(now.resolution))
        pixel = max(PIXEL_M, 2 * coarsest_m) / np.array(now.unit_m)
        size = np.maximum((tile.width, tile.height), MIN_SIDE_PX * pixel)
        cols, rows = (size / pixel).round().clip(max=MAX_SIDE_PX).astype(int).tolist()
        return frame_around(tile, size), (rows, cols)


def _meaning(turnover: np.ndarray, distance: float | None) -> float:
    """Return how far a tile's meaning has changed, from 0 to 1: by its tags and its embedding."""
    novelty = float(turnover.max())
    return (novelty + (novelty / 2 if distance is None else distance)) / 2


def _change(pixels: float | None, meaning: float) -> float:
    """Return a tile's `change`, from 0 to 1."""
    if pixels is None:
        evidence = meaning / EVEN_MEANING
    else:
        evidence = pixels * (1 + MEANING_WEIGHT * meaning) / EVEN_EVIDENCE
    return float(evidence**STEEPNESS / (1 + evidence**STEEPNESS))
