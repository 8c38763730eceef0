"""A whole raster in a few numbers for each cell, which show even a small change to it."""

from __future__ import annotations

import base64
import math
from collections.abc import Iterable, Iterator

import numpy as np

from ..errors import ReadError
from ..geometry import Bounds
from ..imagery.exposure import JPEG_NOISE
from ..imagery.image import grown
from ..imagery.locations import locate
from ..imagery.rendering import Rendering
from ..imagery.source import RasterInfo, Source

MAX_RUN_PX = 150_000_000  # A few seconds of reading.
REMOTE_COST = 30  # A pixel that is fetched counts as so many.
# Layers store miniatures, so these must never change.
MIN_CELL_PX, MAX_CELLS_ACROSS = 32, 128
# How far a cell's mean may move: by its own spread in a warp, and by the largest mean in any copy.
SPREAD_SLACK, LEVEL_SLACK = 0.35, 0.01
READ_PX = 1024


def miniatures_of(sources: Iterable[Source]) -> Iterator[str]:
    """Yield the miniature of each raster of a run, or "" for one past `MAX_RUN_PX` in all."""
    left_px = MAX_RUN_PX
    for source in sources:
        cost_px = _cost_px(source.info)
        yield _miniature_of(source) if cost_px <= left_px else ""
        left_px -= cost_px if cost_px <= left_px else 0


def miniature_like(source: Source, recorded: str) -> str:
    """Return a raster's miniature, unless there is no `recorded` one to compare it with."""
    return next(miniatures_of([source])) if recorded else ""


def _miniature_of(source: Source) -> str:
    """Read every pixel of one band. Returns "" if any cannot be read.

    A web layer has no pixels of its own, so what it asks of its server stands in for them.
    """
    if source.info.shape is None:
        return source.info.service
    try:
        means, spreads, shares = _measure_cells(source, source.info.shape)
    except ReadError:
        return ""
    shown = means[shares > 0] if shares.any() else means
    noise = LEVEL_SLACK * abs(shown).max() + JPEG_NOISE * (source.info.dtype == np.uint8)
    low, step = float(shown.min()), float(max(np.ptp(shown), noise) / 255) or 1.0
    planes = (means - low) / step, (SPREAD_SLACK * spreads + noise) / step + 1, 255 * shares
    cells = np.round(planes).clip(0, 255).astype(np.uint8)
    return f"{len(means)} {low:.6g} {step:.6g} {base64.b64encode(cells.tobytes()).decode()}"


def miniatures_agree(first: str, second: str) -> bool | None:
    """Tell whether no cell has changed since `first`. None means that none can be compared."""
    if len(first.split()) == len(second.split()) == 1:
        return first == second
    try:
        means, slacks, shares = np.stack([_unpack(first), _unpack(second)], axis=1)
    except ValueError:  # One is missing or damaged, or their rasters differ in size.
        return None
    # A copy may declare other pixels to be holes, which moves the means of their cells.
    comparable = (shares.min(0) > 0) & (np.ptp(shares, axis=0) <= 1)
    comparable &= ~grown(means[0] == 0, 1)  # A mosaic may gain a sheet where it was black.
    if not comparable.any():
        return None
    return bool((np.ptp(means, axis=0) <= slacks.max(0))[comparable].all())


def _cost_px(info: RasterInfo) -> int:
    return math.prod(info.shape or (0,)) * (1 if locate(info.address) else REMOTE_COST)


def _unpack(miniature: str) -> np.ndarray:
    """Return (3, rows, cols): each cell's mean, its slack, and its share of ground in 255ths."""
    rows, low, step, encoded = miniature.split()
    cells = np.frombuffer(base64.b64decode(encoded), np.uint8).reshape(3, int(rows), -1)
    return np.array([float(low) + float(step) * cells[0], float(step) * cells[1], cells[2]])


def _measure_cells(source: Source, shape: tuple[int, int]) -> np.ndarray:
    """Return (3, rows, cols): the mean and the spread of each cell's ground, and its share."""
    info, whole = source.info, source.info.bounds
    band = Rendering((2 if len(info.roles) >= 3 and "alpha" not in info.roles[:3] else 1,))
    height, width = whole.height / shape[0], whole.width / shape[1]

    def sums(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        west, east = whole.west + cols[[0, -1]] * width
        north, south = whole.north - rows[[0, -1]] * height
        size = int(rows[-1] - rows[0]), int(cols[-1] - cols[0])
        (values,), valid = band.read(source, Bounds(west, south, east, north), size)
        valid &= abs(values) < 1e30  # Fill that is not declared, and would overflow.
        ground = np.where(valid, values.real, 0).astype(float)
        planes = [_cell_sums(plane, rows, cols) for plane in (ground, ground * ground, valid)]
        return np.array([*planes, np.outer(np.diff(rows), np.diff(cols))])

    down, across = map(_cell_edges, shape)
    totals, squares, counts, sizes = np.block(
        [[sums(rows, cols) for cols in across] for rows in down]
    )
    means = totals / counts.clip(1)
    return np.array([means, np.sqrt((squares / counts.clip(1) - means**2).clip(0)), counts / sizes])


def _cell_edges(length_px: int) -> list[np.ndarray]:
    """Return the cells' edges along one side, in runs that are read at once."""
    count = min(max(1, length_px // MIN_CELL_PX), MAX_CELLS_ACROSS)
    edges, run = np.arange(count + 1) * length_px // count, max(1, READ_PX * count // length_px)
    return [edges[start : start + run + 1] for start in range(0, count, run)]


def _cell_sums(plane: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    across = np.add.reduceat(plane, cols[:-1] - cols[0], axis=1, dtype=float)
    return np.asarray(np.add.reduceat(across, rows[:-1] - rows[0]))
