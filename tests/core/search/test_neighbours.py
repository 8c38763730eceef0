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


@pytest.mark.parametrize("distance_m", [0, 30, 100, 400])
def test_it_finds_what_comparing_every_pair_finds(distance_m):
    rng = np.random.default_rng(distance_m)
    bounds = scattered(rng)
    values = (rng.integers(256, size=len(bounds)) * (rng.random(len(bounds)) < 0.2)).astype("u1")
    lows, highs = bounds[:, :2], bounds[:, 2:]
    gaps_m = np.maximum(lows[:, None] - highs, lows - highs[:, None]).clip(0) * UNIT_M
    within = (np.hypot(*gaps_m.T) <= distance_m) | np.eye(len(bounds), dtype=bool)
    found = Neighbours(lambda: bounds, lambda _: UNIT_M).best_within(values, distance_m)
    assert found.tolist() == (within * values).max(1).tolist()
