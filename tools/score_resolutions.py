"""How often captions name the scene at each resolution: `score_resolutions.py DATA SPLIT [MODEL]`.

UCM is at 0.3 m. A finer chip is the middle of an image, and a coarser one is a mosaic of its class.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from tilescribe.models.folder import DEFAULT_MODEL, ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.models.inference.confidence import named_scenes
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels
from tilescribe.training.data.scenes import read_scenes

UCM_METRES, UCM_PX, CHIP_PX, CHIPS_PER_CLASS = 0.3, 256, 224, 5
RESOLUTIONS_M = (0.1, 0.15, 0.3, 0.5, 1, 2, 4)


def chip_at(images: np.ndarray, first: int, metres: float, rng: np.random.Generator) -> np.ndarray:
    """Cut a chip from the middle of a mosaic of one class's images, each rotated at random."""
    wanted = round(CHIP_PX * metres / UCM_METRES)
    count = -(-wanted // UCM_PX)
    cells = [
        np.rot90(images[(first + n) % len(images)], int(rng.integers(4))) for n in range(count**2)
    ]
    mosaic = np.vstack([np.hstack(cells[row::count]) for row in range(count)])
    start = (len(mosaic) - wanted) // 2
    box = start, start, start + wanted, start + wanted
    return np.asarray(
        Image.fromarray(mosaic).resize((CHIP_PX,) * 2, Image.Resampling.BILINEAR, box)
    )


def main(data: str, split: str, model: str = DEFAULT_MODEL) -> None:
    """Print the shares as JSON."""
    examples = [
        example
        for example in read_examples(Path(data))
        if (example.dataset, example.split) == ("ucm", split)
    ]
    classes = {
        label: load_pixels([example for example in examples if example.label == label], UCM_PX)
        for label in sorted({example.label for example in examples})
    }
    captioner, (scenes, kinds) = LocalCaptioner(ModelFolder.find(model)), read_scenes()
    wanted = [(label, first) for label in classes for first in range(CHIPS_PER_CLASS)]
    rng, shares = np.random.default_rng(0), {}
    for metres in RESOLUTIONS_M:
        chips = np.stack([chip_at(classes[label], first, metres, rng) for label, first in wanted])
        named = named_scenes([one.caption.split() for one in captioner.describe(chips)], scenes)
        right = [row[kinds[label]] for row, (label, _) in zip(named, wanted)]
        shares[f"{metres} m"] = round(float(np.mean(right)), 2)
    print(json.dumps(shares))


if __name__ == "__main__":
    main(*sys.argv[1:])
