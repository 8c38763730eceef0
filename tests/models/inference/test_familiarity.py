"""The flag for unfamiliar imagery."""

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from tilescribe.core.layer.schema import UNFAMILIAR
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.calibration.outliers import OUTLIERS
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels


@pytest.fixture(scope="module")
def flagged():
    captioner = LocalCaptioner(ModelFolder.find(), "onnx", "cpu")
    return lambda chips: np.mean([said.theme == UNFAMILIAR for said in captioner.describe(chips)])


@pytest.mark.parametrize("kind", OUTLIERS)
@pytest.mark.slow
def test_fresh_outliers_are_flagged(flagged, kind):
    rng = np.random.default_rng(99)
    assert flagged(np.stack([OUTLIERS[kind](rng) for _ in range(8)])) >= 0.75


def test_most_of_a_real_dem_is_flagged(flagged):
    height = get_sample_data("jacksboro_fault_dem.npz")["elevation"].astype(float)
    image = Image.fromarray(np.uint8(255 * (height - height.min()) / np.ptp(height)))
    pixels = np.asarray(image.resize((896, 896), Image.Resampling.BILINEAR).convert("RGB"))
    chips = np.stack([chip for row in np.split(pixels, 4) for chip in np.split(row, 4, axis=1)])
    assert flagged(chips) > 0.6


@pytest.mark.slow
def test_ground_is_not_flagged_in_any_light(flagged, data):
    examples = [example for example in read_examples(data / "ucm") if example.split == "test"]
    rgb = load_pixels(examples[::10], 256).astype(float)
    for pixels in (rgb, 0.4 * rgb, 0.5 * rgb + 110, rgb.mean(3, keepdims=True).repeat(3, 3)):
        assert flagged(pixels.astype(np.uint8)) < 0.1
