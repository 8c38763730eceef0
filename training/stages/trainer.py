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
from ...core.search.query_table import QueryTable
from ...models.folder import ModelFolder, ModelSpec
from ...models.hub import FROZEN_BACKBONES
from ...models.network.decoder import NeuralDecoder
from ...models.network.heads import SceneHeads, TagHeads
from ...models.network.network import Network
from ..data.corpus import Corpus
from ..data.encoded_split import EncodedSplit
from ..data.examples import Example
from ..data.grammar import find_modifiers, find_plurals
from ..data.tags import TagTargets
from ..data.views import FrozenEncoder
from ..data.word_vectors import WordVectors
from ..optim.loop import Stage
from ..recipe import DecoderTraining, Recipe, Schedule
from .decoder import DecoderLearner, copy_decoder
from .encoder import Augment, train_encoder
from .query_table import build_query_table
from .risk import train_risk
from .scene_heads import SearchTowers, style_priors, train_scene_heads
from .selection import select_examples
from .tag_heads import train_tag_heads
from .teacher import Teacher
from .word_head import train_word_head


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
        self.corpus = corpus = Corpus(self.split("train"), glove, recipe, device)
        if recipe.default_style not in corpus.styles:
            raise TrainingError(
                f"The data has no style {recipe.default_style}. "
                f"Set default_style to one of {', '.join(corpus.styles)}."
            )
        modifiers = find_modifiers(corpus.plain_texts)
        self.spec = ModelSpec(
            name=recipe.name,
            architecture=replace(recipe.architecture, word_dim=glove.vectors.shape[1]),
            decoding=recipe.decoding,
            vocabulary=corpus.vocabulary,
            styles=corpus.styles,
            default_style=recipe.default_style,
            scenes=corpus.scenes,
            resolution_m=recipe.resolution_m,
            tags=[*corpus.tags.tags],
            modifiers=modifiers,
            plurals=find_plurals(corpus.plain_texts, modifiers),
            exemplars=len(corpus.examples) * (recipe.architecture.decoder == "retrieval"),
        )
        torch.manual_seed(recipe.seed)
        torch.set_float32_matmul_precision("high" if device == "cuda" else "highest")
        torch.backends.cudnn.benchmark = True
        self.network = Network(self.spec).to(device)
        self.query_table: QueryTable | None = None  # Only scene heads have a space of their own.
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
        if isinstance(heads := self.network.heads, TagHeads):
            self._train_tag_heads(heads)
        else:
            self._train_scene_heads(heads)
        if self.recipe.decoder_from:
            copy_decoder(ModelFolder.find(self.recipe.decoder_from), self.network, self.spec)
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

    @cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self.corpus, self._work, self.recipe)

    @cached_property
    def _tag_targets(self) -> TagTargets:
        """The labels, and the teacher's guesses if the recipe trains heads for it."""
        corpus, settings = self.corpus, self.recipe.teacher_heads
        labels = TagTargets.of(corpus.examples, corpus.tags, corpus.device)
        inputs = corpus.digest, labels.digest, self.recipe.teacher_images
        stage = self._stage("teacher_heads", settings, *inputs)
        if not settings.runs:
            return labels
        return self._teacher.complete(self.spec, labels, settings, stage)

    def _train_encoder(self) -> None:
        recipe, corpus, encoder = self.recipe, self.corpus, self.network.encoder
        tags = self._tag_targets if corpus.tags else None
        published = f"{recipe.architecture.backbone}-{encoder.input_px}"
        teacher = recipe.live_teacher, recipe.teacher_images
        start = [published, recipe.imagenet, teacher, recipe.seed, corpus.digest]
        if recipe.encoder_from:
            start.append(ModelFolder.find(recipe.encoder_from).spec.weights_hash)
        distil = self._stage("distil", recipe.distil, *start, corpus.bags.tolist())
        finetune = self._stage("finetune", recipe.finetune, encoder.region_side)
        if recipe.architecture.backbone in FROZEN_BACKBONES:
            encoder.backbone.load_pretrained()
            spreads = [f"spread{layer}" for layer in recipe.architecture.spread_layers]
            self._freeze(
                "+".join(map(str, [published, *recipe.architecture.early_layers, *spreads]))
            )
            if not finetune.restore(encoder.head):
                train_word_head(encoder, corpus, self.frozen.views(corpus.examples), finetune)
            return
        tune = self._tune_corpus if recipe.finetune.patience or recipe.distil.patience else None
        train_encoder(encoder, corpus, tags, tune, recipe, distil, finetune, self._paper_augment)
        trained = recipe.encoder_from or recipe.distil.runs or recipe.finetune.runs
        self._freeze(published if recipe.imagenet and not trained else finetune.name)

    def _freeze(self, name: str) -> None:
        """Cache the encoder's features from here on, under a name that stands for its weights."""
        recipe, encoder = self.recipe, self.network.encoder
        self.frozen = FrozenEncoder(
            encoder,
            self._work / name,
            recipe.harsh_share,
            recipe.smallest_crop,
            recipe.altered_share,
            recipe.int8,
        )

    def _train_tag_heads(self, heads: TagHeads) -> None:
        settings, views = self.recipe.heads, self.train.views
        if not (stage := self._stage("heads", settings)).restore(heads):
            targets, embeddings = self._tag_targets, self._teacher.embeddings
            train_tag_heads(heads, targets, embeddings, views, settings, stage)

    def _train_scene_heads(self, heads: SceneHeads) -> None:
        corpus, settings = self.corpus, self.recipe.heads
        towers = SearchTowers(heads, self.spec.architecture.word_dim).to(corpus.device)
        if not (stage := self._stage("heads", settings, corpus.scene.tolist())).restore(towers):
            train_scene_heads(towers, corpus, self.train.views, settings, stage)
        if self.spec.architecture.scene_hint:
            heads.priors.copy_(style_priors(corpus))
        self.query_table = build_query_table(towers, corpus)

    def _train_decoder(self, settings: DecoderTraining) -> None:
        if isinstance(decoder := self.network.decoder, NeuralDecoder):
            self._teacher_force(DecoderLearner(decoder), "decoder", settings)

    def _minimise_risk(self) -> None:
        """Run the risk stage. It uses the beam search, so `may_follow` must be set first."""
        recipe, decoder = self.recipe, self.network.decoder
        if (
            recipe.risk.runs
            and isinstance(decoder, NeuralDecoder)
            and not self.corpus.is_plain.all()
        ):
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
        inputs: list[object] = [self.spec.vocabulary, self.spec.decoding.max_words]
        if self.recipe.decoder_from:
            inputs.append(ModelFolder.find(self.recipe.decoder_from).spec.weights_hash)
        return self._stage(name, settings, *inputs)

    def _stage(self, name: str, schedule: Schedule, *inputs: object) -> Stage:
        """Add the next stage, named by a checksum of its settings, inputs and earlier stages."""
        if name not in ("teacher_heads", "distil", "finetune"):
            recipe = self.recipe
            views = recipe.views, recipe.altered_share, recipe.harsh_share, recipe.smallest_crop
            inputs = (*inputs, asdict(self.spec.architecture), views)
        before = [stage.name for stage in self.stages]
        digest = zlib.crc32(json.dumps([asdict(schedule), before, inputs]).encode())
        self.stages.append(Stage(f"{name}-{digest:08x}", schedule, self._work, self.recipe.seed))
        return self.stages[-1]
