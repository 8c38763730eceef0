import numpy as np
import pytest
from tilescribe.core.search.index import NO_MATCH
from tilescribe.core.search.likeness import score_likeness


def test_of_two_tiles_equally_like_the_example_the_one_nearer_a_counter_example_scores_less():
    tiles = np.array([[1, 0, 0], [0.8, 0, 0.6], [0.8, 0.6, 0], [0.6, 0.8, 0]])
    scores = score_likeness(tiles, like=np.eye(3)[:1], unlike=np.eye(3)[1:2], unrelated=0.3)
    assert scores.tolist() == pytest.approx([1, 0.714, 0.371, NO_MATCH], abs=1e-3)
