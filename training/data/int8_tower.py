"""SigLIP 2's image tower as a user's CPU runs it, for caching its features."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from ...models.network.fast_siglip import FastSiglip2
from ...models.network.onnx_export import trace
from ...models.network.siglip import INPUT_PX, Siglip2
from .feature_cache import BackboneFeatures


class Int8Tower:
    """Runs `FastSiglip2` in ONNX Runtime, with one image on each of PyTorch's threads."""

    def __init__(self, exact: Siglip2) -> None:
        import onnxruntime as ort  # Teaching imports this module, and may have PyTorch alone.

        with torch.random.fork_rng():  # Building a network draws numbers that a view may need.
            tower = FastSiglip2(exact).eval()
        graph = trace(tower, [torch.zeros(1, 3, INPUT_PX, INPUT_PX)], {"pixels": {}})
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = ort.InferenceSession(
            graph.SerializeToString(), options, ["CPUExecutionProvider"]
        )

    def __call__(self, pixels: Tensor) -> BackboneFeatures:
        """Return what `Siglip2.forward` does."""
        inputs = ({"pixels": image[None]} for image in pixels.contiguous().numpy())
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            outputs = [*pool.map(lambda feed: self._session.run(None, feed), inputs)]
        grid, pooled = (torch.cat([*map(torch.from_numpy, parts)]) for parts in zip(*outputs))
        return grid, pooled
