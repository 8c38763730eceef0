"""Numbers that tell a footprint from others with the same bounds."""

from __future__ import annotations

import numpy as np

from ..shapes import Shape

RECTANGLE_MOMENTS = (1, 1 / 2, 1 / 2, 1 / 4)


def moments_of(shape: Shape) -> np.ndarray:
    """Return the integrals of 1, x, y and xy over polygons, scaled to fit a unit square.

    They do not depend on where the rings start, or on which way they turn.
    """
    bounds, total = shape.bounds, np.zeros(4)
    size = bounds.width or 1, bounds.height or 1
    for part in shape.parts:
        for number, ring in enumerate(part):
            points = (ring - bounds[:2]) / size
            (x0, y0), (x1, y1) = points[:-1].T, points[1:].T
            mixed = x0 * y1 + 2 * x0 * y0 + 2 * x1 * y1 + x1 * y0
            terms = np.ones_like(x0) / 2, (x0 + x1) / 6, (y0 + y1) / 6, mixed / 24
            moments = np.array(terms) @ (x0 * y1 - x1 * y0)
            total += moments * np.sign(moments[0]) * (-1 if number else 1)
    return total


def is_rectangle(shape: Shape) -> bool:
    """Tell whether a polygon fills its bounds, as far as any store could tell."""
    is_flat = not (shape.bounds.width and shape.bounds.height)
    return len(shape.parts) == 1 and bool(is_flat or moments_of(shape)[0] > 1 - 1e-5)
