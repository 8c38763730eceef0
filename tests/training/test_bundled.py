"""The bundled models, against their recipes and in both runtimes."""

from dataclasses import replace

import numpy as np
import pytest
from made import ground
from tilescribe.core.errors import ModelError
from tilescribe.models.folder import ModelFolder, bundled_names
from tilescribe.models.hub import siglip2_weights
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.tags import read_tags
from tilescribe.training.evaluation.evaluate import describe
from tilescribe.training.evaluation.tag_scores import caption_scores
from tilescribe.training.recipe import Recipe


@pytest.mark.parametrize("name", bundled_names())
def test_a_recipe_builds_the_network_that_is_shipped(name):
    recipe, spec = Recipe.find(name), ModelFolder.find(name).spec
    assert (recipe.architecture, recipe.decoding) == (spec.architecture, spec.decoding)


@pytest.mark.slow
@pytest.mark.network
def test_both_runtimes_run_siglip2_alike():
    try:
        siglip2_weights()
    except ModelError as error:
        pytest.skip(str(error))
    chips = np.stack([ground(256, 256, seed).transpose(1, 2, 0) for seed in range(2)])
    model = ModelFolder.find("siglip2")
    ours, theirs = (
        LocalCaptioner(model.exact, runtime, "cpu").infer(chips) for runtime in ("onnx", "torch")
    )
    assert ours.captions == theirs.captions
    assert ours.embeddings == pytest.approx(theirs.embeddings, abs=1e-3)
    assert ours.embeddings[0] != pytest.approx(ours.embeddings[1], abs=1e-3)
    in_int8 = LocalCaptioner(model, "onnx", "cpu").encode(chips[:1])
    assert in_int8.embeddings[0] @ ours.embeddings[0] > 0.99


@pytest.mark.parametrize("name", bundled_names())
def test_a_shipped_model_has_the_tags_of_the_recipe(name):
    shipped = [replace(tag, calibrated=True) for tag in ModelFolder.find(name).spec.tags]
    assert shipped == [*read_tags().tags]


@pytest.fixture(scope="module")
def real_tiles(data):
    return [example for example in read_examples(data / "grid") if example.split == "val"][::5]


@pytest.mark.slow
def test_captions_of_real_tiles_are_right_and_agree_with_their_tags(real_tiles):
    model = ModelFolder.find()
    said = describe(model, LocalCaptioner(model), real_tiles)
    scores = caption_scores(said, real_tiles, read_tags())
    assert scores["right"].value > 0.7
    assert scores["agrees_with_tags"].value == 1
    assert scores["names_colour"].value > 0.3


@pytest.mark.slow
def test_grey_tiles_have_no_colours(real_tiles):
    model = ModelFolder.find()
    said = describe(model, LocalCaptioner(model), real_tiles, "grey")
    assert caption_scores(said, real_tiles, read_tags())["names_colour"].value == 0
    assert not [chips for chips in said if "_roof" in chips[0].tags]
