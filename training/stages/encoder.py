"""Trains the encoder: distils DINOv2 into it, then fine-tunes it on captions as in the paper."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from ...core.errors import TrainingError
from ...models.folder import ModelFolder
from ...models.inference.runtime_torch import load_network
from ...models.inference.weights import load_weights
from ...models.network.dinov2 import Dinov2
from ...models.network.efficientnet import EfficientNetTrunk
from ...models.network.encoder import Encoder, Features
from ..data.augment import add_harsh_conditions, add_weather, random_affines, resize, splice, warp
from ..data.corpus import Corpus
from ..optim.depthwise import FastDepthwiseGradients
from ..optim.loop import Stage, adamw
from ..optim.losses import mean_word_loss, neighbour_loss, scene_loss
from ..optim.muon import Muon
from ..optim.precision import mixed_precision
from ..recipe import EncoderTraining, Recipe
from .distillation import CachedTeacher, LiveTeacher

STRIDE_PX = 32
Augment = Callable[[Tensor], Tensor]  # From and to (batch, 3, side, side) bytes.


def train_encoder(
    encoder: Encoder,
    corpus: Corpus,
    tune: Corpus | None,
    recipe: Recipe,
    distil: Stage,
    finetune: Stage,
    paper_augment: Augment | None = None,
) -> None:
    """Run, resume or restore both stages. `tune` serves early stopping."""
    if not (distil.result.exists() or finetune.result.exists()):  # Else no download is needed.
        _initialise(encoder, recipe)
    student = _Student(encoder, corpus, recipe, distil.folder, paper_augment).to(corpus.device)
    stages = [(distil, recipe.distil), (finetune, recipe.finetune)]
    check = partial(_tuning_loss, encoder, tune) if tune else None
    for stage, settings in stages[1:] if finetune.result.exists() else stages:
        if not stage.restore(student):
            losses = partial(student.losses, settings)
            stage.fit(student, _optimizers(student, settings), losses, len(corpus.examples), check)
    encoder.eval()


def _tuning_loss(encoder: Encoder, tune: Corpus) -> float:
    """Compute equation 1 over every caption of the tuning split."""
    images = torch.cat([encode(encoder, pixels).image for pixels in tune.pixels.split(16)])
    return float(mean_word_loss(images[tune.bag_image], tune.mean_word_vectors(slice(None))))


def encode(encoder: Encoder, pixels: Tensor, side_px: int = 0) -> Features:
    """Resize (batch, 3, side, side) pixels to `side_px` or the input size, and encode them."""
    pixels = resize(pixels, side_px or encoder.input_px)
    with mixed_precision(pixels), FastDepthwiseGradients():
        return Features(*(part.float() for part in encoder(pixels)))


class _Student(nn.Module):
    """The encoder, with linear maps from its features to the teacher's and to kinds of scene."""

    def __init__(
        self,
        encoder: Encoder,
        corpus: Corpus,
        recipe: Recipe,
        cache: Path,
        paper_augment: Augment | None,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.to_grid = nn.Linear(encoder.backbone.grid_channels, Dinov2.grid_channels)
        self.to_pooled = nn.Linear(encoder.backbone.pooled_channels, Dinov2.pooled_channels)
        self.to_scene = nn.Linear(encoder.backbone.pooled_channels, len(corpus.scenes))
        if recipe.encoder_from or recipe.imagenet:  # Random layers would disturb trained features.
            for layer in (self.to_grid, self.to_pooled, self.to_scene):
                nn.init.zeros_(layer.weight)
        self._corpus, self._live, self._cache = corpus, recipe.live_teacher, cache
        self._paper_augment = paper_augment

    def losses(self, settings: EncoderTraining, progress: float) -> dict[str, Tensor]:
        """Compute the weighted terms of one random batch, `progress` of the way through a stage."""
        corpus, full_px = self._corpus, self.encoder.input_px
        side_px = full_px
        if settings.start_px:
            sides = range(settings.start_px, full_px + 1, STRIDE_PX)
            side_px = sides[int(progress * len(sides))]
        rows = corpus.draw(corpus.bags, settings.batch)
        images = corpus.bag_image[rows]
        pixels = corpus.pixels[images]
        if not self._live:  # Only the student looks at them, so shrinking first saves time.
            pixels = resize(pixels, min(pixels.size(-1), side_px * 5 // 4))
        crops = settings.smallest_crop, settings.largest_crop
        affines = random_affines(pixels, *crops, corpus.close[images])
        if settings.paper_augment and self._paper_augment:
            student_pixels = self._paper_augment(pixels.byte())
        else:
            pixels = warp(pixels.float(), affines, 0 if self._live else side_px)
            if settings.splice_share:
                pixels = add_weather(splice(pixels, settings.splice_share), 0.25)
            # The teacher never sees this weather, so the student learns to see through it.
            student_pixels = add_harsh_conditions(
                add_weather(pixels, settings.weather_share), settings.harsh_share
            )
        features = encode(self.encoder, student_pixels, side_px)

        terms = {}
        if weight := settings.caption_weight:
            terms["caption"] = weight * mean_word_loss(
                features.image, corpus.mean_word_vectors(rows)
            )
        if weight := settings.scene_weight:
            terms["scene"] = weight * scene_loss(
                self.to_scene(features.pooled), corpus.scene[images]
            )
        if weight := settings.teacher_weight:
            imitation = self._distillation_losses(features, pixels, images, affines)
            terms |= {name: weight * term for name, term in imitation.items()}
        return terms

    def _distillation_losses(
        self, features: Features, pixels: Tensor, images: Tensor, affines: Tensor
    ) -> dict[str, Tensor]:
        teacher = self._teacher
        if isinstance(teacher, LiveTeacher):
            grid, pooled = teacher(pixels)
            others, itself = pooled, torch.arange(len(pooled), device=pooled.device)
        else:
            grid, pooled = teacher(images, affines)
            others, itself = teacher.every_image, images
        side = round(features.regions.size(1) ** 0.5)
        regions = F.adaptive_avg_pool2d(grid, side).flatten(2).transpose(1, 2)
        predicted = self.to_pooled(features.pooled)
        return {
            "pooled": F.mse_loss(predicted, pooled),
            "regions": F.mse_loss(self.to_grid(features.regions), regions),
            "neighbours": 0.5 * neighbour_loss(predicted, pooled, others, itself),
        }

    @cached_property
    def _teacher(self) -> LiveTeacher | CachedTeacher:
        with torch.random.fork_rng():  # Building a network draws numbers that the batch needs.
            corpus = self._corpus
            return LiveTeacher(corpus) if self._live else CachedTeacher(corpus, self._cache)


def _optimizers(learner: nn.Module, settings: EncoderTraining) -> list[Optimizer]:
    pointwise = ("_expand_conv.weight", "_project_conv.weight", "_conv_head.weight")
    named = dict(learner.named_parameters())
    kernels = [named.pop(n) for n in list(named) if settings.muon_rate and n.endswith(pointwise)]
    others = adamw(list(named.values()), settings)
    return [others, Muon(kernels, settings.muon_rate)] if kernels else [others]


def _initialise(encoder: Encoder, recipe: Recipe) -> None:
    if recipe.encoder_from:
        _copy_encoder(ModelFolder.find(recipe.encoder_from), encoder, recipe)
    elif recipe.imagenet:
        encoder.backbone.load_pretrained()
    elif isinstance(encoder.backbone, EfficientNetTrunk):
        _scale_down_residuals(encoder.backbone)


def _copy_encoder(model: ModelFolder, encoder: Encoder, recipe: Recipe) -> None:
    """Load a finished model's encoder weights into `encoder`."""
    source, target = model.spec.architecture, recipe.architecture
    if (source.backbone, source.word_dim) != (target.backbone, encoder.head.out_features):
        raise TrainingError(
            f"{model.spec.name} has the backbone {source.backbone}, and word vectors of "
            f"{source.word_dim} numbers. Train with the same, or drop encoder_from."
        )
    encoder.load_state_dict(load_network(model, load_weights(model)).encoder.state_dict())


def _scale_down_residuals(trunk: EfficientNetTrunk) -> None:
    """Scale residual branches down to 0.1, so that a new network starts as a shallow one."""
    for block in trunk.net._blocks:
        args = block._block_args
        if args.stride == 1 and args.input_filters == args.output_filters:
            nn.init.constant_(block._bn2.weight, 0.1)
