"""DINOv2-small (Oquab et al. 2023), for inference. Its modules are named as in the hub's file."""

from __future__ import annotations

from collections.abc import Collection

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from ..hub import dinov2_weights

WIDTH, DEPTH, HEADS, PATCH_PX = 384, 12, 6, 14
TRAINED_GRID = 37  # Patches along a side of the 518 px images that it was trained on.


def _named(**modules: nn.Module) -> nn.ModuleDict:
    return nn.ModuleDict(modules)


class _LayerScale(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lambda1 = nn.Parameter(torch.ones(WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens * self.lambda1


class _SelfAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention = _named(**{n: nn.Linear(WIDTH, WIDTH) for n in ("query", "key", "value")})
        self.output = _named(dense=nn.Linear(WIDTH, WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        by_head = (-1, tokens.size(1), HEADS, WIDTH // HEADS)
        query, key, value = (
            project(tokens).reshape(by_head).transpose(1, 2) for project in self.attention.values()
        )
        attended = F.scaled_dot_product_attention(query, key, value)
        return self.output["dense"](attended.transpose(1, 2).flatten(2))


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.layer_scale1, self.layer_scale2 = _LayerScale(), _LayerScale()
        self.attention = _SelfAttention()
        self.mlp = _named(fc1=nn.Linear(WIDTH, 4 * WIDTH), fc2=nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.layer_scale1(self.attention(self.norm1(tokens)))
        hidden = F.gelu(self.mlp["fc1"](self.norm2(tokens)))
        return tokens + self.layer_scale2(self.mlp["fc2"](hidden))


class _Embeddings(nn.Module):
    regrid: Tensor

    def __init__(self, grid: int) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.position_embeddings = nn.Parameter(torch.zeros(1, 1 + TRAINED_GRID**2, WIDTH))
        self.patch_embeddings = _named(projection=nn.Conv2d(3, WIDTH, PATCH_PX, PATCH_PX))
        # Bicubic resizing as a matrix, so that the ONNX graph takes the hub's weights unchanged.
        identity = torch.eye(TRAINED_GRID)[None, None]
        regrid = F.interpolate(identity, (grid, TRAINED_GRID), mode="bicubic")[0, 0]
        self.register_buffer("regrid", regrid, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        positions = self.position_embeddings[0, 1:].t().reshape(WIDTH, TRAINED_GRID, TRAINED_GRID)
        patches = self.patch_embeddings["projection"](pixels)
        patches = (patches + self.regrid @ positions @ self.regrid.t()).flatten(2).transpose(1, 2)
        first = self.cls_token + self.position_embeddings[:, :1]
        return torch.cat([first.expand(pixels.size(0), 1, WIDTH), patches], dim=1)


class Dinov2(nn.Module):
    """Standardised pixels to a grid of patch features and a vector for the whole image."""

    grid_channels, pooled_channels = WIDTH, 2 * WIDTH

    def __init__(
        self,
        input_px: int,
        pool: int = 1,
        early_layers: Collection[int] = (),
        spread_layers: Collection[int] = (),
    ) -> None:
        super().__init__()
        self.early_layers, self.spread_layers = {*early_layers}, {*spread_layers}
        self.pooled_channels = (2 + len(self.early_layers) + len(self.spread_layers)) * WIDTH
        self.grid, self.pool = input_px // PATCH_PX, pool
        self.embeddings = _Embeddings(self.grid)
        self.encoder = _named(layer=nn.Sequential(*(_Block() for _ in range(DEPTH))))
        self.layernorm = nn.LayerNorm(WIDTH, 1e-6)
        self.requires_grad_(False)

    def load_pretrained(self) -> None:
        """Load the published weights."""
        weights = load_file(dinov2_weights())
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (batch, channels, side, side) grid and (batch, pooled_channels) features.

        The pooled features are the class token, the mean patch, and then the mean patch of each of
        `early_layers`, counted from 1. Those keep the colours and textures that captions name, and
        that the last layer has learnt to ignore.

        Last come the standard deviations over the patches of `spread_layers`. A mean cannot tell
        uniform ground from a mix, such as a lawn from a river between fields.
        """
        tokens, early, spreads = self.embeddings(pixels), [], []
        for number, block in enumerate(self.encoder["layer"].children(), 1):
            tokens = block(tokens)
            if number in self.early_layers:
                early.append(self.layernorm(tokens[:, 1:]).mean(1))
            if number in self.spread_layers:
                spreads.append(self.layernorm(tokens[:, 1:]).std(1, correction=0))
        tokens = self.layernorm(tokens)
        grid = tokens[:, 1:].transpose(1, 2).reshape(-1, WIDTH, self.grid, self.grid)
        pooled = torch.cat([tokens[:, 0], grid.mean((2, 3)), *early, *spreads], dim=1)
        return F.avg_pool2d(grid, self.pool), pooled
