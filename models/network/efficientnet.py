"""EfficientNet (Tan and Le 2019) without its classifier, and its ImageNet weights."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from efficientnet_pytorch import EfficientNet
from efficientnet_pytorch.utils import Conv2dStaticSamePadding
from safetensors.torch import load_file
from torch import Tensor, nn

from ...core.errors import ModelError, first_line
from ..hub import B0, b0_weights

EPSILON, TIMM_EPSILON = 1e-3, 1e-5  # What a batch norm adds to the variance.
# Our name for each of timm's modules. The first block has no expansion, so its names shift.
_ENDS = {"conv_stem": "_conv_stem", "bn1": "_bn0", "conv_head": "_conv_head", "bn2": "_bn1"}
_BLOCK = {
    "conv_pw": "_expand_conv",
    "bn1": "_bn0",
    "conv_dw": "_depthwise_conv",
    "bn2": "_bn1",
    "se.conv_reduce": "_se_reduce",
    "se.conv_expand": "_se_expand",
    "conv_pwl": "_project_conv",
    "bn3": "_bn2",
}
_FIRST_BLOCK = _BLOCK | {"bn1": "_bn1", "conv_pw": "_project_conv", "bn2": "_bn2"}


class EfficientNetTrunk(nn.Module):
    """EfficientNet without its classifier."""

    def __init__(self, name: str, input_px: int) -> None:
        super().__init__()
        self._name = name
        self.net = EfficientNet.from_name(
            name, image_size=input_px, batch_norm_momentum=0.9, drop_connect_rate=0.1
        )
        self.grid_channels = self.pooled_channels = self.net._fc.in_features
        del self.net._fc
        self.net.to(memory_format=torch.channels_last)
        # The same arithmetic with fewer passes over memory: one fused activation, and even
        # padding done inside the convolution. That would slow the training of 5x5 kernels on
        # small maps tenfold on a CPU.
        for module in list(self.net.modules()):
            if hasattr(module, "_swish"):
                module._swish = nn.SiLU()
            if isinstance(module, Conv2dStaticSamePadding):
                sides = set(getattr(module.static_padding, "padding", ()))
                if len(sides) == 1 and module.kernel_size != (5, 5):
                    module.padding, module.static_padding = (sides.pop(),) * 2, nn.Identity()

    def load_pretrained(self) -> None:
        """Load published ImageNet weights: timm's for B0, and the authors' for the others."""
        if self._name == B0:
            self.net.load_state_dict(from_timm(load_file(b0_weights())))
            return
        try:
            weights = EfficientNet.from_pretrained(self._name).state_dict()
        except OSError as error:
            raise ModelError(
                f"The ImageNet weights of {self._name} cannot be downloaded ({first_line(error)}). "
                "Check the network, or use a recipe that distils instead."
            ) from error
        self.net.load_state_dict({name: weights[name] for name in self.net.state_dict()})

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (batch, channels, side, side) grid and its mean."""
        grid = self.net.extract_features(pixels)
        return grid, grid.mean((2, 3))


def from_timm(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Convert timm's weights, so that an image rotated by 180° gives timm's features.

    At a stride of 2, timm pads more before the pixels and this network pads more after them.
    Rotating every kernel makes up for that, and imagery from above has no right way up.
    """
    names = dict(_ENDS)
    blocks = sorted({name.removesuffix(".bn1.bias") for name in weights if ".bn1.bias" in name})
    for number, block in enumerate(blocks):
        parts = _BLOCK if number else _FIRST_BLOCK
        names |= {
            f"{block}.{timm_name}": f"_blocks.{number}.{our_name}"
            for timm_name, our_name in parts.items()
        }
    converted = {}
    for name, value in weights.items():
        module, _, kind = name.rpartition(".")
        if value.ndim == 4:
            value = value.flip(2, 3)
        elif kind == "weight" and (variance := weights.get(f"{module}.running_var")) is not None:
            value = value * ((variance + EPSILON) / (variance + TIMM_EPSILON)).sqrt()
        if module != "classifier":
            converted[f"{names[module]}.{kind}"] = value
    return converted
