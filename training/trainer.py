"""Runs a recipe's stages in order. A finished stage is loaded, not run again."""

from __future__ import annotations

import json
import zlib
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import torch

from ..core.errors import TrainingError
from ..models.dinov2 import Dinov2
from ..models.folder import ModelSpec
from ..models.network import Network
from .corpus import Corpus
from .decoder_stage import train_decoder
from .encoder_stages import train_encoder
from .heads_stage import SearchTowers, query_rows, train_heads, train_word_head
from .loop import Stage
from .recipe import Recipe
from .views import Views


@dataclass(frozen=True)
class Trained:
    """What the stages leave."""

    spec: ModelSpec
    network: Network
    query_rows: torch.Tensor  # One for each GloVe word.


def run_stages(recipe: Recipe, corpus: Corpus, work: Path) -> Trained:
    """Train a network, keeping checkpoints in `work` and going on from any that are there."""
    if recipe.default_style not in corpus.styles:
        raise TrainingError(
            f"The data has no style {recipe.default_style}. "
            f"Set default_style to one of {', '.join(corpus.styles)}."
        )
    if not (recipe.decoder.steps and recipe.heads.steps):
        raise TrainingError(
            "The recipe leaves the decoder or the heads untrained. Give both steps."
        )
    spec = ModelSpec(
        name=recipe.name,
        architecture=replace(recipe.architecture, word_dim=corpus.glove.vectors.shape[1]),
        decoding=recipe.decoding,
        vocabulary=corpus.vocabulary,
        styles=corpus.styles,
        default_style=recipe.default_style,
        scenes=corpus.scenes,
        resolution_m=recipe.resolution_m,
    )
    torch.manual_seed(recipe.seed)
    torch.set_float32_matmul_precision("high" if corpus.device == "cuda" else "highest")
    torch.backends.cudnn.benchmark = True
    network = Network(spec).to(corpus.device)
    towers = SearchTowers(network.heads, spec.architecture.word_dim).to(corpus.device)
    distil, finetune, decoder, heads = _stages(recipe, corpus, work)

    encoder = network.encoder
    views = cache(lambda: Views(encoder.eval(), corpus, recipe, work))
    if isinstance(encoder.backbone, Dinov2):
        encoder.backbone.load_pretrained()
        if not finetune.restore(encoder.head):
            train_word_head(encoder, corpus, views(), finetune)
    else:
        train_encoder(encoder, corpus, recipe, distil, finetune)
    if not decoder.restore(network.decoder):
        train_decoder(network.decoder, corpus, views(), recipe.decoder, decoder)
    if not heads.restore(towers):
        train_heads(towers, corpus, views(), heads)
    network.decoder.may_follow.copy_(corpus.word_pairs(recipe.min_pair_count))
    return Trained(spec, network.eval(), query_rows(towers, corpus))


def _stages(recipe: Recipe, corpus: Corpus, work: Path) -> list[Stage]:
    """Name each stage's files after all that decides its result.

    A changed recipe then reuses the stages that it shares, and never a stale one.
    """

    def stage(name: str, *inputs: object) -> Stage:
        schedule = getattr(recipe, name)
        digest = zlib.crc32(json.dumps([asdict(schedule), *inputs]).encode())
        return Stage(f"{name}-{digest:08x}", schedule, work, recipe.seed)

    work.mkdir(parents=True, exist_ok=True)
    start = asdict(recipe.architecture), recipe.imagenet, recipe.live_teacher, recipe.seed
    distil = stage("distil", *start, corpus.digest, corpus.bags.tolist())
    finetune = stage("finetune", distil.name)
    later = (finetune.name, recipe.views, corpus.vocabulary, recipe.decoding.max_words)
    return [
        distil,
        finetune,
        stage("decoder", *later),
        stage("heads", *later, corpus.scene.tolist()),
    ]
