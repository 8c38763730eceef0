"""Runs a recipe's stages in order. A finished stage is loaded, not run again."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

import torch

from ...core.errors import TrainingError
from ...models.folder import ModelFolder, ModelSpec
from ...models.network.decoder import NeuralDecoder
from ...models.network.dinov2 import Dinov2
from ...models.network.network import Network
from ..data.corpus import Corpus
from ..data.encoded_split import EncodedSplit
from ..data.examples import Example
from ..data.scenes import without_scene
from ..data.views import FrozenEncoder
from ..data.word_vectors import WordVectors
from ..drawn import drawn_tiles
from ..optim.loop import Stage
from ..recipe import DecoderTraining, Recipe, Schedule
from .decoder import DecoderLearner
from .encoder import Augment, train_encoder
from .heads import SearchTowers, style_priors, train_heads, train_word_head
from .risk import train_risk
from .selection import select_examples


class Trainer:
    """A recipe's network, the data that it learns from, and the folder of its checkpoints.

    Each stage's files are named after all that decides its result. A changed recipe then reuses
    the stages that it shares, and never a stale one.

    A recipe that `uses_paper_methods` needs the subclass in `paper/trainer.py`.
    """

    _paper_augment: Augment | None = None

    def __init__(
        self,
        recipe: Recipe,
        examples: Sequence[Example],
        glove: WordVectors,
        work: Path,
        device: str,
    ) -> None:
        if recipe.uses_paper_methods and type(self) is Trainer:
            raise ValueError(f"The recipe {recipe.name} needs PaperTrainer.")
        self.recipe, self._work, self.examples = recipe, work, select_examples(recipe, examples)
        drawn = drawn_tiles(self.examples, recipe.drawn, work)
        self.examples += without_scene(drawn, recipe.leave_out) if recipe.leave_out else drawn
        self.corpus = corpus = Corpus(self.split("train"), glove, recipe, device)
        if recipe.default_style not in corpus.styles:
            raise TrainingError(
                f"The data has no style {recipe.default_style}. "
                f"Set default_style to one of {', '.join(corpus.styles)}."
            )
        self.spec = ModelSpec(
            name=recipe.name,
            architecture=replace(recipe.architecture, word_dim=glove.vectors.shape[1]),
            decoding=recipe.decoding,
            vocabulary=corpus.vocabulary,
            styles=corpus.styles,
            default_style=recipe.default_style,
            scenes=corpus.scenes,
            resolution_m=recipe.resolution_m,
            exemplars=len(corpus.examples) * (recipe.architecture.decoder == "retrieval"),
        )
        torch.manual_seed(recipe.seed)
        torch.set_float32_matmul_precision("high" if device == "cuda" else "highest")
        torch.backends.cudnn.benchmark = True
        self.network = Network(self.spec).to(device)
        self.towers = SearchTowers(self.network.heads, glove.vectors.shape[1]).to(device)
        self.stages: list[Stage] = []  # Those that led to the present weights.

    def split(self, name: str) -> list[Example]:
        """Return the examples of one split, which must have some."""
        if chosen := [example for example in self.examples if example.split == name]:
            return chosen
        raise TrainingError(f'The recipe needs images in the split "{name}". Mark some as that.')

    def run(self) -> None:
        """Train the network, resuming from any checkpoints."""
        self._work.mkdir(parents=True, exist_ok=True)
        self._train_encoder()
        heads = self._stage("heads", self.recipe.heads, self.corpus.scene.tolist())
        if not heads.restore(self.towers):
            train_heads(self.towers, self.corpus, self.train.views, self.recipe.heads, heads)
        if self.spec.architecture.scene_hint:
            self.network.heads.priors.copy_(style_priors(self.corpus))
        self.network.decoder.word_vectors.copy_(self.corpus.word_vectors())
        self.network.decoder.scale_pooled.fit(self.train.views.subsample().pooled)
        self._train_decoder(self.recipe.decoder)
        if self.recipe.min_pair_count:
            self.network.decoder.may_follow.copy_(
                self.corpus.allowed_word_pairs(self.recipe.min_pair_count)
            )
        self._minimise_risk()
        self.network.eval()

    @cached_property
    def train(self) -> EncodedSplit:
        """The training split's features."""
        return EncodedSplit(self.corpus, self.frozen.views(self.corpus.examples, self.recipe.views))

    @cached_property
    def _tune_corpus(self) -> Corpus:
        corpus = self.corpus
        return Corpus(self.split("tune"), corpus.glove, self.recipe, corpus.device, like=corpus)

    def _train_encoder(self) -> None:
        recipe, corpus, encoder = self.recipe, self.corpus, self.network.encoder
        published = f"{recipe.architecture.backbone}-{encoder.input_px}"
        start = [published, recipe.imagenet, recipe.live_teacher, recipe.seed, corpus.digest]
        if recipe.encoder_from:
            start.append(ModelFolder.find(recipe.encoder_from).spec.weights_hash)
        distil = self._stage("distil", recipe.distil, *start, corpus.bags.tolist())
        finetune = self._stage("finetune", recipe.finetune, encoder.region_side)
        if isinstance(encoder.backbone, Dinov2):
            encoder.backbone.load_pretrained()
            spreads = [f"spread{layer}" for layer in recipe.architecture.spread_layers]
            name = "+".join(map(str, [published, *recipe.architecture.early_layers, *spreads]))
            self.frozen = FrozenEncoder(encoder, self._work / name, recipe.harsh_share)
            if not finetune.restore(encoder.head):
                train_word_head(encoder, corpus, self.frozen.views(corpus.examples), finetune)
            return
        tune = self._tune_corpus if recipe.finetune.patience or recipe.distil.patience else None
        train_encoder(encoder, corpus, tune, recipe, distil, finetune, self._paper_augment)
        untouched = recipe.imagenet and not (
            recipe.encoder_from or recipe.distil.runs or recipe.finetune.runs
        )
        self.frozen = FrozenEncoder(
            encoder, self._work / (published if untouched else finetune.name), recipe.harsh_share
        )

    def _train_decoder(self, settings: DecoderTraining) -> None:
        if isinstance(decoder := self.network.decoder, NeuralDecoder):
            self._teacher_force(DecoderLearner(decoder), "decoder", settings)

    def _minimise_risk(self) -> None:
        """Run the risk stage. It uses the beam search, so `may_follow` must be set first."""
        recipe, decoder = self.recipe, self.network.decoder
        if recipe.risk.runs and isinstance(decoder, NeuralDecoder):
            stage = self._stage("risk", recipe.risk, asdict(recipe.decoding), recipe.min_pair_count)
            if not stage.restore(decoder):
                train_risk(self.network, decoder, self.train, recipe.decoder, stage)

    def _teacher_force(self, learner: DecoderLearner, name: str, settings: DecoderTraining) -> None:
        stage = self._decoder_stage(name, settings)
        if not stage.restore(learner.to(self.corpus.device)):
            tune = None
            if settings.patience:
                tune = EncodedSplit(
                    self._tune_corpus, self.frozen.views(self._tune_corpus.examples)
                )
            learner.fit(self.network.heads, self.train, tune, settings, stage)

    def _decoder_stage(self, name: str, settings: DecoderTraining) -> Stage:
        return self._stage(name, settings, self.spec.vocabulary, self.spec.decoding.max_words)

    def _stage(self, name: str, schedule: Schedule, *inputs: object) -> Stage:
        """Add the next stage, named by a checksum of its settings, inputs and earlier stages."""
        if name not in ("distil", "finetune"):
            views = self.recipe.views, self.recipe.harsh_share
            inputs = (*inputs, asdict(self.spec.architecture), views)
        before = [stage.name for stage in self.stages]
        digest = zlib.crc32(json.dumps([asdict(schedule), before, inputs]).encode())
        self.stages.append(Stage(f"{name}-{digest:08x}", schedule, self._work, self.recipe.seed))
        return self.stages[-1]
