"""Fine-tunes a finished model on a few captioned images, with none of its old training data."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from safetensors.numpy import save
from torch import Tensor
from torch.nn import functional as F

from ...core.errors import TrainingError
from ...core.files import is_same_file
from ...core.layer.reviews import BACKGROUND_TILES
from ...core.search.query_table import QueryTable
from ...core.text import STOP_WORDS, singular
from ...models.folder import (
    FAMILIARITY_FILE,
    MEMORY_FILE,
    QUERY_FILE,
    ModelFolder,
    ModelSpec,
    Scene,
)
from ...models.inference.confidence import likeliest_themes, named_scenes
from ...models.inference.runtime_torch import load_network
from ...models.inference.weights import load_weights
from ...models.network.decoder import NeuralDecoder
from ...models.network.network import Network
from ..data.caption_files import UNREVIEWED
from ..data.examples import Example
from ..data.sentences import sentence_table, word_pairs
from ..data.views import FrozenEncoder, Views
from ..data.word_vectors import WordVectors
from ..optim.loop import Stage, adamw
from ..optim.padding import PAD
from ..publish import write_model
from ..recipe import Recipe
from .base_model import Base
from .familiarity import refit_probes
from .lookalikes import FEWEST_OTHERS
from .losses import Pupil
from .new_words import Lesson, grown
from .replay import Memory
from .tiles import Background, Material

FEW_IMAGES = 100  # Beyond so many, steps grow and views shrink with the square root of the count.
REMEMBERED = 200  # The most images that one lesson adds to the memory.


def teach(
    recipe: Recipe,
    examples: Sequence[Example],
    output: Path,
    *,
    glove: WordVectors | None = None,
    checkpoints: Path | None = None,
    device: str = "cpu",
    progress: Callable[[float], None] = lambda _: None,
) -> ModelFolder:
    """Teach the model `recipe.base` the examples that are not held out as `val` or `test`."""
    model = ModelFolder.find(recipe.base)
    near = [example for example in examples if example.split == UNREVIEWED]
    near = [near[i] for i in np.random.default_rng(0).permutation(len(near))[:BACKGROUND_TILES]]
    examples = [example for example in examples if example.split in ("train", "tune")]
    _check(model, examples, output)
    lesson, growth = Lesson.of(examples), max(1, len(examples) / FEW_IMAGES) ** 0.5
    torch.manual_seed(recipe.seed)
    memory = Memory.load(model.file(MEMORY_FILE))
    base = Base(load_network(model, load_weights(model)).to(device), model.spec, memory)
    with TemporaryDirectory() as scratch:
        work = checkpoints or Path(scratch)
        frozen = FrozenEncoder(base.network.encoder, work / model.spec.weights_hash)
        views = frozen.views(examples, max(2, round(recipe.views / growth)))
        spec, scenes = _plan(lesson, model.spec, base, views)
        spec = replace(spec, name=output.resolve().name)
        network = grown(base.network, spec, glove).to(device)
        table = QueryTable.load(model.file(QUERY_FILE))
        words = _search_words(spec, model.spec, lesson, table)
        new = Material(
            views,
            torch.tensor(lesson.images, device=device),
            sentence_table(lesson.captions, _ids(spec)).to(device),
            scenes,
            torch.tensor(_mentions(words, lesson), dtype=torch.bool, device=device),
        )
        enough = len(near) >= FEWEST_OTHERS
        background = Background(frozen.views(near), base, new) if enough else None
        pupil = Pupil(network, _neural(network), len(words)).to(device)
        schedule = replace(recipe.lesson, steps=round(recipe.lesson.steps * growth))
        images = [it.key for it in (*examples, *near)]
        inputs = recipe, model.spec.weights_hash, lesson, images, bool(glove)
        stage = Stage(
            f"lesson-{zlib.crc32(repr(inputs).encode()):08x}", schedule, work, recipe.seed
        )

        def losses(share: float) -> dict[str, Tensor]:
            progress(share)
            return pupil.losses(base, new, background, schedule.batch)

        if not stage.restore(pupil):
            learning = [it for it in pupil.parameters() if it.requires_grad]
            stage.fit(pupil, [adamw(learning, schedule)], losses, len(examples))
    network.decoder.may_follow |= word_pairs(new.sentences, len(spec.vocabulary)) > 0
    output.mkdir(parents=True, exist_ok=True)
    shown = views.draw(torch.randperm(len(examples), device=device)[:REMEMBERED])
    memory.plus(shown).save(output / MEMORY_FILE)
    probes = refit_probes(model, base, new, examples)
    table = table.with_rows(words, F.normalize(pupil.rows.detach()).cpu().numpy())
    taught = write_model(spec, network, table, output)
    if probes:
        (output / FAMILIARITY_FILE).write_bytes(save(probes))
    return taught


def _check(model: ModelFolder, examples: Sequence[Example], output: Path) -> None:
    if not examples:
        raise TrainingError('No image is in the split "train". Mark some as that.')
    if not (model.path / MEMORY_FILE).exists():
        raise TrainingError(
            f"The model {model.spec.name} has no {MEMORY_FILE}, so it would forget what it knows. "
            "Start from a bundled model."
        )
    if output.exists() and is_same_file(output, model.path):
        raise TrainingError(f"{output} is the model to start from. Choose another output.")


def _neural(network: Network) -> NeuralDecoder:
    if not isinstance(network.decoder, NeuralDecoder):
        raise TrainingError(
            "This kind of decoder cannot be fine-tuned. Start from a bundled model."
        )
    return network.decoder


def _ids(spec: ModelSpec) -> dict[str, int]:
    return {word: number for number, word in enumerate(spec.vocabulary)}


@torch.no_grad()
def _plan(lesson: Lesson, spec: ModelSpec, base: Base, views: Views) -> tuple[ModelSpec, Tensor]:
    """The widened settings, and the kind of scene that each caption names."""
    counts = Counter(word for words in base.answers.captions for word in words)
    chances = base.network.heads(views.take(slice(None)).pooled)[0].softmax(1)
    chances = chances.cpu().numpy()[lesson.images]
    scenes = []
    for words in lesson.new_kinds(spec, [word for word, count in counts.items() if count > 2]):
        shown = chances[[any(word in said for word in words) for said in lesson.captions]]
        theme = likeliest_themes(shown.mean(0, keepdims=True), spec.scenes)[0]
        scenes.append(Scene(words[0], theme, words))
    widened = lesson.widen(spec, scenes)
    # Of the kinds that a caption names, a new one comes first, and then the likeliest.
    named = named_scenes(lesson.captions, widened.scenes)
    best = (named * (1 + np.pad(chances, [(0, 0), (0, len(scenes))], constant_values=2))).argmax(1)
    return widened, torch.tensor(np.where(named.any(1), best, PAD), device=base.device)


def _search_words(spec: ModelSpec, base: ModelSpec, lesson: Lesson, table: QueryTable) -> list[str]:
    """The words whose meaning in search is learnt: new kinds' names, and any it has none for."""
    said = {word for words in lesson.captions for word in words} - STOP_WORDS
    names = {word for scene in spec.scenes[len(base.scenes) :] for word in scene.words}
    return sorted(names | {word for word in said if table.vector(word) is None})


def _mentions(words: Sequence[str], lesson: Lesson) -> list[list[bool]]:
    stems = [set(map(singular, said)) for said in lesson.captions]
    return [[singular(word) in said for word in words] for said in stems]
