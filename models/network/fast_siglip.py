"""SigLIP 2's image tower at half the cost, for a CPU: in int8, and with fewer tokens at the end."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..int8 import in_integers
from .siglip import HEADS, WIDTH, Siglip2, attend

MERGE_LAYER, MERGED_TOKENS = 6, 64  # Of 12 layers, counted from zero, and of 196 tokens.
ZERO_POINT = 128


class FastSiglip2(Siglip2):
    """It is only exported. Its integer weights are made again when the graph is loaded."""

    def __init__(self, exact: Siglip2) -> None:
        super().__init__()
        self.load_state_dict(exact.state_dict())
        for parent in [*self.encoder.modules()]:
            for name, layer in [*parent.named_children()]:
                if isinstance(layer, nn.Linear):
                    setattr(parent, name, Int8Linear(layer))

    def encode_patches(self, tokens: Tensor) -> Tensor:
        """Run the layers. Patches that were merged end with the same token."""
        blocks: list[Any] = [*self.encoder["layers"].children()]
        for number, block in enumerate(blocks):
            heads, mlp, inputs = block.self_attn, block.mlp, quantized(block.layer_norm1(tokens))
            keys = heads.k_proj(*inputs)
            contexts = attend(heads.q_proj(*inputs), keys, heads.v_proj(*inputs))
            tokens = tokens + heads.out_proj(*quantized(contexts))
            if number == MERGE_LAYER:
                groups = group_tokens(keys, MERGED_TOKENS)
                tokens = (groups / groups.sum(1, keepdim=True)).transpose(1, 2) @ tokens
            hidden = _Gelu.apply(mlp.fc1(*quantized(block.layer_norm2(tokens))))
            tokens = tokens + mlp.fc2(*quantized(hidden))
        return groups @ tokens


class Int8Linear(nn.Module):
    """A linear layer that multiplies integers."""

    def __init__(self, exact: nn.Linear) -> None:
        super().__init__()
        self.bias = exact.bias
        for name, array in zip(("levels", "steps"), in_integers(exact.weight.numpy())):
            self.register_buffer(name, torch.from_numpy(array))

    def forward(self, levels: Tensor, scales: Tensor) -> Tensor:
        """Take what `quantized` returns."""
        return _IntegerProduct.apply(levels, self.levels, self.steps) * scales + self.bias


def quantized(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """Return the tokens as bytes, and the scale of each.

    A few tokens are far larger than the rest, which one scale for all would round away.
    """
    scales = tokens.abs().amax(-1, keepdim=True).clamp(min=1e-6) / (ZERO_POINT - 1)
    return _Quantize.apply(tokens / scales), scales


def group_tokens(keys: Tensor, merged: int) -> Tensor:
    """Return (batch, tokens, tokens - merged) flags: the group that each token goes into.

    This is the bipartite matching of Bolya et al. (2023). The even tokens that are most like an
    odd one join it, and the others stay alone.
    """
    count = int(keys.size(1))
    keys = F.normalize(keys.reshape(-1, count, HEADS, WIDTH // HEADS).mean(2), dim=-1)
    likeness, partner = (keys[:, ::2] @ keys[:, 1::2].transpose(1, 2)).max(2)
    rank, odd = likeness.argsort(1, descending=True).argsort(1), torch.arange(count // 2)
    even = torch.where(rank < merged, partner, len(odd) + rank - merged)
    group = torch.stack([even, odd.expand_as(even)], dim=2).flatten(1)
    return (group[..., None] == torch.arange(count - merged)).float()


# Each of these is one of ONNX Runtime's own kernels in the export.
class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, values: Tensor) -> Tensor:
        return F.gelu(values, approximate="tanh")

    @staticmethod
    def symbolic(graph: Any, values: Any) -> Any:
        return graph.op("com.microsoft::FastGelu", values).setType(values.type())


class _Quantize(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, values: Tensor) -> Tensor:
        return (values.round() + ZERO_POINT).byte()

    @staticmethod
    def symbolic(graph: Any, values: Any) -> Any:
        return graph.op("QuantizeLinear", values, *_scale_and_zero_point(graph))


class _IntegerProduct(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, levels: Tensor, weights: Tensor, steps: Tensor) -> Tensor:
        return (levels.float() - ZERO_POINT) @ weights.float() * steps

    @staticmethod
    def symbolic(graph: Any, levels: Any, weights: Any, steps: Any) -> Any:
        scale, zero_point = _scale_and_zero_point(graph)
        inputs = levels, weights, scale, steps, zero_point
        product = graph.op("com.microsoft::MatMulIntegerToFloat", *inputs)
        return product.setType(steps.type().with_sizes([None] * 3))


def _scale_and_zero_point(graph: Any) -> list[Any]:
    values = torch.tensor(1.0), torch.tensor(ZERO_POINT, dtype=torch.uint8)
    return [graph.op("Constant", value_t=value) for value in values]
