"""Gathers ground, and imagery that is not ground, and fits the probes that tell them apart."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ...models.inference.familiarity import Tensors, pixel_statistics
from ...models.network.network import Network
from ..data.augment import add_weather, random_affines, recolour, warp
from ..data.examples import IMAGE_PX, NOT_GROUND, Example, load_pixels
from ..data.views import FrozenEncoder, Views
from .calibrate import MIN_IMAGES
from .outliers import OUTLIERS
from .probes import fit_feature_probe, fit_pixel_probe

MOST_GROUND = 6000  # Training images, beside the held-out ones.
MOST_GENERATED = 60  # Images of each kind of outlier.


def fit_probes(
    network: Network,
    frozen: FrozenEncoder,
    train: Sequence[Example],
    tune: Sequence[Example],
    not_ground: Sequence[Example],
) -> Tensors:
    """Return the probes' tensors by name. Generated outliers join the real `not_ground`."""
    if len(tune) < MIN_IMAGES:
        return {}
    train = train[:: 1 + len(train) // MOST_GROUND]
    generated = generate_outliers(min(MOST_GENERATED, len(tune) // 8), frozen.cache.parent)
    outliers = sorted([*generated, *not_ground], key=lambda example: example.label)
    kinds = [[*members] for _, members in groupby(outliers, lambda example: example.label)]
    ground = [frozen.views(train), frozen.views(tune), frozen.views(tune[::2], 2)]
    features = [
        np.concatenate([_projected_features(network, views) for views in ground]),
        *(_projected_features(network, frozen.views(kind)) for kind in kinds),
    ]
    statistics = [
        _ground_statistics([*tune, *train[::3]]),
        *(pixel_statistics(load_pixels(kind, IMAGE_PX)) for kind in kinds),
    ]
    return fit_feature_probe(features) | fit_pixel_probe(statistics)


def generate_outliers(count: int, checkpoints: Path) -> list[Example]:
    """Draw `count` images of each kind of outlier, and keep them among the checkpoints."""
    (folder := checkpoints / "outliers").mkdir(parents=True, exist_ok=True)
    examples = []
    for kind, draw in OUTLIERS.items():
        for number in range(count):
            if not (path := folder / f"{kind}_{number}.png").exists():
                chip = draw(np.random.default_rng([number, *kind.encode()]))
                Image.fromarray(chip).save(draft := path.with_suffix(".draft"), "PNG")
                draft.replace(path)
            examples.append(Example(NOT_GROUND, "train", path, f"generated {kind}", ()))
    return examples


@torch.no_grad()
def _projected_features(network: Network, views: Views) -> np.ndarray:
    """Return what the feature probe reads, for each image's last view in the default style."""
    encoded = (
        network.from_features(views.take(images, -1), torch.zeros_like(images))
        for images in views.batches()
    )
    return torch.cat([batch.projected_features for batch in encoded]).cpu().numpy()


def _ground_statistics(examples: Sequence[Example]) -> np.ndarray:
    """Return the pixel statistics of ground as it is, in any weather, and in harsh colours."""
    torch.manual_seed(0)
    statistics = []
    for start in range(0, len(examples), 64):
        chips = load_pixels(examples[start : start + 64], IMAGE_PX)
        pixels = torch.from_numpy(chips).permute(0, 3, 1, 2).float()
        cropped = warp(pixels, random_affines(pixels, 0.2, 1.15))
        for variant in (pixels, add_weather(cropped, 0.8), recolour(cropped)):
            statistics.append(pixel_statistics(variant.permute(0, 2, 3, 1).byte().numpy()))
    return np.concatenate(statistics)
