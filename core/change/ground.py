"""Reads either date's imagery on the later date's map, so that both lie pixel on pixel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import RasterError
from ..geometry import Bounds, Point
from ..imagery.image import MaskedImage
from ..imagery.resample import resize
from ..imagery.source import OpenSource
from ..layer.pictures import Captioned, Pictures, Whereabouts
from ..layer.settings import RunSettings, SourceSettings
from ..toolkit import Toolkit

NOWHERE_ELSE = Whereabouts()
MIN_SHOWN_M = 40  # A small feature is shown with its surroundings.


@dataclass
class _Recorded:
    """The earlier date, as a change layer remembers it."""

    path: Path
    crs_wkt: str
    settings: RunSettings


class Ground:
    """One date's rasters, joined and turned into the CRS of the frames that are asked for."""

    def __init__(self, date: Captioned, pictures: Pictures, crs_wkt: str, toolkit: Toolkit) -> None:
        self._sheets, self._pictures, self._toolkit = date.settings.sources, pictures, toolkit
        self._extents = np.array([sheet.extent for sheet in self._sheets])
        self._conversion = conversion(crs_wkt, date.crs_wkt, toolkit)

    def read(self, frame: Bounds, side_px: int) -> MaskedImage:
        """Return `frame` as (side_px, side_px) pixels. Raises `RasterError`."""
        corner, across, down = self._axes(frame)
        steps = (np.arange(side_px) + 0.5) / side_px
        xs, ys = (
            corner[:, None, None] + across[:, None, None] * steps + np.outer(down, steps)[..., None]
        )
        window, pixel = _window(corner, across, down), np.hypot(across, down) / side_px
        rgb, valid = np.zeros((3, side_px, side_px), np.float32), np.zeros(xs.shape, dtype=bool)
        for sheet in self._sheets_in(window):
            part = window.intersection(sheet.extent) or window
            shape = round(part.height / pixel[1]), round(part.width / pixel[0])
            if valid.all() or min(shape) < 2:
                continue
            image = self._pictures.read(sheet.name, part, shape).without_collar()
            rows = np.floor((part.north - ys) * shape[0] / part.height).astype(int)
            cols = np.floor((xs - part.west) * shape[1] / part.width).astype(int)
            taken = ~valid & (rows >= 0) & (rows < shape[0]) & (cols >= 0) & (cols < shape[1])
            nearest = rows * shape[1] + cols
            taken &= (
                resize(image.valid.astype(np.float32), shape).take(nearest, mode="clip") > 0.999
            )
            colours = resize(image.rgb, shape).reshape(3, -1).take(nearest, axis=1, mode="clip")
            np.copyto(rgb, colours, where=taken)
            valid |= taken
        return MaskedImage(rgb, valid)

    def _axes(self, frame: Bounds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return in the date's own CRS the frame's first corner, and its top and left edges."""
        corners = [(frame.west, frame.north), (frame.east, frame.north), (frame.west, frame.south)]
        if self._conversion:
            corners = self._toolkit.reproject(corners, *self._conversion)
        first, right, below = np.array(corners)
        return first, right - first, below - first

    def _sheets_in(self, window: Bounds) -> list[SourceSettings]:
        lows, highs = self._extents[:, :2], self._extents[:, 2:]
        meets = ((lows < window[2:]) & (highs > window[:2])).all(1)
        return [self._sheets[number] for number in np.flatnonzero(meets)]


def conversion(from_crs: str, to_crs: str, toolkit: Toolkit) -> tuple[str, str] | None:
    """Return both CRSs, unless coordinates are the same in them."""
    is_same = not (from_crs and to_crs) or toolkit.is_same_crs(from_crs, to_crs)
    return None if is_same else (from_crs, to_crs)


def grounds_of(
    dates: tuple[Captioned, Captioned],
    open_source: OpenSource,
    toolkit: Toolkit,
    rasters: tuple[Whereabouts, Whereabouts] = (NOWHERE_ELSE, NOWHERE_ELSE),
) -> tuple[Ground, Ground]:
    """Return the earlier and the later date's imagery, both in the later one's CRS."""
    before, after = (
        Ground(
            date,
            Pictures(date, open_source, _without_other_date(found, date, other)),
            dates[1].crs_wkt,
            toolkit,
        )
        for date, other, found in zip(dates, dates[::-1], rasters)
    )
    return before, after


def dates_of(changes: Captioned) -> tuple[Captioned, Captioned]:
    """Return the two dates of a change layer. Any other layer stands for both."""
    if (before := changes.settings.before) is None:
        return changes, changes
    settings = replace(changes.settings, sources=before.sources)
    return _Recorded(changes.path, before.crs_wkt, settings), changes


def side_by_side(
    grounds: Sequence[Ground], tile: Bounds, unit_m: Point, side_px: int
) -> np.ndarray:
    """Return the square around a tile at each date, from left to right, as RGB bytes.

    A date whose imagery is missing stays white. Raises `RasterError` if all are missing.
    """
    side_m = max(tile.width * unit_m[0], tile.height * unit_m[1], MIN_SHOWN_M)
    frame, shape = frame_around(tile, side_m / np.array(unit_m)), (side_px, side_px)
    squares, faults = np.full((len(grounds), *shape, 3), 255, np.uint8), []
    for square, ground in zip(squares, grounds):
        try:
            square[:] = ground.read(frame, side_px).on_white(shape)
        except RasterError as error:
            faults.append(error)
    if len(faults) == len(grounds):
        raise faults[0]
    squares[1:, :, 0] = squares[:-1, :, -1] = 255  # A line between the dates.
    return np.hstack([*squares])


def frame_around(tile: Bounds, size: np.ndarray) -> Bounds:
    """Return a rectangle of a width and a height, with the tile's centre."""
    return Bounds(*(tile.centre - size / 2).tolist(), *(tile.centre + size / 2).tolist())


def _without_other_date(found: Whereabouts, date: Captioned, other: Captioned) -> Whereabouts:
    """Drop the other date's rasters. Where little has changed, a fingerprint cannot tell them."""
    own, others = ({sheet.address for sheet in each.settings.sources} for each in (date, other))
    others -= own
    on_map = {
        name: [source for source in sources if source.info.address not in others]
        for name, sources in found.on_map.items()
    }
    return replace(found, on_map=on_map)


def _window(corner: np.ndarray, across: np.ndarray, down: np.ndarray) -> Bounds:
    corners = corner + np.array([0 * down, across, down, across + down])
    return Bounds(*corners.min(0).tolist(), *corners.max(0).tolist())
