import shutil

import numpy as np
import pytest
from huggingface_hub import constants
from tilescribe.training.data.cider import Cider
from tilescribe.training.evaluation import overlap
from tilescribe.training.evaluation.bootstrap import mean_score
from tilescribe.training.evaluation.semantic import semantic_scores

RNG = np.random.default_rng(0)
TEXTS = [" ".join(RNG.choice(list("abcdef"), RNG.integers(5, 14))) for _ in range(160)]
CAPTIONS, REFERENCES = TEXTS[:40], [[*TEXTS[n::40][1:], TEXTS[n + 40]] for n in range(40)]


def test_the_training_cider_equals_pycocoevalcaps():
    cider = Cider([[tuple(text.split()) for text in texts] for texts in REFERENCES])
    ours = [cider(image, tuple(text.split())) for image, text in enumerate(CAPTIONS)]
    assert ours == pytest.approx(overlap.cider_by_image(CAPTIONS, REFERENCES))


def test_scoring_all_at_once_equals_scoring_one_by_one(monkeypatch):
    monkeypatch.setattr("tilescribe.training.data.cider.CHUNK", 16)
    cider = Cider([*([tuple(text.split()) for text in texts] for texts in REFERENCES), []])
    captions = [tuple(text.split()) for text in (*CAPTIONS, "never seen")]
    each = [[cider(image, caption) for caption in captions] for image in range(41)]
    assert np.hstack(list(cider.against_all(captions))) == pytest.approx(np.array(each), abs=1e-5)


def test_a_draw_of_every_image_gives_pycocoevalcaps_bleu(monkeypatch):
    assert all(
        low < value < high
        for value, low, high in overlap.overlap_scores(CAPTIONS, REFERENCES).values()
    )
    monkeypatch.setattr(overlap, "draws", lambda images: np.ones((1, images)))
    value, low, high = overlap.overlap_scores(CAPTIONS, REFERENCES)["BLEU-4"]
    assert [low, high] == pytest.approx([value] * 2, abs=2e-4)


def test_an_interval_is_two_standard_errors_wide():
    assert mean_score([0, 1] * 200) == pytest.approx((0.5, 0.451, 0.549), abs=0.006)


def test_diversity():
    found = overlap.diversity(["a river", "A river.", "a green pond"], ["A River"])
    wanted = {"Div-1": 4 / 7, "Div-2": 3 / 7, "distinct": 2 / 3, "novel": 1 / 3}
    assert found == pytest.approx(wanted, abs=1e-4)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("java"), reason="METEOR needs Java.")
def test_meteor_knows_synonyms():
    runs, others = [["a big car"], ["a big automobile"], ["a big pond"]], ["SPICE", "BERTScore"]
    found = semantic_scores(runs, [["a big car"]], download=False, skip=others)
    same, synonym, other = (scores["METEOR"].value for scores in found)
    assert 1 == same > synonym > other


@pytest.mark.slow
def test_a_metric_that_cannot_run_says_why(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    (found,) = semantic_scores([CAPTIONS], REFERENCES, download=False)
    assert found["METEOR"] == found["SPICE"]
    assert found["METEOR"].startswith("not available: it runs in Java")
    assert (
        found["BERTScore"] == "not available: roberta-large (1.4 GB) is not here. Add --download."
    )
