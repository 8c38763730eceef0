"""Mixed precision for the encoders, on hardware where it is the faster choice."""

from __future__ import annotations

import torch
from torch import Tensor


def mixed_precision(pixels: Tensor) -> torch.autocast:
    """Work in bfloat16 on CUDA, and on a CPU that has instructions for it."""
    if pixels.is_cuda:
        return torch.autocast("cuda", torch.bfloat16)
    # Older PyTorch cannot tell.
    capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return torch.autocast("cpu", torch.bfloat16, capabilities.get("avx512_bf16", False))
