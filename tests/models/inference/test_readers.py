"""Tags, themes and confidence, from made-up chances."""

import math
from dataclasses import replace

import numpy as np
import pytest
from tilescribe.core.tags import Tag
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference.readers import TagReader

TAGS = [
    Tag("water", "water", ["water"]),
    Tag("river", "water", ["river"], kind_of="water"),
    Tag("houses", "residential", ["house"]),
    Tag("cars", "transport", ["car"]),
]
SPEC = replace(ModelFolder.find().spec, tags=TAGS)
CHANCES = np.array([[0.9, 0.6, 0.8, 0.2], [0.1, 0.3, 0.6, 0.0]])  # Of being there, and main.


def test_the_main_tag_comes_first_and_gives_the_theme():
    reading = TagReader(SPEC).read(CHANCES, ["houses"])
    assert (reading.tags, reading.theme) == ("houses,water,river", "residential")
    assert [*reading.tag_chances] == [230, 153, 204, 51]


@pytest.mark.parametrize(
    ("caption", "chance"),
    [("houses", 0.8 * 0.6), ("water", 0.9 * 0.4), ("houses by water", 0.72), ("a place", 0.001)],
)
def test_a_caption_is_right_if_all_it_names_is_there_and_one_is_the_main_thing(caption, chance):
    log_odds = TagReader(SPEC).read(CHANCES, caption.split()).log_odds
    assert 1 / (1 + math.exp(-log_odds)) == pytest.approx(chance)
