"""Finds the rasters behind a tile layer again, and reads the ground under its tiles."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Protocol

import numpy as np

from ..addresses import redact, short_name
from ..errors import RasterError
from ..geometry import Bounds
from ..imagery.chips import read_image, to_chip
from ..imagery.framing import MAX_OVERVIEW_SHRINK, Frame, Scale, extent_m, square_around
from ..imagery.image import MaskedImage
from ..imagery.infill import isolate, read_feature
from ..imagery.locations import locate, possible_locations
from ..imagery.mosaic import Sheet, read_mosaic
from ..imagery.rendering import Rendering
from ..imagery.source import Address, OpenSource, Source
from ..imagery.stencil import Stencil
from ..shapes import Shape
from .fingerprint import Imagery, fingerprint_of
from .miniature import miniature_like
from .record import Record
from .settings import RunSettings, SourceSettings

WHOLE_SHARE = 0.95  # A tile is of whole pixels, and so may fall a little short of a chip's ground.
MAX_OPEN = 8  # A layer may have more rasters than a process may have files open.
# A feature's thumbnail has a margin, shows at least this share of a chip, and dims what is around.
THUMBNAIL_MARGIN, MIN_THUMBNAIL_SHARE, OUTSIDE_BRIGHTNESS = 0.15, 0.4, 0.45


@dataclass(frozen=True)
class Whereabouts:
    """Where a layer's rasters may be, apart from where they were captioned."""

    chosen: Address | None = None  # The user's word: a raster, or a folder of them.
    on_map: Mapping[str, Sequence[Source]] = field(default_factory=dict)  # By recorded name.

    @property
    def addresses(self) -> list[str | Path]:
        """All of them, as paths or URLs."""
        rasters = chain(filter(None, [self.chosen]), *self.on_map.values())
        return [item if isinstance(item, (str, Path)) else item.info.address for item in rasters]


class Captioned(Protocol):
    """What `Pictures` needs of a tile layer."""

    path: Path
    crs_wkt: str
    settings: RunSettings


@dataclass(frozen=True)
class _Found:
    address: Address
    crs: str  # What it must be warped into, if anything.
    rendering: Rendering


class Pictures:
    """Reads a layer's imagery in the colours that the model saw, and never another image.

    A raster is looked for on first use: on the map, where it was, and around the layer.
    """

    def __init__(
        self, layer: Captioned, open_source: OpenSource, rasters: Whereabouts | None = None
    ) -> None:
        self._layer, self._open_source = layer, open_source
        self._whereabouts = rasters or Whereabouts()
        self._found: dict[str, _Found] = {}
        self._faults: dict[str, str] = {}
        self._open: dict[str, Source] = {}

    def read(self, name: str | None, bounds: Bounds, shape: tuple[int, int]) -> MaskedImage:
        """Read ground of the raster `name`, to be shown at `shape`. Raises `RasterError`."""
        recorded = self._layer.settings.source(name, bounds)
        if not has_imagery(recorded, bounds):
            raise RasterError(
                f"A tile lies outside {recorded.name}. Check that it has not been moved or "
                "reprojected."
            )
        return read_image(*self._sheet(recorded), bounds, shape)

    def covers(self, tile: Record) -> bool:
        """Tell whether there is imagery to show of a tile."""
        settings = self._layer.settings
        if settings.features:
            return bool(self._sources_under(tile))
        return has_imagery(settings.source(tile.source, tile.bounds), tile.bounds)

    def chip(self, tile: Record) -> tuple[Bounds, MaskedImage]:
        """Return the ground that the model saw, and its pixels. Raises `RasterError`.

        A feature's neighbours are masked. Unless it `fits_one_chip`, this is its middle chip.
        """
        side_px = self._layer.settings.chip
        if not self._layer.settings.features:
            image = self.read(tile.source, tile.bounds, (side_px, side_px))
            return tile.bounds, image.without_collar()
        if not (sources := self._sources_under(tile)):
            raise _outside_the_imagery()
        frame = self._frame(tile, sources)
        sources = self._sources_under(replace(tile, bounds=frame.bounds))
        return frame.bounds, read_feature([*map(self._sheet, sources)], frame, side_px)[0]

    def model_input(self, tile: Record) -> tuple[Bounds, np.ndarray]:
        """Return `chip` with its gaps filled, as (side, side, 3) bytes. Raises `RasterError`."""
        bounds, image = self.chip(tile)
        if not self._layer.settings.features:
            return bounds, to_chip(image, self._shape_in_chip(tile), self._layer.settings.chip)
        if not image.valid.any():
            raise _outside_the_imagery()
        return bounds, isolate(image)

    def fits_one_chip(self, tile: Record) -> bool:
        """Tell whether `chip` shows all of a tile."""
        source = self._layer.settings.source(tile.source, tile.bounds)
        is_small = extent_m(tile.bounds, source.unit_m) <= MAX_OVERVIEW_SHRINK * self._chip_m(
            tile, source
        )
        return is_small or not self._layer.settings.features

    def thumbnail(self, tile: Record, side_px: int) -> np.ndarray:
        """Return (side_px, side_px, 3) bytes for people to look at. Raises `RasterError`."""
        shape = side_px, side_px
        if not self._layer.settings.features:
            return self.read(tile.source, tile.bounds, shape).on_white(shape)
        if not (sources := self._sources_under(tile)):
            return np.full((*shape, 3), 255, np.uint8)
        min_side_m = MIN_THUMBNAIL_SHARE * self._chip_m(tile, sources[0])
        shown = tile.bounds.intersection(_around(sources)) or tile.bounds
        square = square_around(shown, sources[0].unit_m, min_side_m, THUMBNAIL_MARGIN)
        image = read_mosaic(map(self._sheet, sources), square, side_px)
        inside = Stencil.of(Shape.of(tile.footprint)).flags(square, side_px)
        rgb = np.where(inside, image.rgb, image.rgb * OUTSIDE_BRIGHTNESS)
        return MaskedImage(rgb, image.valid).on_white(shape)

    def _shape_in_chip(self, tile: Record) -> tuple[int, int]:
        """Return a tile's rows and columns in its chip: fewer if its raster is smaller."""
        chip_px, source = (
            self._layer.settings.chip,
            self._layer.settings.source(tile.source, tile.bounds),
        )
        sides_m = np.multiply((tile.bounds.height, tile.bounds.width), source.unit_m[::-1])
        shares = sides_m / self._chip_m(tile, source)
        rows, cols = (chip_px * np.where(shares < WHOLE_SHARE, shares, 1)).round().clip(1).tolist()
        return int(rows), int(cols)

    def _chip_m(self, tile: Record, source: SourceSettings) -> float:
        return self._layer.settings.chip * (tile.resolution_m or source.resolution[0])

    def _frame(self, tile: Record, sources: Sequence[SourceSettings]) -> Frame:
        chip_px, unit_m = self._layer.settings.chip, sources[0].unit_m
        side_m = self._chip_m(tile, sources[0])
        if self.fits_one_chip(tile):
            side_m = max(side_m, extent_m(tile.bounds, unit_m))
        resolution_m = side_m / chip_px
        scale = Scale(unit_m, chip_px, resolution_m, (resolution_m, resolution_m), is_fixed=True)
        if not (
            frames := [*scale.frames(Shape.of(tile.footprint), resolution_m, _around(sources))]
        ):
            raise _outside_the_imagery()
        return frames[len(frames) // 2]

    def _sources_under(self, tile: Record) -> list[SourceSettings]:
        """List the rasters that a feature's bounds meet, its own first."""
        sources = self._layer.settings.sources if tile.geometry else ()
        under = (source for source in sources if source.extent.intersection(tile.bounds))
        return sorted(under, key=lambda source: source.name != tile.source)

    def _sheet(self, recorded: SourceSettings) -> Sheet:
        found = self._found.get(recorded.name) or self._find(recorded)
        source = self._open.pop(recorded.name, None) or self._open_source(found.address, found.crs)
        self._open = dict([*self._open.items(), (recorded.name, source)][-MAX_OPEN:])
        return Sheet(source, found.rendering)

    def _find(self, recorded: SourceSettings) -> _Found:
        for address in [] if recorded.name in self._faults else self._candidates(recorded):
            try:
                found = self._found[recorded.name] = self._verify(address, recorded)
                return found
            except RasterError as error:
                self._faults.setdefault(recorded.name, str(error))
        missing = (
            f"The imagery {recorded.name} is no longer at {redact(recorded.address)}. Put it "
            f"beside {self._layer.path.name}, add it to the QGIS project, or name it or its folder "
            "with --raster."
        )
        raise RasterError(self._faults.setdefault(recorded.name, missing))

    def _verify(self, address: Address, recorded: SourceSettings) -> _Found:
        source, crs = self._open_source(address, ""), ""
        if not recorded.covers(source.info.bounds):  # A run over several CRSs warped it.
            source = self._open_source(address, crs := self._layer.crs_wkt)
        name = short_name(source.info.address)
        if not recorded.covers(source.info.bounds):
            raise RasterError(
                f"{name} covers other ground than the {recorded.name} that was captioned. Use that "
                "raster."
            )
        fingerprint = fingerprint_of(source) if recorded.fingerprint else ()
        image = Imagery(name, fingerprint, miniature_like(source, recorded.miniature))
        if address is self._whereabouts.chosen:
            image = replace(image, name=recorded.name)
        if not recorded.imagery.is_same(image):
            raise RasterError(
                f"{name} is another image than the {recorded.name} that was captioned, such as one "
                "of another date. Use that raster, or caption this one."
            )
        return _Found(address, crs, Rendering.recorded(source, recorded.bands, recorded.stretch))

    def _candidates(self, recorded: SourceSettings) -> Iterator[Address]:
        """Yield the rasters that may be the recorded one. A URL in a layer is never fetched."""
        chosen = self._whereabouts.chosen
        near = Path(os.path.realpath(self._layer.path)).parent
        if isinstance(chosen, (str, Path)) and os.path.isdir(chosen):  # noqa: PTH112 (never raises)
            yield from _files_like(recorded.address, [Path(chosen)])
        if chosen is not None and len(self._layer.settings.sources) == 1:
            yield chosen
            return
        if isinstance(chosen, (str, Path)):  # One sheet shows where the others are.
            yield from _files_like(recorded.address, [Path(chosen).parent])
        yield from self._whereabouts.on_map.get(recorded.name, ())
        if location := locate(recorded.address):
            yield str(location)
        yield from _files_like(recorded.address, [near, *near.parents])
        if chosen is not None:
            yield chosen


def has_imagery(recorded: SourceSettings, bounds: Bounds) -> bool:
    """Tell whether a tile lies mostly on a raster. One that the user drew or moved may not."""
    size, within = bounds.width * bounds.height, recorded.extent.intersection(bounds)
    return within is not None and within.width * within.height > size / 2


def _around(sources: Sequence[SourceSettings]) -> Bounds:
    return Bounds.around(np.array([source.extent for source in sources]))


def _outside_the_imagery() -> RasterError:
    return RasterError("That feature lies outside the imagery. Choose one with a caption.")


def _files_like(address: str, bases: Sequence[Path]) -> Iterator[str]:
    """Yield the files under `bases` whose paths end as `address` does, the closest match first.

    So a project's folder can be moved whole, even to another system.
    """
    for location in possible_locations(address):
        *folders, name = re.split(r"[/\\]", str(location.path))
        folders = [folder for folder in folders if folder not in ("", "..")]
        for start in range(len(folders) + 1):
            for base in bases:
                if (
                    moved := location._replace(path=base.joinpath(*folders[start:], name))
                ).exists():
                    yield str(moved)
