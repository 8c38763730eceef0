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
from ...models.inference.confidence import named_log_odds, named_scenes
from ...models.inference.familiarity import pixel_statistics
from ..data.augment import add_weather, random_crop, recolour
from ..data.examples import IMAGE_PX, Example, load_pixels
from ..data.scenes import read_scenes
from ..optim.lbfgs import minimise
from .outliers import OUTLIERS
from .probes import GROUND_WEIGHT, fit_feature_probe, fit_pixel_probe

MIN_IMAGES = 20
OUTLIER_SHARE = 0.12  # Made images of each kind, for each real one.


def calibrate(model: ModelFolder, examples: Sequence[Example]) -> ModelFolder:
    """Fit the confidence and the probes on augmented examples, and save both into the model."""
    _, kinds = read_scenes()
    examples = [example for example in examples if example.label in kinds]
    if len(examples) < MIN_IMAGES:
        return model
    whole_images = [example for example in examples if not example.is_close_up]
    captioner, outliers = LocalCaptioner(model), generate_outliers(len(whole_images))
    real = _infer(captioner, augmented_chips(examples, 0.4, 1.15))
    named = named_scenes(real.captions, model.spec.scenes)
    right = named[np.arange(len(examples)), [kinds[example.label] for example in examples]]
    spec = replace(model.spec, calibration=_platt(named_log_odds(real.scenes, named), right))
    # Small, soft crops are ground too, such as open water.
    ground, weight = [augmented_chips(whole_images[::2], 0.08, 0.4)], GROUND_WEIGHT
    if spec.architecture.backbone != DINOV2:
        # An encoder that has seen only the data sets is far quicker to doubt real ground.
        ground += [
            load_pixels(examples, IMAGE_PX),
            _recoloured(augmented_chips(whole_images, 0.5, 1.15)),
        ]
        weight *= 4
    features = [
        np.concatenate(
            [real.projected_features, *(_projected_features(captioner, chips) for chips in ground)]
        )
    ]
    features += [_projected_features(captioner, chips) for chips in outliers]
    probes = fit_feature_probe(features, weight) | _fit_pixel_probe(whole_images, outliers)
    (model.path / FAMILIARITY_FILE).write_bytes(save(probes))
    spec.save(model.path)
    return replace(model, spec=spec)


def generate_outliers(real_count: int) -> list[np.ndarray]:
    """Generate a (count, side, side, 3) stack of chips for each kind of outlier."""
    count, rng = round(OUTLIER_SHARE * real_count), np.random.default_rng(0)
    return [np.stack([make(rng) for _ in range(count)]) for make in OUTLIERS.values()]


def _fit_pixel_probe(
    examples: Sequence[Example], outliers: Sequence[np.ndarray]
) -> dict[str, Tensor]:
    """Fit the pixel probe, with close crops, snow, haze and false colour counted as ground."""
    ground = []
    for crop in ((0.15, 0.5), (0.5, 1.15)):
        for chips in np.array_split(augmented_chips(examples, *crop), -(-len(examples) // 64)):
            ground += [pixel_statistics(variant) for variant in (chips, _recoloured(chips))]
    return fit_pixel_probe([np.concatenate(ground), *map(pixel_statistics, outliers)])


def augmented_chips(examples: Sequence[Example], smallest: float, largest: float) -> np.ndarray:
    """Return (count, side, side, 3) bytes as a grid might cut them: off centre, in any weather."""

    def batches() -> Iterator[np.ndarray]:
        for start in range(0, len(examples), 64):
            batch = examples[start : start + 64]
            pixels = torch.from_numpy(load_pixels(batch, IMAGE_PX)).permute(0, 3, 1, 2).float()
            close = torch.tensor([example.is_close_up for example in batch])
            yield _as_chips(add_weather(random_crop(pixels, smallest, largest, close), 0.6))

    torch.manual_seed(0)
    return np.concatenate(list(batches()))


def _recoloured(chips: np.ndarray) -> np.ndarray:
    batches = torch.from_numpy(chips).permute(0, 3, 1, 2).split(64)
    return np.concatenate([_as_chips(recolour(pixels.float())) for pixels in batches])


def _as_chips(pixels: Tensor) -> np.ndarray:
    return pixels.permute(0, 2, 3, 1).byte().numpy()


def _infer(captioner: LocalCaptioner, chips: np.ndarray) -> Inference:
    batches = [captioner.infer(batch) for batch in _batches(captioner, chips)]
    return Inference(
        scenes=np.concatenate([batch.scenes for batch in batches]),
        embeddings=np.concatenate([batch.embeddings for batch in batches]),
        projected_features=np.concatenate([batch.projected_features for batch in batches]),
        captions=[caption for batch in batches for caption in batch.captions],
    )


def _projected_features(captioner: LocalCaptioner, chips: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [captioner.projected_features(batch) for batch in _batches(captioner, chips)]
    )


def _batches(captioner: LocalCaptioner, chips: np.ndarray) -> Iterable[np.ndarray]:
    batches = np.array_split(chips, -(-len(chips) // captioner.batch_size))
    return tqdm(batches, "calibration", mininterval=2)


def _platt(log_odds: np.ndarray, right: np.ndarray) -> list[float]:
    """Fit the slope and intercept of Platt scaling, with an L2 penalty towards the identity."""
    x, y = torch.tensor(log_odds, dtype=torch.float), torch.tensor(right, dtype=torch.float)
    identity = torch.tensor([1.0, 0.0])

    def loss(line: Tensor) -> Tensor:
        cross_entropy = F.binary_cross_entropy_with_logits(
            line[0] * x + line[1], y, reduction="sum"
        )
        return cross_entropy + (line - identity).square().sum()

    return [round(value, 3) for value in minimise(loss, identity).tolist()]
