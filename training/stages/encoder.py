"""Trains the encoder: distils SigLIP 2 into it, and fine-tunes it on tags or captions."""

from __future__ import annotations

import math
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
from ...models.network.efficientnet import EfficientNetTrunk
from ...models.network.encoder import Encoder, Features
from ...models.network.heads import QUESTIONS
from ...models.network.siglip import Siglip2
from ..data.augment import add_harsh_conditions, add_weather, random_affines, resize, warp
from ..data.corpus import Corpus
from ..data.tags import TagTargets
from ..optim.depthwise import FastDepthwiseGradients
from ..optim.loop import Stage, adamw
from ..optim.losses import mean_word_loss, scene_loss, tag_loss
from ..optim.muon import Muon
from ..optim.padding import PAD
from ..optim.precision import mixed_precision
from ..recipe import EncoderTraining, Recipe
from .distillation import CachedTeacher, LiveTeacher

STRIDE_PX = 32
Augment = Callable[[Tensor], Tensor]  # From and to (batch, 3, side, side) bytes.


def train_encoder(
    encoder: Encoder,
    corpus: Corpus,
    tags: TagTargets | None,
    tune: Corpus | None,
    recipe: Recipe,
    distil: Stage,
    finetune: Stage,
    paper_augment: Augment | None = None,
) -> None:
    """Run, resume or restore both stages. `tune` serves early stopping."""
    if not (distil.result.exists() or finetune.result.exists()):  # Else no download is needed.
        _initialise(encoder, recipe)
    student = _Student(encoder, corpus, tags, recipe, distil.folder, paper_augment)
    student.to(corpus.device)
    stages = [(distil, recipe.distil), (finetune, recipe.finetune)]
    check = partial(_tuning_loss, encoder, tune) if tune else None
    for stage, settings in stages[1:] if finetune.result.exists() else stages:
        if not stage.restore(student):
            student.freeze(settings.frozen_blocks)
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
    """The encoder, with linear probes for the teacher's features, and for tags or scenes."""

    def __init__(
        self,
        encoder: Encoder,
        corpus: Corpus,
        tags: TagTargets | None,
        recipe: Recipe,
        cache: Path,
        paper_augment: Augment | None,
    ) -> None:
        super().__init__()
        self.encoder, channels = encoder, encoder.backbone.pooled_channels
        self.to_grid = nn.Linear(encoder.backbone.grid_channels, Siglip2.grid_channels)
        self.to_pooled = nn.Linear(channels, Siglip2.pooled_channels)
        if tags:
            self.to_labels = nn.Linear(2 * channels, QUESTIONS * len(corpus.tags))
            self.to_labels.bias.data = tags.frequencies.logit(1e-3).repeat(QUESTIONS)
            self._weights = tags.sampling_weights(recipe.heads.labelled_share)
        else:
            self.to_labels = nn.Linear(channels, len(corpus.scenes))
            self._weights = corpus.bag_image.bincount().float()
        if recipe.encoder_from or recipe.imagenet:  # Random layers would disturb trained features.
            for layer in (self.to_grid, self.to_pooled, self.to_labels):
                nn.init.zeros_(layer.weight)
        self._corpus, self._tags, self._cache = corpus, tags, cache
        self._recipe, self._live = recipe, recipe.live_teacher
        self._paper_augment = paper_augment
        self._frozen: list[nn.Module] = []

    def freeze(self, blocks: int) -> None:
        """Keep the weights and statistics of an EfficientNet's stem and first blocks."""
        for layer in self._frozen:
            layer.requires_grad_(True)
        self._frozen = []
        if blocks and isinstance(trunk := self.encoder.backbone, EfficientNetTrunk):
            layers = trunk.net._conv_stem, trunk.net._bn0, *trunk.net._blocks[:blocks]
            self._frozen = [layer.requires_grad_(False) for layer in layers]

    def losses(self, settings: EncoderTraining, progress: float) -> dict[str, Tensor]:
        """Compute the weighted terms of one random batch, `progress` of the way through a stage."""
        corpus, side_px = self._corpus, self.encoder.input_px
        for layer in self._frozen:  # The training loop sets the whole student to train.
            layer.eval()
        if settings.start_px:
            sides = range(settings.start_px, side_px + 1, STRIDE_PX)
            side_px = sides[int(progress * len(sides))]
        images = self._weights.multinomial(settings.batch, replacement=True)
        pixels = corpus.pixels[images]
        if not self._live:  # Only the student looks at them, so shrinking first saves time.
            pixels = resize(pixels, min(pixels.size(-1), round(side_px / settings.smallest_crop)))
        affines = random_affines(pixels, settings.smallest_crop, settings.largest_crop)
        if settings.paper_augment and self._paper_augment:
            student_pixels = self._paper_augment(pixels.byte())
        else:
            pixels = warp(pixels.float(), affines, 0 if self._live else side_px)
            # The teacher never sees this weather, so the student learns to see through it.
            student_pixels = add_harsh_conditions(
                add_weather(pixels, settings.weather_share), settings.harsh_share
            )
        features = encode(self.encoder, student_pixels, side_px)

        terms = {}
        if (weight := settings.caption_weight) and (rows := corpus.draw_bags(images)).max() != PAD:
            mean_words = corpus.mean_word_vectors(rows[rows != PAD])
            terms["caption"] = weight * mean_word_loss(features.image[rows != PAD], mean_words)
        if (weight := settings.tag_weight) and self._tags:
            terms["tags"] = weight * self._tag_loss(features, self._tags, images)
        if (weight := settings.scene_weight) and not self._tags:
            logits = self.to_labels(features.pooled)
            terms["scene"] = weight * scene_loss(logits, corpus.scene[images])
        if weight := settings.teacher_weight:
            if isinstance(teacher := self._teacher, LiveTeacher):
                terms |= self._teacher_losses(weight, features, *teacher(pixels))
            elif (seen := torch.isin(images, teacher.images)).any():
                targets = teacher(images[seen], affines[seen])
                terms |= self._teacher_losses(weight, features.take(seen), *targets)
        return terms

    def _teacher_losses(
        self, weight: float, features: Features, grid: Tensor, pooled: Tensor
    ) -> dict[str, Tensor]:
        return {
            "pooled": weight * F.mse_loss(self.to_pooled(features.pooled), pooled),
            "regions": weight / 2 * self._grid_loss(features.regions, grid),
        }

    def _tag_loss(self, features: Features, tags: TagTargets, images: Tensor) -> Tensor:
        """Probe the regions' mean and their maximum, which keeps small things."""
        pooled = torch.cat([features.pooled, features.regions.amax(1) / 4], dim=1)
        logits = self.to_labels(F.dropout(pooled, 0.2)).unflatten(1, (QUESTIONS, -1))
        return tag_loss(logits, tags.values[images], tags.known[images], tags.frequencies)

    def _grid_loss(self, regions: Tensor, teacher_grid: Tensor) -> Tensor:
        side = math.isqrt(regions.size(1))
        # Adaptive pooling as a product, since Apple's GPU pools only by a whole factor.
        shares = F.adaptive_avg_pool1d(torch.eye(teacher_grid.size(-1)), side).to(regions)
        targets = (shares.t() @ teacher_grid @ shares).flatten(2).transpose(1, 2)
        return F.mse_loss(self.to_grid(regions), targets)

    @cached_property
    def _teacher(self) -> LiveTeacher | CachedTeacher:
        if self._live:
            return LiveTeacher(self._corpus, self._cache)
        return CachedTeacher(self._corpus, self._cache, self._recipe)


def _optimizers(learner: nn.Module, settings: EncoderTraining) -> list[Optimizer]:
    pointwise = ("_expand_conv.weight", "_project_conv.weight", "_conv_head.weight")
    named = {name: value for name, value in learner.named_parameters() if value.requires_grad}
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
