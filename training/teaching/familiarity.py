"""Refits the probes for unfamiliar imagery, so that taught images are not flagged."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...models.folder import FAMILIARITY_FILE, ModelFolder
from ...models.inference.familiarity import layer, probe_inputs
from ...models.inference.weights import read_tensors
from ..data.examples import IMAGE_PX, Example, load_pixels
from ..optim.lbfgs import minimise
from .base_model import BaseModel
from .tiles import CaptionedTiles

CHANGE_PENALTY = 5.0  # The penalty on a probe's relative squared change.
MAX_VIEWS, MAX_CHIPS = 1024, 200  # The samples for the feature probe and for the pixel probe.


@torch.no_grad()
def refit_probes(
    model: ModelFolder, base: BaseModel, new: CaptionedTiles, examples: Sequence[Example]
) -> dict[str, np.ndarray]:
    """Return the model's probes, refitted to accept the taught images, if it has any."""
    if not model.has(FAMILIARITY_FILE):
        return {}
    images = new.images.repeat(4)[torch.randperm(4 * len(new.images))[:MAX_VIEWS]]
    encoded = base.network.from_features(new.views.draw(images), torch.zeros_like(images))
    chips = load_pixels(examples[:: 1 + len(examples) // MAX_CHIPS], IMAGE_PX)
    probes = read_tensors(model.file(FAMILIARITY_FILE))
    features = encoded.projected_features.cpu().numpy()
    for prefix, inputs in probe_inputs(probes, chips, features).items():
        with torch.enable_grad():
            weight = refit_as_familiar(layer(probes, prefix), torch.from_numpy(inputs))
        probes[f"{prefix}weight"] = weight.numpy()
    return probes


def refit_as_familiar(probe: dict[str, np.ndarray], inputs: Tensor) -> Tensor:
    """Return output weights that accept the (n, channels) `inputs` and stay near the old ones."""
    weight, bias = torch.tensor(probe["weight"]), torch.tensor(probe["bias"])
    ground = torch.zeros(len(inputs), dtype=torch.long)

    def loss(changed: Tensor) -> Tensor:
        change = (changed - weight).square().sum() / weight.square().sum()
        return F.cross_entropy(inputs @ changed.t() + bias, ground) + CHANGE_PENALTY * change

    return minimise(loss, weight)
