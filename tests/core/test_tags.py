"""Which tags a caption or a query names."""

import pytest
from tilescribe.core.tags import Tag, TagSet

TAGS = TagSet(
    [
        Tag("cars", "transport", ["car"]),
        Tag("park", "recreation", ["park"]),
        Tag("parking", "transport", ["parking lot", "car park"]),
        Tag("crops", "farmland", ["field"]),
        Tag("pitch", "recreation", ["soccer field"], ["stadium"]),
        Tag("water", "water", ["water"]),
        Tag("river", "water", ["river"], kind_of="water"),
    ]
)


def names(numbers):
    return [TAGS.tags[number].name for number in numbers]


@pytest.mark.parametrize(
    ("caption", "named"),
    [
        ("Car parks beside a park", ["parking", "park"]),
        ("soccer fields, a field and two cars", ["pitch", "crops", "cars"]),
        ("a stadium with a soccer field", ["pitch"]),
        ("", []),
    ],
)
def test_the_longest_phrase_names_the_tag(caption, named):
    assert names(TAGS.named(caption)) == named


def test_a_narrower_word_is_not_a_query_for_its_tag():
    meant = [names(TAGS.meant(phrase)) for phrase in ("stadium", "parking lots", "dam")]
    assert meant == [[], ["parking"], []]


def test_a_river_implies_water():
    assert names(TAGS.with_broader(TAGS.named("cars by a river"))) == ["cars", "river", "water"]
