"""SigLIP 2's image tower in int8, which takes a CPU about half the time."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..int8 import ROTATION, in_integers
from .siglip import Siglip2, attend

ZERO_POINT = 128
_ROTATION = torch.from_numpy(ROTATION)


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
        """Run the layers. The three projections for attention share one quantized input."""
        blocks: list[Any] = [*self.encoder["layers"].children()]
        for block in blocks:
            heads, mlp, inputs = block.self_attn, block.mlp, quantized(block.layer_norm1(tokens))
            contexts = attend(heads.q_proj(*inputs), heads.k_proj(*inputs), heads.v_proj(*inputs))
            tokens = tokens + heads.out_proj(*quantized(contexts))
            hidden = _Gelu.apply(mlp.fc1(*quantized(block.layer_norm2(tokens))))
            tokens = tokens + mlp.fc2(*quantized(hidden))
        return tokens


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
    """Return the tokens turned by `ROTATION` and as bytes, and the scale of each.

    A few tokens are far larger than the rest, which one scale for all would round away.
    """
    tokens = (tokens.reshape(-1, len(ROTATION)) @ _ROTATION).view_as(tokens)
    scales = tokens.abs().amax(-1, keepdim=True).clamp(min=1e-6) / (ZERO_POINT - 1)
    return _Quantize.apply(tokens / scales), scales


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
