"""Fits a model's confidence, and its test for unfamiliar imagery, on held-out examples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from ...models.folder import FAMILIARITY_FILE, ModelFolder
from ...models.hub import DINOV2
from ...models.inference.captioner import Inference, LocalCaptioner
from ...models.inference.confidence import evidence, named_scenes
from ...models.inference.familiarity import pixel_statistics
from ..data.augment import recolour, reframe, weather
from ..data.examples import IMAGE_PX, Example, load_pixels
from ..data.scenes import read_scenes
from ..optim.lbfgs import minimise
from .outliers import OUTLIERS
from .probes import GROUND_WEIGHT, gist_probe, pixel_probe

MIN_IMAGES = 20
OUTLIER_SHARE = 0.12  # Made images of each kind, for each real one.


def calibrate(model: ModelFolder, examples: Sequence[Example]) -> ModelFolder:
    """Fit both on the examples, cropped and weathered like real tiles."""
    _, kinds = read_scenes()
    examples = [example for example in examples if example.label in kinds]
    if len(examples) < MIN_IMAGES:
        return model
    wholes = [example for example in examples if not example.is_close_up]
    captioner, made = LocalCaptioner(model), made_outliers(len(wholes))
    real = _infer(captioner, as_tiles(examples, 0.4, 1.15))
    named = named_scenes(real.captions, model.spec.scenes)
    right = named[np.arange(len(examples)), [kinds[example.label] for example in examples]]
    spec = replace(model.spec, calibration=_platt(evidence(real.scenes, named), right))
    # Small, soft crops are ground too, such as open water.
    ground, weight = [as_tiles(wholes[::2], 0.08, 0.4)], GROUND_WEIGHT
    if spec.architecture.backbone != DINOV2:
        # An encoder that has seen only the data sets is far quicker to doubt real ground.
        ground += [load_pixels(examples, IMAGE_PX), _recoloured(as_tiles(wholes, 0.5, 1.15))]
        weight *= 4
    gists = [np.concatenate([real.gist, *(_gists(captioner, chips) for chips in ground)])]
    gists += [_gists(captioner, chips) for chips in made]
    probes = gist_probe(gists, weight) | fit_to_pixels(wholes, made)
    (model.path / FAMILIARITY_FILE).write_bytes(save(probes))
    spec.save(model.path)
    return replace(model, spec=spec)


def made_outliers(real_count: int) -> list[np.ndarray]:
    """A stack of chips for each kind of outlier."""
    count, rng = round(OUTLIER_SHARE * real_count), np.random.default_rng(0)
    return [np.stack([make(rng) for _ in range(count)]) for make in OUTLIERS.values()]


def fit_to_pixels(examples: Sequence[Example], made: Sequence[np.ndarray]) -> dict[str, Tensor]:
    """The probe of pixels. Its ground is also close, snowy, hazy and in false colour."""
    ground = []
    for crop in ((0.15, 0.5), (0.5, 1.15)):
        for chips in np.array_split(as_tiles(examples, *crop), -(-len(examples) // 64)):
            ground += [pixel_statistics(it) for it in (chips, _recoloured(chips))]
    return pixel_probe([np.concatenate(ground), *map(pixel_statistics, made)])


def as_tiles(examples: Sequence[Example], smallest: float, largest: float) -> np.ndarray:
    """The examples' images as a grid might cut them: off centre, and in other weather."""

    def batches() -> Iterator[np.ndarray]:
        for start in range(0, len(examples), 64):
            some = examples[start : start + 64]
            pixels = torch.from_numpy(load_pixels(some, IMAGE_PX)).permute(0, 3, 1, 2).float()
            close = torch.tensor([example.is_close_up for example in some])
            yield _as_chips(weather(reframe(pixels, smallest, largest, close), 0.6))

    torch.manual_seed(0)
    return np.concatenate(list(batches()))


def _recoloured(chips: np.ndarray) -> np.ndarray:
    batches = torch.from_numpy(chips).permute(0, 3, 1, 2).split(64)
    return np.concatenate([_as_chips(recolour(pixels.float())) for pixels in batches])


def _as_chips(pixels: Tensor) -> np.ndarray:
    return pixels.permute(0, 2, 3, 1).byte().numpy()


def _infer(captioner: LocalCaptioner, chips: np.ndarray) -> Inference:
    *arrays, captions = zip(*map(captioner.infer, _batches(captioner, chips)))
    return Inference._make([*map(np.concatenate, arrays), [it for part in captions for it in part]])


def _gists(captioner: LocalCaptioner, chips: np.ndarray) -> np.ndarray:
    return np.concatenate([captioner.gist(batch) for batch in _batches(captioner, chips)])


def _batches(captioner: LocalCaptioner, chips: np.ndarray) -> Iterable[np.ndarray]:
    batches = np.array_split(chips, -(-len(chips) // captioner.batch_size))
    return tqdm(batches, "calibration", mininterval=2)


def _platt(log_odds: np.ndarray, right: np.ndarray) -> list[float]:
    """The slope and intercept of a logistic regression, held lightly to the identity."""
    x, y = torch.tensor(log_odds, dtype=torch.float), torch.tensor(right, dtype=torch.float)
    identity = torch.tensor([1.0, 0.0])

    def loss(line: Tensor) -> Tensor:
        misfit = F.binary_cross_entropy_with_logits(line[0] * x + line[1], y, reduction="sum")
        return misfit + (line - identity).square().sum()

    return [round(value, 3) for value in minimise(loss, identity).tolist()]
