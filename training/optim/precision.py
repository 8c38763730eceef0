"""Mixed precision on hardware where it is the faster choice."""

from __future__ import annotations

import torch
from torch import Tensor


def mixed_precision(data: Tensor, wanted: bool = True) -> torch.autocast:
    """Return a bfloat16 autocast for `data`'s device, if that has instructions for it."""
    if data.is_cuda:
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)  # From Ampere on.
        return torch.autocast("cuda", torch.bfloat16, wanted and is_native)
    # Older PyTorch cannot tell.
    capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return torch.autocast("cpu", torch.bfloat16, wanted and capabilities.get("avx512_bf16", False))
