"""What an analyst's sentence about a change is taken to say."""

import pytest
from made import TAGS
from tilescribe.core.geometry import Bounds
from tilescribe.core.layer.changes import change_fields, change_tags, reviewed_change
from tilescribe.core.layer.record import Record
from tilescribe.core.tags import TagSet

TAG_SET = TagSet(change_tags(TAGS))


def corrected(sentence):
    tile = Record(Bounds(0, 0, 1, 1), caption=sentence, model_caption="a change")
    return reviewed_change(tile, TAG_SET)


@pytest.mark.parametrize(
    ("sentence", "gained", "lost", "present"),
    [
        ("houses where there were trees", "houses", "trees", "houses"),
        ("Homes instead of woods, a creek", "houses", "trees,river,water", "houses"),
        ("trees replaced by houses.", "houses", "trees", "houses"),
        ("new houses, among trees", "houses", "", "houses,trees"),
        ("new houses and lost trees", "houses", "trees", "houses"),
        ("trees and houses gone, leaving water", "", "trees,houses", "water"),
        ("a canal; no longer any trees", "river,water", "trees", "river,water"),
        ("houses, but no trees", "houses", "", "houses"),
        ("a change among trees", "", "", "trees"),
        ("a trombone", "", "", ""),
    ],
)
def test_a_correction_says_what_is_new_and_lost(sentence, gained, lost, present):
    tags, _, chances = corrected(sentence)
    assert change_fields(tags, chances) == {"change": 1, "gained": gained, "lost": lost}
    assert tags.partition("changed")[2].strip(",") == present
    assert {name for name, chance in TAG_SET.by_name(chances).items() if chance} == {
        *tags.split(",")
    }


@pytest.mark.parametrize("start", ["No change:", "unchanged", "the same", "Nothing has changed,"])
def test_a_correction_may_deny_the_change(start):
    tags, theme, chances = corrected(f"{start} houses, trees")
    assert (tags, theme) == ("unchanged,houses,trees", "residential")
    assert change_fields(tags, chances) == {"change": 0, "gained": "", "lost": ""}
