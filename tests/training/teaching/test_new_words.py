"""The words and kinds of scene that a user's captions add."""

import pytest
from tilescribe.core.errors import TrainingError
from tilescribe.training.data.examples import Example
from tilescribe.training.teaching.new_words import NewCaptions


def test_new_kinds_are_the_fewest_words_that_cover_the_captions():
    texts = ["a deep quarry", "two quarries near a river", "a quarry"] * 2 + ["solar panels"] * 3
    lesson = NewCaptions.of(
        [Example("", "train", None, "", (text,)) for text in [*texts, "a river"]]
    )
    kinds = lesson.new_kinds(known_words=["river"])
    assert kinds == [["quarries", "quarry"], ["panels", "panel"]]


@pytest.mark.parametrize(("text", "cause"), [("?!", "No caption has"), ("a b " * 21, "42 words")])
def test_a_caption_that_cannot_be_learnt_is_explained(tmp_path, text, cause):
    with pytest.raises(TrainingError, match=cause):
        NewCaptions.of([Example("", "train", tmp_path / "a.png", "", (text,))])
