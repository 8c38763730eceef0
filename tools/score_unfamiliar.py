"""Counts the chips that a model flags as unfamiliar: `score_unfamiliar.py FORMATS [MODEL]`.

The elevations are a real DEM of the Jacksboro fault, which comes with matplotlib.
"""

from __future__ import annotations

import sys
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib import cbook, colormaps
from matplotlib.colors import LightSource, Normalize
from PIL import Image
from tilescribe.core.layer.schema import UNFAMILIAR
from tilescribe.models.folder import DEFAULT_MODEL, ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.calibration.outliers import OUTLIERS
from tilescribe.training.data.examples import IMAGE_PX

CELL_M, MADE, FRESH_SEED = 90, 10, 1
FILES = {
    "a land-cover raster": "image_colormap.tif",
    "a map of the world": "world.rgb.tif",
    "a photograph from orbit": "389225main_sw_1965_1024.jpg",
}


def relief() -> dict[str, Image.Image]:
    """Draw one DEM in the three usual ways."""
    file = cbook.get_sample_data("jacksboro_fault_dem.npz", asfileobj=False)
    height = np.load(file)["elevation"]
    shades = LightSource().hillshade(height, dx=CELL_M, dy=CELL_M)
    drawings = {
        "a DEM in grey": colormaps["gray"](Normalize()(height), bytes=True),
        "a DEM in colours": colormaps["terrain"](Normalize()(height), bytes=True),
        "a hillshade": colormaps["gray"](shades, bytes=True),
    }
    return {name: Image.fromarray(pixels) for name, pixels in drawings.items()}


def chips_of(image: Image.Image) -> np.ndarray:
    """Cut three by three chips from corner to corner. Those of a small image overlap."""
    lefts, tops = (np.linspace(0, side - IMAGE_PX, 3, dtype=int) for side in image.size)
    pixels = np.asarray(image.convert("RGB"))
    return np.stack([pixels[y : y + IMAGE_PX, x : x + IMAGE_PX] for x, y in product(lefts, tops)])


def main(formats: str, model: str = DEFAULT_MODEL) -> None:
    """Print a line for each kind of imagery."""
    images = relief() | {name: Image.open(Path(formats, file)) for name, file in FILES.items()}
    rng, captioner = np.random.default_rng(FRESH_SEED), LocalCaptioner(ModelFolder.find(model))
    made = np.stack([make(rng) for make in OUTLIERS.values() for _ in range(MADE)])
    for name, chips in {
        "made": made,
        **{n: chips_of(image) for n, image in images.items()},
    }.items():
        flagged = sum(one.theme == UNFAMILIAR for one in captioner.describe(chips))
        print(f"{name}: {flagged} of {len(chips)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
