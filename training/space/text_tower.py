"""SigLIP 2's embeddings of words and phrases. Only the making of the query table needs them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...models.hub import FROZEN_BACKBONES, SIGLIP2
from ..data.feature_cache import cached_rows
from ..optim.precision import mixed_precision

PROMPT = "an aerial photo of {}."
TOKENS = 64  # It reads its embedding at the last of so many, padding included.


def embed_texts(texts: Sequence[str], checkpoints: Path) -> Tensor:
    """Return (texts, 768) embeddings of the texts within `PROMPT`, cached among the checkpoints."""
    return cached_rows(checkpoints / "siglip2-text", texts, ["embedding"], _embed)[0].float()


@torch.no_grad()
def _embed(texts: Sequence[str]) -> list[Tensor]:
    tokenizer, tower = _load()
    prompts = [*map(PROMPT.format, texts)]
    ids = tokenizer(
        prompts, padding="max_length", max_length=TOKENS, truncation=True, return_tensors="pt"
    ).input_ids
    with mixed_precision(ids):
        return [torch.cat([tower(batch).pooler_output for batch in ids.split(16)])]


@cache
def _load() -> tuple[Any, Any]:
    from transformers import AutoTokenizer, SiglipTextModel

    name, revision = FROZEN_BACKBONES[SIGLIP2].repository, FROZEN_BACKBONES[SIGLIP2].revision
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)  # nosec B615
    return tokenizer, SiglipTextModel.from_pretrained(name, revision=revision).eval()  # nosec B615
