"""Word vectors, and the spelling that fits captions to them."""

import pytest
from tilescribe.core.errors import TrainingError
from tilescribe.training.data.spelling import SpellingCorrector
from tilescribe.training.data.word_vectors import WordVectors


def test_spelling_is_corrected(glove):
    corrector = SpellingCorrector(
        ["bare land river"] * 5 + ["bareland rivver"], WordVectors.read(glove)
    )
    assert corrector.correct("Bareland, blue blue rivver.") == ["bare", "land", "blue", "river"]


@pytest.mark.slow
def test_word_vectors_come_from_gensim_by_name(glove, tmp_path, monkeypatch):
    (fetched := tmp_path / "vectors.txt").write_text(f"11 16\n{glove.read_text()}")
    names = {"glove-wiki-gigaword-300": str(fetched)}

    def load(name, return_path):
        if name not in names:
            raise Exception("Checksum comparison failed, try again")
        return names[name]

    monkeypatch.setattr("gensim.downloader.load", load)
    assert WordVectors.find("glove-wiki-gigaword-300").words == WordVectors.find(glove).words
    with pytest.raises(TrainingError, match="gensim cannot fetch glove-wiki-7"):
        WordVectors.find("glove-wiki-7")
