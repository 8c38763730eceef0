"""A feature's answer is summed from its chips', however many there are."""

import numpy as np
import pytest
from made import TAGS
from tilescribe.core.captioning.summing import pooled_chances, sum_chips
from tilescribe.core.geometry import Bounds
from tilescribe.core.layer.record import Record
from tilescribe.core.tags import TagSet, pack_chances


def chip(caption, theme, share, embedding=(9, 0), **chances):
    packed = pack_chances(np.array([chances.get(tag.name, 0) for tag in TAGS])).tobytes()
    said = {"caption": caption, "theme": theme, "tags": next(iter(chances), None)}
    return Record(
        Bounds(0, 0, 1, 1),
        status="captioned",
        confidence=0.8,
        embedding=bytes(embedding),
        tag_chances=packed,
        seen_share=share,
        **said,
    )


@pytest.mark.parametrize("count", [10, 1000, 100_000])
def test_doubts_do_not_add_up_to_a_find(count):
    doubts = np.random.default_rng(0).beta(1, 12, (count, 1))
    assert pooled_chances(doubts, np.ones(count)) == pytest.approx(0.09, abs=0.04)


def test_one_sure_chip_among_many_is_a_find():
    chances = np.array([[1.0], *[[0.0]] * 63])
    assert pooled_chances(chances, np.ones(64)) > 0.85


def test_the_commonest_theme_speaks_through_its_most_typical_chip():
    chips = [
        chip("a river", "water", 0.3, (0, 9), river=1),
        chip("odd woods", "forest", 0.2, (9, 9), trees=0.8),
        chip("woods", "forest", 0.2, (9, 1), trees=0.8),
        chip("more woods", "forest", 0.2, (9, 0), trees=0.8),
        chip("noise", "unfamiliar", 0.1, (0, 9), houses=1),
    ]
    whole = sum_chips(chips, TagSet(TAGS))
    assert (whole.caption, whole.theme, whole.tags) == ("woods", "forest", "trees,river")
    assert (whole.confidence, whole.seen_share) == (0.533, 1)
    assert list(whole.embedding) == [127, 109]


def test_a_feature_that_is_mostly_unfamiliar_is_so():
    chips = [chip("noise", "unfamiliar", 0.4), chip("a river", "water", 0.1, river=1)] * 2
    whole = sum_chips(chips, TagSet(TAGS))
    assert (whole.theme, whole.tags) == ("unfamiliar", None)
