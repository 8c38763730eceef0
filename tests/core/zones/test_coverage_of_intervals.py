"""How often the interval holds the truth, over many samples of populations with known answers.

With `pytest -s` it prints the table in docs/zones.md. The variable SAMPLES sets their number.
"""

import math
import os

import numpy as np
import pytest
from made import IN_QGIS
from tilescribe.core.zones.sampling import NO, UNSURE, YES, Sample, draw_frame

SAMPLES = int(os.environ.get("SAMPLES", "60"))
TILES = 2000


def population(rate, separation, *, bias=0.0, spread=0.0):
    """The truth, a model's chances whose logits are off by `bias`, and log-normal areas."""
    random = np.random.RandomState(1)
    areas = np.exp(spread * random.standard_normal(TILES))
    # Where areas differ, the thing is mostly in the small ones.
    truth = np.argsort(np.argsort(np.log(areas) + random.standard_normal(TILES))) < rate * TILES
    evidence = separation * (random.standard_normal(TILES) + separation * (truth - 0.5))
    return truth, 1 / (1 + np.exp(-evidence - math.log(rate / (1 - rate)) - bias)), areas


CASES = {  # The population, the sample's size, and what is summed.
    "common": (population(0.3, 2.5), 60, "area"),
    "common, 10 tiles": (population(0.3, 2.5), 10, "area"),
    "common, 200 tiles": (population(0.3, 2.5), 200, "area"),
    "rare": (population(0.01, 3), 60, "area"),
    "rare, 15 tiles": (population(0.01, 3), 15, "area"),
    "mostly missed": (population(0.06, 2.5, bias=-4), 60, "area"),
    "mostly false": (population(0.05, 2, bias=3), 60, "area"),
    "useless model": (population(0.5, 0), 60, "area"),
    "parcels by area": (population(0.2, 2, spread=1.5), 60, "area"),
    "parcels by count": (population(0.2, 2, spread=1.5), 60, "count"),
    "a fifth of the ground": (population(0.3, 2.5), 60, "zone"),
}


@pytest.mark.slow
@pytest.mark.skipif(IN_QGIS, reason="It is the same arithmetic there.")
@pytest.mark.parametrize("case", CASES)
def test_the_interval_holds_the_truth_19_times_in_20(case):
    (truth, chances, areas), size, summed = CASES[case]
    weights = {"area": areas, "count": areas**0, "zone": areas * (np.arange(TILES) < 400)}[summed]
    weights, sizes = weights / weights.sum(), areas / areas.sum() + 1 / TILES
    everything, estimates = np.arange(TILES), []
    for seed in range(SAMPLES):
        frame = draw_frame(everything, sizes, chances, np.random.RandomState(seed))
        answers = dict(enumerate(truth[frame["key"][:size]].astype(int)))
        estimates.append(
            Sample(frame, everything, answers).total(everything, weights[frame["key"]])
        )
    (values, lows, highs), true_share = np.transpose(estimates), weights @ truth
    coverage = np.mean((lows <= true_share + 1e-9) & (true_share - 1e-9 <= highs))
    print(
        f"| {case} | {size} | {true_share:.1%} | {weights @ chances:.1%} | {values.mean():.1%} "
        f"| {lows.mean():.1%} to {highs.mean():.1%} | {coverage:.1%} |"
    )
    assert coverage >= 0.95 - 2 * math.sqrt(0.95 * 0.05 / SAMPLES)
    assert abs(values.mean() - true_share) <= 3 * values.std() / math.sqrt(SAMPLES) + 0.005
    assert (highs - lows).mean() < 4.5 / math.sqrt(size * np.mean(weights > 0)) / 2 + 0.03


def estimate(answers, tiles):
    frame = draw_frame(np.arange(tiles), np.ones(tiles), np.zeros(tiles), np.random.RandomState(0))
    return Sample(frame, np.arange(tiles), answers).total(np.arange(tiles), np.ones(tiles))


def test_one_stratum_gives_clopper_and_pearsons_limits():
    found = estimate(dict(enumerate([YES] * 5 + [NO] * 15)), 100_000)
    assert found == pytest.approx((25_000, 8_660, 49_100), rel=0.04)
    assert estimate(dict.fromkeys(range(20), NO), 100_000) == pytest.approx((0, 0, 16_840), 0.05)


def test_a_census_leaves_only_the_unsure_tiles_open():
    assert estimate({0: YES, 1: NO, 2: YES, 3: NO}, 4) == (2, 2, 2)
    assert estimate({0: YES, 1: NO, 2: UNSURE}, 3) == (1.5, 1, 2)


def test_answers_after_a_gap_do_not_count():
    answers = dict(enumerate([YES, NO, NO]))
    assert estimate({**answers, 4: YES, 5: YES}, 50) == estimate(answers, 50)


def test_the_exact_coverage_of_a_useless_model():
    def chance(yes):
        return math.comb(1000, yes) * math.comb(1000, 60 - yes) / math.comb(TILES, 60)

    found = {
        n: estimate(dict(enumerate([YES] * n + [NO] * (60 - n))), TILES) for n in range(18, 43)
    }
    coverage = sum(chance(n) for n, (_, low, high) in found.items() if low <= 1000 <= high)
    print(f"Exact coverage: {coverage:.1%}")
    assert 0.95 <= coverage <= 0.98
