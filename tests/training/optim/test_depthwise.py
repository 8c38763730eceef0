"""The quick gradients are PyTorch's own, but for rounding."""

from contextlib import nullcontext

import pytest
import torch
from tilescribe.models.network.efficientnet import EfficientNetTrunk
from tilescribe.training.optim.depthwise import FastDepthwiseGradients
from torch.nn import functional as F


@pytest.mark.parametrize("kernel_side", [3, 5])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("shape", [(9, 9), (10, 7), (5, 5)])
def test_a_depthwise_convolution_keeps_its_gradients(kernel_side, stride, shape):
    torch.manual_seed(0)
    maps = torch.randn(2, 4, *shape, dtype=torch.double, requires_grad=True)
    kernel = torch.randn(4, 1, kernel_side, kernel_side, dtype=torch.double, requires_grad=True)
    arguments = maps, kernel, None, (stride, stride), (0, 0), (1, 1), 4
    with FastDepthwiseGradients():
        quick = F.conv2d(*arguments)
    assert "Depthwise" in quick.grad_fn.name()
    plain, above = F.conv2d(*arguments), torch.randn_like(quick)
    torch.testing.assert_close(
        *(torch.autograd.grad(output, (maps, kernel), above) for output in (quick, plain))
    )


@pytest.mark.slow
def test_a_whole_efficientnet_keeps_its_gradients():
    torch.manual_seed(0)
    trunk = EfficientNetTrunk("efficientnet-b0", 64).double()
    pixels, found = torch.randn(3, 3, 64, 64, dtype=torch.double), []
    for context in (FastDepthwiseGradients(), nullcontext()):
        torch.manual_seed(1)
        with context:
            loss = trunk(pixels)[1].square().mean()
        found.append(torch.autograd.grad(loss, list(trunk.parameters())))
    torch.testing.assert_close(*found)
