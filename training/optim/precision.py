"""Mixed precision on hardware where it is the faster choice."""

from __future__ import annotations

import torch
from torch import Tensor


def mixed_precision(data: Tensor, wanted: bool = True) -> torch.autocast:
    """Return a bfloat16 autocast for `data`'s device: on CUDA, or a CPU with AVX-512 BF16."""
    if data.is_cuda:
        return torch.autocast("cuda", torch.bfloat16, wanted)
    # Older PyTorch cannot tell.
    capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return torch.autocast("cpu", torch.bfloat16, wanted and capabilities.get("avx512_bf16", False))
