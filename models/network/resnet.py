"""ResNet-18 (He et al. 2016) without its classifier. Its modules are named as in the hub's file."""

from __future__ import annotations

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ..hub import resnet18_weights


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, grid: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(grid)).relu()))
        return (residual + self.downsample(grid)).relu()


class ResNet18(nn.Module):
    """An ImageNet encoder that a CPU can fine-tune."""

    grid_channels = pooled_channels = 512

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.act1, self.maxpool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        for number, width in enumerate([64, 128, 256, 512], 1):
            layer = nn.Sequential(_Block(max(64, width // 2), width), _Block(width, width))
            self.add_module(f"layer{number}", layer)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def load_pretrained(self) -> None:
        """Load the published ImageNet weights."""
        weights = load_file(resnet18_weights())
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (batch, channels, side, side) grid and its mean."""
        for module in self.children():
            pixels = module(pixels)
        return pixels, pixels.mean((2, 3))
