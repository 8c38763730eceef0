"""Each family of decoder goes through the same trainer, folder and runtimes."""

import json

import pytest
from made import SAID
from tilescribe.cli.main import main
from tilescribe.core.errors import ModelError
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels

RECIPE = """
views = 1
min_word_count = 1
min_pair_count = 0
decoding = {{ beams = 2, min_words = 4 }}
heads = {{ steps = 20, batch = 8, learning_rate = 0.01 }}
decoder = {{ steps = 80, batch = 8, learning_rate = 0.01, dropout = 0.0 }}
scst = {{ steps = {scst}, batch = 4, learning_rate = 0.001 }}

[architecture]
backbone = "resnet18"
input_px = 64
hidden = 32
decoder = "{family}"
softmax = {softmax}
"""
LEARNED = ["attention", "lstm", "adaptive", "up-down", "transformer"]


@pytest.fixture
def trained(dataset, glove, tmp_path):
    def trained(family, softmax, scst=0):
        recipe, model = tmp_path / "tiny.toml", tmp_path / "model"
        recipe.write_text(RECIPE.format(family=family, softmax=json.dumps(softmax), scst=scst))
        assert not main(
            ["train", str(recipe), f"--data={dataset}", f"--glove={glove}", f"-o{model}"]
        )
        chips = load_pixels(
            [image for image in read_examples(dataset) if image.split == "test"], 224
        )
        captioners = [
            LocalCaptioner(ModelFolder.find(model), runtime) for runtime in ("onnx", "torch")
        ]
        ours, theirs = ([said.caption for said in one.describe(chips)] for one in captioners)
        assert ours == theirs
        return ours, lambda: captioners[0].attention(chips[0], ours[0])

    return trained


@pytest.mark.slow
@pytest.mark.parametrize("family", LEARNED)
def test_a_learned_family_captions_unseen_images(trained, family):
    assert trained(family, softmax=True, scst=3)[0] == [*SAID.values()] * 2


@pytest.mark.slow
def test_retrieval_repeats_a_training_caption_and_has_no_attention(trained):
    captions, attention = trained("retrieval", softmax=False)
    assert captions == [*SAID.values()] * 2
    with pytest.raises(ModelError, match="no attention map"):
        attention()


@pytest.mark.slow
def test_the_template_is_filled(trained):
    assert all(caption.endswith(" a river") for caption in trained("template", softmax=False)[0])
