"""Faster gradients for EfficientNet's depthwise convolutions on a CPU.

PyTorch has fast depthwise kernels for the weight's gradient up to 3x3, and for the input's at
stride 1. Its fallback for the rest takes most of a training step, so those cases are restated as
the fast ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight
from torch.overrides import TorchFunctionMode

FAST_SIDE = 3


class FastDepthwiseGradients(TorchFunctionMode):
    """A context in which a forward pass gives the same values and a faster backward pass."""

    def __torch_function__(
        self, func: Callable[..., Any], _types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is F.conv2d and _is_slow(*args):
            maps, kernel, _, (stride, *_), *_ = args
            return _Depthwise.apply(maps, kernel.to(maps.dtype), stride)
        if func is F.adaptive_avg_pool2d and args[0].is_cpu and args[1] == 1:
            # Squeeze and excitation. This way, the gradient stays in channels-last order.
            return args[0].permute(0, 2, 3, 1).mean((1, 2))[..., None, None]
        return func(*args, **(kwargs or {}))


def _is_slow(maps: Tensor, kernel: Tensor, *settings: Any) -> bool:
    """Tell whether a `conv2d` call is one of EfficientNet's unpadded depthwise ones on a CPU."""
    if not maps.is_cpu or kernel.shape[2:] not in ((3, 3), (5, 5)) or len(settings) != 5:
        return False
    bias, _stride, *others = settings
    return bias is None and others == [(0, 0), (1, 1), maps.size(1)]


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernel: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(maps, kernel)
        ctx.stride = stride
        return F.conv2d(maps, kernel, stride=stride, groups=len(kernel))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        maps, kernel = ctx.saved_tensors
        inputs = maps, kernel, _channels_last(gradient), ctx.stride
        return _maps_gradient(*inputs), _kernel_gradient(*inputs), None


def _maps_gradient(maps: Tensor, kernel: Tensor, gradient: Tensor, stride: int) -> Tensor:
    """Compute the input's gradient at stride 1, with zeros for the outputs that a stride skips."""
    if stride > 1:
        whole = maps[:, :, kernel.size(2) - 1 :, kernel.size(3) - 1 :]
        spread = torch.zeros_like(whole, memory_format=torch.channels_last)
        spread[:, :, ::stride, ::stride] = gradient
        gradient = spread
    # `nn.grad.conv2d_input` would lose the channels-last order.
    plain = [1, 1], [0, 0], [1, 1], False, [0, 0], len(kernel), [True, False, False]
    return torch.ops.aten.convolution_backward(gradient, maps, kernel, None, *plain)[0]


def _kernel_gradient(maps: Tensor, kernel: Tensor, gradient: Tensor, stride: int) -> Tensor:
    """Compute the kernel's gradient in 3x3 patches, four of which cover a 5x5 kernel."""
    result, patch = torch.empty_like(kernel), (len(kernel), 1, FAST_SIDE, FAST_SIDE)
    height, width = ((side - 1) * stride + FAST_SIDE for side in gradient.shape[2:])
    for top, left in product({0, kernel.size(2) - FAST_SIDE}, repeat=2):
        shifted = _channels_last(maps[:, :, top : top + height, left : left + width])
        part = conv2d_weight(shifted, patch, gradient, stride, groups=len(kernel))
        result[:, :, top : top + FAST_SIDE, left : left + FAST_SIDE] = part
    return result


def _channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)
