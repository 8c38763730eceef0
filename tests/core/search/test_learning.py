"""The learner, on tiles whose kinds are known."""

import numpy as np
import pytest
from tilescribe.core.search.learning import Examples, Learner, Prior

KINDS, DIM = 20, 32


def tiles(count, seed=0):
    rng = np.random.default_rng(seed)
    kinds = np.arange(count) % KINDS
    rows = np.eye(DIM)[kinds] + rng.normal(0, 0.12, (count, DIM))
    return kinds, (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def learnt(embeddings, prior, marked, shows):
    marked = np.array(marked, dtype=int)
    return Learner(embeddings, prior, Examples(marked, np.empty((0, DIM)), shows[marked]))


def work_through(embeddings, prior, shows, looks):
    marked = []
    for _ in range(looks):
        chances = learnt(embeddings, prior, marked, shows).chances
        chances[marked] = -1
        marked.append(chances.argmax())
    others = np.setdiff1d(np.arange(len(shows)), marked)
    return shows[marked].sum(), learnt(embeddings, prior, marked, shows).count(others)


def test_with_no_marks_the_chances_are_the_tags_own():
    chances = np.linspace(0.01, 0.99, 100)
    learner = learnt(tiles(100)[1], Prior.of_chances(chances), [], np.zeros(100, bool))
    assert learner.chances == pytest.approx(chances, abs=1e-5)
    estimate = learner.count(np.arange(100))
    assert estimate.low < estimate.tiles == 50 < estimate.high


def test_marks_part_the_thing_from_what_the_words_take_for_it():
    kinds, embeddings = tiles(400)
    scores = np.isin(kinds, [0, 1, 2, 3]) + np.random.default_rng(1).normal(0, 0.1, 400)
    found, left = work_through(embeddings, Prior.of_ranking(scores), kinds == 0, 30)
    assert (kinds == 0)[np.argsort(-scores)[:30]].sum() < 12
    assert (found, left.low) == (20, 0)


def test_a_run_of_noes_in_a_large_layer_leaves_few():
    embeddings, count = tiles(20_000)[1], 20_000
    prior, shows = Prior.of_ranking(embeddings[:, 0]), np.zeros(count, bool)
    before = learnt(embeddings, prior, [], shows).count(np.arange(count))
    assert work_through(embeddings, prior, shows, 40)[1].tiles < before.tiles / 10


def test_marks_from_elsewhere_teach():
    (kinds, embeddings), (other_kinds, others) = tiles(200), tiles(40, seed=1)
    examples = Examples(np.empty(0, int), others, other_kinds == 7)
    chances = Learner(embeddings, Prior.of_ranking(np.zeros(200)), examples).chances
    assert set(kinds[np.argsort(-chances)[:10]]) == {7}


@pytest.mark.parametrize("embeddings", [np.zeros((6, DIM)), np.ones((6, DIM)) / DIM**0.5])
def test_marks_that_contradict_each_other_and_the_words_give_sound_chances(embeddings):
    prior, shows = Prior.of_chances(np.array([1.0, 0] * 3)), np.array([False, True] * 3)
    chances = learnt(embeddings, prior, range(6), shows).chances
    assert ((chances > 0) & (chances < 1)).all()
