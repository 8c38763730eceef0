"""Operations on the edges of polygons: (count, 4) arrays with x and y of each start and end.

Each returns new edges, and for each of those the row of the edge that it came from.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

PIECES_ACROSS = 128  # An edge of 1,000 km, cut so often, strays about a metre when it is projected.
MAX_NEW_PIECES = 500_000


def clamp(edges: np.ndarray, box: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Push whatever lies outside (west, south, east, north) onto its sides.

    Within the box, the rings enclose just what they did before.
    """
    corners = np.reshape(box, (2, 2))
    ends = edges.reshape(-1, 2, 2).clip(*corners)
    rows = np.flatnonzero((ends[:, 0] != ends[:, 1]).any(1))
    start, end = edges[rows, None, :2], edges[rows, None, 2:]
    with np.errstate(all="ignore"):  # An edge that is parallel to a side never crosses it.
        crossings = np.nan_to_num((corners - start) / (end - start)).reshape(-1, 4)
    shares = np.sort(np.pad(crossings.clip(0, 1), ((0, 0), (1, 1)), constant_values=(0, 1)))
    points = _along(start, end, shares[..., None]).clip(*corners)
    pieces = np.concatenate([points[:, :-1], points[:, 1:]], axis=2)
    has_length = (pieces[..., :2] != pieces[..., 2:]).any(2)
    return pieces[has_length], rows[np.nonzero(has_length)[0]]


def densify(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut the long edges into pieces, so that they can bend."""
    lengths = np.hypot(*(edges[:, 2:] - edges[:, :2]).T)
    extent = np.ptp(edges.reshape(-1, 2), axis=0).max()
    step = max(extent / PIECES_ACROSS, lengths.sum() / MAX_NEW_PIECES) or 1
    counts = np.ceil(lengths / step).astype(int).clip(1)
    rows = np.repeat(np.arange(len(edges)), counts)
    numbers = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    start, end = edges[rows, :2], edges[rows, 2:]
    ends = [_along(start, end, ((numbers + side) / counts[rows])[:, None]) for side in (0, 1)]
    return np.hstack(ends), rows


def _along(start: np.ndarray, end: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return points on edges. A share of 1 gives the very end, so that rings stay closed."""
    return np.where(shares == 1, end, start + shares * (end - start))
