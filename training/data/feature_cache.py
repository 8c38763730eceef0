"""A folder that keeps a frozen network's outputs, item by item, across runs and recipes."""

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

SHARD = 256  # Items to a file.
BackboneFeatures = tuple[Tensor, Tensor]  # (images, regions, channels) and (images, channels)


def cached_features(
    folder: Path,
    examples: Sequence[Example],
    compute: Callable[[Sequence[Example]], BackboneFeatures],
) -> BackboneFeatures:
    """Return the examples' features in half precision. `compute` makes those not yet cached."""
    by_key = {example.key: example for example in examples}
    regions, pooled = cached_rows(
        folder,
        [example.key for example in examples],
        ["regions", "pooled"],
        lambda keys: compute([by_key[key] for key in keys]),
    )
    return regions, pooled


def cached_rows(
    folder: Path,
    keys: Sequence[str],
    names: Sequence[str],
    compute: Callable[[Sequence[str]], Sequence[Tensor]],
) -> list[Tensor]:
    """Return a tensor for each of `names`, with a row for each key."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = dict.fromkeys(keys)
    rows: dict[str, tuple[Tensor, ...]] = {}
    for file in sorted(folder.glob("*.safetensors")):
        with safe_open(file, "pt") as shard:
            if wanted.keys() & (held := json.loads(shard.metadata()["images"])):
                rows |= dict(zip(held, zip(*map(shard.get_tensor, names))))
    missing = [key for key in wanted if key not in rows]
    shards = [missing[start : start + SHARD] for start in range(0, len(missing), SHARD)]
    for held in tqdm(shards, "features", mininterval=2, disable=not shards):
        listing = json.dumps(held)
        digest = zlib.crc32(listing.encode())
        with torch.random.fork_rng():
            torch.manual_seed(zlib.crc32(folder.name.encode(), digest))
            parts = [part.half().cpu() for part in compute(held)]
        file = folder / f"{digest:08x}.safetensors"
        save_tensors(dict(zip(names, parts)), file, {"images": listing})
        rows |= dict(zip(held, zip(*parts)))
    return [*map(torch.stack, zip(*(rows[key] for key in keys)))]
