"""A folder that keeps a frozen backbone's features, image by image, across runs and recipes."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from tqdm import tqdm

from ..optim.tensor_files import save_tensors
from .examples import Example

SHARD = 256  # Images to a file.
BackboneFeatures = tuple[
    Tensor, Tensor
]  # (images, regions, channels) and (images, pooled channels)


def cached_features(
    folder: Path,
    examples: Sequence[Example],
    compute: Callable[[Sequence[Example]], BackboneFeatures],
) -> BackboneFeatures:
    """Return the examples' features in half precision. `compute` makes those not yet cached."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = {example.key: example for example in examples}
    rows: dict[str, tuple[Tensor, ...]] = {}
    for file in sorted(folder.glob("*.safetensors")):
        with safe_open(file, "pt") as shard:
            if wanted.keys() & (keys := json.loads(shard.metadata()["images"])):
                rows |= dict(zip(keys, zip(*map(shard.get_tensor, ("regions", "pooled")))))
    missing = [key for key in wanted if key not in rows]
    shards = [missing[start : start + SHARD] for start in range(0, len(missing), SHARD)]
    for keys in tqdm(shards, "features", mininterval=2, disable=not shards):
        listing = json.dumps(keys)
        digest = zlib.crc32(listing.encode())
        with torch.random.fork_rng():
            torch.manual_seed(zlib.crc32(folder.name.encode(), digest))
            regions, pooled = (part.half().cpu() for part in compute([wanted[key] for key in keys]))
        file = folder / f"{digest:08x}.safetensors"
        save_tensors({"regions": regions, "pooled": pooled}, file, {"images": listing})
        rows |= dict(zip(keys, zip(regions, pooled)))
    regions, pooled = map(torch.stack, zip(*(rows[example.key] for example in examples)))
    return regions, pooled
