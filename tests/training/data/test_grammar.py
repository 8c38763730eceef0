"""What is learnt of grammar from captions."""

import pytest
from tilescribe.training.data.grammar import find_modifiers, find_plurals, with_roof_tag_whole
from tilescribe.training.data.tags import read_tags

CAPTIONS = [
    tuple(text.split())
    for text in (
        "a wide crossroads with parked cars",
        "a few trees on a grassy bank",
        "a row of houses",
    )
]


def test_modifiers_are_neither_nouns_nor_counters():
    assert find_modifiers(CAPTIONS) == ["grassy", "parked", "wide"]


def test_a_word_that_takes_an_article_is_no_plural():
    assert find_plurals(CAPTIONS, find_modifiers(CAPTIONS)) == ["cars", "houses", "trees"]


@pytest.mark.parametrize(
    ("caption", "tag"),
    [("red and gray roofs", "red_roof"), ("blue and white roofed sheds", "blue_roof")],
)
def test_the_first_of_two_colours_names_its_roof(caption, tag):
    tags = read_tags()
    assert tags.numbers[tag] not in tags.named(caption)
    assert tags.numbers[tag] in tags.named(with_roof_tag_whole(caption))
