"""The bundled models, against their recipes and in both runtimes."""

import numpy as np
import pytest
from made import ground
from tilescribe.models.folder import ModelFolder, bundled_names
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.recipe import Recipe


@pytest.mark.parametrize("name", bundled_names())
def test_a_recipe_builds_the_network_that_is_shipped(name):
    recipe, spec = Recipe.find(name), ModelFolder.find(name).spec
    assert (recipe.architecture, recipe.decoding) == (spec.architecture, spec.decoding)


@pytest.mark.slow
def test_both_runtimes_run_dinov2_alike(teacher):
    """Random weights stand in for the published ones, which need a download."""
    chips = np.stack([ground(256, 256, seed).transpose(1, 2, 0) for seed in range(2)])
    model = ModelFolder.find("dinov2")
    ours, theirs = (
        LocalCaptioner(model, runtime, "cpu").infer(chips) for runtime in ("onnx", "torch")
    )
    assert ours.captions == theirs.captions
    assert ours.embeddings == pytest.approx(theirs.embeddings, abs=1e-4)
    assert ours.embeddings[0] != pytest.approx(ours.embeddings[1], abs=1e-4)
