"""Fits a model's confidence, and its test for unfamiliar imagery, on held-out examples."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from ..models.captioner import Inference, LocalCaptioner
from ..models.confidence import evidence, named_scenes
from ..models.folder import FAMILIARITY_FILE, ModelFolder
from .augment import reframe, weather
from .corpus import IMAGE_PX
from .datasets import Example, load_pixels, read_scenes
from .outliers import OUTLIERS

MIN_IMAGES = 20
OUTLIER_SHARE = 0.12  # Made images of each kind, for each real one.
STEADINESS = 5.0
GROUND_WEIGHT = 4.0  # Doubting real ground costs this much more than trusting an outlier.


def calibrate(model: ModelFolder, examples: Sequence[Example], close_ups: bool) -> ModelFolder:
    """Fit both on the examples, cropped and weathered like real tiles."""
    _, kinds = read_scenes()
    examples = [example for example in examples if example.label in kinds]
    if len(examples) < MIN_IMAGES:
        return model
    captioner, rng = LocalCaptioner(model), np.random.default_rng(0)
    real = _infer(captioner, as_tiles(examples, 0.4, 1.15))
    named = named_scenes(real.captions, model.spec.scenes)
    right = named[np.arange(len(examples)), [kinds[example.label] for example in examples]]
    spec = replace(model.spec, calibration=_platt(evidence(real.scenes, named), right))
    count = round(OUTLIER_SHARE * len(examples))
    made = [np.stack([make(rng) for _ in range(count)]) for make in OUTLIERS.values()]
    ground = [real, *([_infer(captioner, as_tiles(examples, 0.08, 0.4))] if close_ups else [])]
    gists = [np.concatenate([it.gist for it in ground])]
    gists += [_infer(captioner, chips).gist for chips in made]
    (model.path / FAMILIARITY_FILE).write_bytes(save(_probe(gists)))
    spec.save(model.path)
    return replace(model, spec=spec)


def as_tiles(examples: Sequence[Example], smallest: float, largest: float) -> np.ndarray:
    """The examples' images as a grid might cut them: off centre, and in other weather."""

    def batches() -> Iterator[np.ndarray]:
        for start in range(0, len(examples), 64):
            images = torch.from_numpy(load_pixels(examples[start : start + 64], IMAGE_PX))
            pixels = weather(reframe(images.permute(0, 3, 1, 2).float(), smallest, largest), 0.6)
            yield pixels.permute(0, 2, 3, 1).byte().numpy()

    torch.manual_seed(0)
    return np.concatenate(list(batches()))


def _infer(captioner: LocalCaptioner, chips: np.ndarray) -> Inference:
    batches = np.array_split(chips, -(-len(chips) // captioner.batch_size))
    *arrays, captions = zip(*map(captioner.infer, tqdm(batches, "calibration", mininterval=2)))
    return Inference._make([*map(np.concatenate, arrays), [it for part in captions for it in part]])


def _platt(log_odds: np.ndarray, right: np.ndarray) -> list[float]:
    """The slope and intercept of a logistic regression, held lightly to the identity."""
    x, y = torch.tensor(log_odds, dtype=torch.float), torch.tensor(right, dtype=torch.float)
    identity = torch.tensor([1.0, 0.0])

    def loss(line: Tensor) -> Tensor:
        misfit = F.binary_cross_entropy_with_logits(line[0] * x + line[1], y, reduction="sum")
        return misfit + (line - identity).square().sum()

    return [round(value, 3) for value in _minimise(loss, identity).tolist()]


def _probe(gists: list[np.ndarray]) -> dict[str, Tensor]:
    """A softmax regression whose first class is real ground."""
    x = torch.from_numpy(np.concatenate(gists))
    y = torch.cat([torch.full((len(part),), kind) for kind, part in enumerate(gists)])
    mean, deviation = x.mean(0), x.std(0) + 1e-6
    x = F.pad((x - mean) / deviation, (0, 1), value=10.0)  # So the bias is hardly penalised.
    costs = torch.tensor([GROUND_WEIGHT] + [1.0] * (len(gists) - 1))

    def loss(matrix: Tensor) -> Tensor:
        return (
            F.cross_entropy(x @ matrix.t(), y, costs, reduction="sum") + 5 * matrix.square().sum()
        )

    matrix = _minimise(loss, torch.zeros(len(gists), x.size(1)))
    weight = matrix[:, :-1] / deviation
    return {"weight": weight, "bias": 10 * matrix[:, -1] - weight @ mean}


def accustom(probe: dict[str, np.ndarray], gists: Tensor) -> dict[str, Tensor]:
    """The probe, changed as little as will make it take `gists` for real ground."""
    weight, bias = torch.tensor(probe["weight"]), torch.tensor(probe["bias"])
    ground = torch.zeros(len(gists), dtype=torch.long)

    def loss(changed: Tensor) -> Tensor:
        change = (changed - weight).square().sum() / weight.square().sum()
        return F.cross_entropy(gists @ changed.t() + bias, ground) + STEADINESS * change

    return {"weight": _minimise(loss, weight), "bias": bias}


def _minimise(loss: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    point = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([point], max_iter=200, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        value = loss(point)
        value.backward()
        return value

    optimizer.step(closure)
    return point.detach()
