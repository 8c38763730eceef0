"""SigLIP 2's image tower (Tschannen et al. 2025). Its modules are named as in the hub's file."""

from __future__ import annotations

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from ..hub import FROZEN_BACKBONES, SIGLIP2, siglip2_weights

WIDTH, DEPTH, HEADS, PATCH_PX, INPUT_PX = 768, 12, 12, 16, 224
GRID = INPUT_PX // PATCH_PX


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Apply multi-head attention to (batch, tokens, WIDTH) projections."""
    query, key, value = (
        tokens.reshape(-1, tokens.size(1), HEADS, WIDTH // HEADS).transpose(1, 2)
        for tokens in (query, key, value)
    )
    return F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


class _Mlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.fc2(F.gelu(self.fc1(tokens), approximate="tanh"))


class _SelfAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.v_proj, self.out_proj = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.out_proj(attend(self.q_proj(tokens), self.k_proj(tokens), self.v_proj(tokens)))


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer_norm1, self.layer_norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.self_attn, self.mlp = _SelfAttention(), _Mlp()

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.self_attn(self.layer_norm1(tokens))
        return tokens + self.mlp(self.layer_norm2(tokens))


class _Embeddings(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patch_embedding = nn.Conv2d(3, WIDTH, PATCH_PX, PATCH_PX)
        self.position_embedding = nn.Embedding(GRID**2, WIDTH)

    def forward(self, pixels: Tensor) -> Tensor:
        patches = self.patch_embedding(pixels).flatten(2).transpose(1, 2)
        return patches + self.position_embedding.weight


class _AttentionPool(nn.Module):
    """Pools the patches into one vector, by the attention of a learnt query."""

    def __init__(self) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.randn(1, 1, WIDTH))
        # Only its weights are used, because its own forward fixes the batch size in a trace.
        self.attention = nn.MultiheadAttention(WIDTH, HEADS)
        self.layernorm, self.mlp = nn.LayerNorm(WIDTH, 1e-6), _Mlp()

    def forward(self, tokens: Tensor) -> Tensor:
        inputs = self.probe.expand(tokens.size(0), 1, WIDTH), tokens, tokens
        weights = self.attention.in_proj_weight.split(WIDTH)
        biases = self.attention.in_proj_bias.split(WIDTH)
        pooled = self.attention.out_proj(attend(*map(F.linear, inputs, weights, biases)))[:, 0]
        return pooled + self.mlp(self.layernorm(pooled))


class Siglip2(nn.Module):
    """Pixels that run from -1 to 1, to a grid of patch features and the image's embedding."""

    grid_channels = pooled_channels = WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.embeddings = _Embeddings()
        self.encoder = nn.ModuleDict({"layers": nn.Sequential(*(_Block() for _ in range(DEPTH)))})
        self.post_layernorm = nn.LayerNorm(WIDTH, 1e-6)
        self.head = _AttentionPool()
        self.requires_grad_(False)

    def load_pretrained(self) -> None:
        """Load the published weights."""
        with safe_open(siglip2_weights(), "pt") as file:
            for name, tensor in self.state_dict().items():
                tensor.copy_(file.get_tensor(FROZEN_BACKBONES[SIGLIP2].prefix + name))

    def encode_patches(self, tokens: Tensor) -> Tensor:
        """Run the layers on (batch, patches, WIDTH) tokens."""
        return self.encoder["layers"](tokens)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (batch, channels, 7, 7) grid and the (batch, channels) raw embedding."""
        tokens = self.post_layernorm(self.encode_patches(self.embeddings(pixels)))
        grid = tokens.transpose(1, 2).reshape(-1, WIDTH, GRID, GRID)
        return F.avg_pool2d(grid, 2), self.head(tokens)
