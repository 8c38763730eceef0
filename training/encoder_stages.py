"""Training the encoder: distilling DINOv2 into it, then the paper's fine-tuning on captions."""

from __future__ import annotations

from functools import cache

import torch
from efficientnet_pytorch import EfficientNet
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from ..core.errors import TrainingError, first_line
from ..models.dinov2 import Dinov2
from ..models.encoder import Encoder, Features, ImageNetScale, Standardise
from .augment import reframe, resize, splice, weather
from .corpus import IMAGE_PX, PAD, Corpus
from .loop import Stage, adamw
from .losses import distance, masked_mean, neighbour_loss
from .recipe import Recipe, Schedule

# Mean word vectors all lie close together. This brings their loss to the size of the teacher's.
CAPTION_GAIN = 20.0


def train_encoder(
    encoder: Encoder, corpus: Corpus, recipe: Recipe, distil: Stage, finetune: Stage
) -> None:
    """Run, resume or restore both stages."""
    teacher = cache(lambda: _Teacher(corpus))
    if isinstance(encoder.backbone, Dinov2):
        encoder.backbone.load_pretrained()
        student = _Student(encoder).to(corpus.device)
        learner: nn.Module = encoder.head
    else:
        _initialise(encoder.backbone.net, recipe)
        learner = student = _Student(encoder).to(corpus.device)

    def distil_losses() -> dict[str, Tensor]:
        pixels = corpus.pixels[corpus.draw(corpus.pixels, recipe.distil.batch)].float()
        pixels = weather(splice(reframe(pixels, 0.25, 1.4), 0.3), 0.25)
        # Only the student sees the second weathering, so it learns to see through it.
        return student.imitate(encode(encoder, weather(pixels, 0.5)), *teacher()(pixels))

    def finetune_losses() -> dict[str, Tensor]:
        rows = corpus.draw(corpus.bags, recipe.finetune.batch)
        pixels = reframe(corpus.pixels[corpus.bag_image[rows]].float(), 0.45, 1.2)
        features, bags = encode(encoder, weather(pixels, 0.6)), corpus.bags[rows]
        target = F.normalize(masked_mean(corpus.glove_vectors[bags], bags != PAD), dim=-1)
        terms = {"caption": CAPTION_GAIN * distance(features.image, target).mean()}
        if weight := recipe.finetune.teacher_weight:
            held = student.imitate(features, *teacher()(pixels))
            terms |= {name: weight * term for name, term in held.items()}
        return terms

    for stage, losses in ((distil, distil_losses), (finetune, finetune_losses)):
        if not stage.restore(learner):
            stage.fit(learner, _optimizers(learner, stage.schedule), losses)
    encoder.eval()


def encode(encoder: Encoder, pixels: Tensor) -> Features:
    """Encode images of any size, in mixed precision on CUDA."""
    pixels = resize(pixels, encoder.input_px)
    with _mixed_precision(pixels):
        return Features(*(part.float() for part in encoder(pixels)))


class _Teacher:
    """DINOv2's standardised features."""

    def __init__(self, corpus: Corpus) -> None:
        self._net = Dinov2(IMAGE_PX)
        self._net.load_pretrained()
        self._net.to(corpus.device, torch.bfloat16 if corpus.pixels.is_cuda else torch.float32)
        self._scale_pixels = ImageNetScale().to(corpus.device)
        self._scale_grid = Standardise(Dinov2.grid_channels).to(corpus.device)
        self._scale_pooled = Standardise(Dinov2.pooled_channels).to(corpus.device)
        grid, pooled = self._raw(corpus.pixels[:: 1 + len(corpus.pixels) // 512].float())
        self._scale_grid.fit(grid.movedim(1, -1))
        self._scale_pooled.fit(pooled)

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        grid, pooled = self._raw(pixels)
        return self._scale_grid(grid.movedim(1, -1)).movedim(-1, 1), self._scale_pooled(pooled)

    @torch.no_grad()
    def _raw(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        grid, pooled = self._net(self._scale_pixels(pixels).to(self._net.layernorm.weight.dtype))
        return grid.float(), pooled.float()


class _Student(nn.Module):
    """The encoder, with linear maps from its features to the teacher's."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.to_grid = nn.Linear(encoder.backbone.grid_channels, Dinov2.grid_channels)
        self.to_pooled = nn.Linear(encoder.backbone.pooled_channels, Dinov2.pooled_channels)

    def imitate(self, features: Features, grid: Tensor, pooled: Tensor) -> dict[str, Tensor]:
        side = round(features.regions.size(1) ** 0.5)
        regions = F.adaptive_avg_pool2d(grid, side).flatten(2).transpose(1, 2)
        guess = self.to_pooled(features.pooled)
        return {
            "pooled": F.mse_loss(guess, pooled),
            "regions": F.mse_loss(self.to_grid(features.regions), regions),
            "neighbours": 0.5 * neighbour_loss(guess, pooled),
        }


class _ConvMuon(torch.optim.Muon):
    """Muon for 1x1 convolutions, which it sees as the matrices that they are."""

    def __init__(self, kernels: list[nn.Parameter], schedule: Schedule) -> None:
        self._pairs = [(kernel, kernel.detach()[:, :, 0, 0]) for kernel in kernels]
        matrices = [matrix for _, matrix in self._pairs]
        super().__init__(matrices, weight_decay=schedule.weight_decay, adjust_lr_fn="match_rms_adamw")

    def step(self, closure: None = None) -> None:
        for kernel, matrix in self._pairs:
            matrix.grad = None if kernel.grad is None else kernel.grad[:, :, 0, 0]
        super().step()


def _optimizers(learner: nn.Module, schedule: Schedule) -> list[Optimizer]:
    if not schedule.muon:
        return [adamw(list(learner.parameters()), schedule)]
    pointwise = ("_expand_conv.weight", "_project_conv.weight", "_conv_head.weight")
    kernels = [p for name, p in learner.named_parameters() if name.endswith(pointwise)]
    others = [p for name, p in learner.named_parameters() if not name.endswith(pointwise)]
    return [adamw(others, schedule), *([_ConvMuon(kernels, schedule)] if kernels else [])]


def _initialise(net: EfficientNet, recipe: Recipe) -> None:
    net.to(memory_format=torch.channels_last)
    if not recipe.imagenet:
        # Residual branches start quiet, so the new network begins as a shallow one.
        for block in net._blocks:
            args = block._block_args
            if args.stride == 1 and args.input_filters == args.output_filters:
                nn.init.constant_(block._bn2.weight, 0.1)
        return
    try:
        weights = EfficientNet.from_pretrained(recipe.architecture.backbone).state_dict()
    except OSError as error:
        raise TrainingError(
            f"The ImageNet weights could not be downloaded ({first_line(error)}). "
            "Check the network, or use a recipe that distils instead."
        ) from error
    net.load_state_dict({name: weights[name] for name in net.state_dict()})


def _mixed_precision(pixels: Tensor) -> torch.autocast:
    return torch.autocast("cuda" if pixels.is_cuda else "cpu", torch.bfloat16, pixels.is_cuda)
