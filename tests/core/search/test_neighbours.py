import numpy as np
import pytest
from tilescribe.core.search.neighbours import Neighbours

UNIT_M = 2.0, 0.5


def scattered(rng):
    """Two grids of different sizes, some plots, and a feature with no geometry."""
    corners = np.mgrid[:6, :6].reshape(2, -1).T
    plots = rng.uniform(0, 300, (20, 2))
    groups = [(corners * 50, 50), (corners * 20 + 7, 25), (plots, rng.uniform(1, 90, (20, 2)))]
    return np.vstack([*(np.hstack([low, low + size]) for low, size in groups), [np.nan] * 4])


def gridded(rng):
    """A grid with holes, an overlapping last row and column, and a missing stretch of both."""
    lows = np.r_[0:200:40, 400:600:40, 577]
    corners = rng.permutation(np.stack(np.meshgrid(lows, lows), -1).reshape(-1, 2))[:90]
    return np.hstack([corners, corners + 40.0])


@pytest.mark.parametrize("layout", [scattered, gridded])
@pytest.mark.parametrize("distance_m", [0, 30, 100, 400])
def test_it_finds_what_comparing_every_pair_finds(distance_m, layout):
    rng = np.random.default_rng(distance_m)
    bounds = layout(rng)
    values = (rng.integers(256, size=len(bounds)) * (rng.random(len(bounds)) < 0.2)).astype("u1")
    lows, highs = bounds[:, :2], bounds[:, 2:]
    gaps_m = np.maximum(lows[:, None] - highs, lows - highs[:, None]).clip(0) * UNIT_M
    within = (np.hypot(*gaps_m.T) <= distance_m) | np.eye(len(bounds), dtype=bool)
    neighbours = Neighbours(lambda: bounds, lambda _: UNIT_M)
    assert bool(neighbours.lattice) is (layout is gridded)
    assert neighbours.best_within(values, distance_m).tolist() == (within * values).max(1).tolist()
