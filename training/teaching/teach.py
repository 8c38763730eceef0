"""Teaches a finished model a few captioned images, with none of its old training data."""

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
from .base_model import BaseModel
from .familiarity import refit_probes
from .lookalikes import MIN_UNREVIEWED
from .losses import TrainableParts
from .new_words import NewCaptions, grow_network
from .replay import ReplayMemory
from .tiles import CaptionedTiles, UnreviewedTiles

FEW_IMAGES = 100  # Beyond so many, steps grow and views shrink with the square root of the count.
MAX_REMEMBERED = 200  # The most images that one run adds to the replay memory.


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
    unreviewed = _sample_unreviewed(examples)
    examples = [example for example in examples if example.split in ("train", "tune")]
    _check(model, examples, output)
    captions = NewCaptions.of(examples)
    growth = max(1, len(examples) / FEW_IMAGES) ** 0.5
    torch.manual_seed(recipe.seed)
    memory = ReplayMemory.load(model.file(MEMORY_FILE))
    base = BaseModel(load_network(model, load_weights(model)).to(device), model.spec, memory)
    with TemporaryDirectory() as scratch:
        work = checkpoints or Path(scratch)
        frozen = FrozenEncoder(base.network.encoder, work / model.spec.weights_hash)
        views = frozen.views(examples, max(2, round(recipe.views / growth)))
        spec, scenes = _widen_spec(captions, model.spec, base, views)
        spec = replace(spec, name=output.resolve().name)
        network = grow_network(base.network, spec, glove).to(device)
        table = QueryTable.load(model.file(QUERY_FILE))
        words = _search_words(spec, model.spec, captions, table)
        new = CaptionedTiles(
            views=views,
            images=torch.tensor(captions.images, device=device),
            sentences=sentence_table(captions.captions, _ids(spec)).to(device),
            scenes=scenes,
            mentions=torch.tensor(_mentions(words, captions), dtype=torch.bool, device=device),
        )
        enough = len(unreviewed) >= MIN_UNREVIEWED
        negatives = UnreviewedTiles(frozen.views(unreviewed), base, new) if enough else None
        trainable = TrainableParts(network, _neural(network), len(words)).to(device)
        schedule = replace(recipe.lesson, steps=round(recipe.lesson.steps * growth))
        images = [example.key for example in (*examples, *unreviewed)]
        inputs = recipe, model.spec.weights_hash, captions, images, bool(glove)
        stage = Stage(
            f"lesson-{zlib.crc32(repr(inputs).encode()):08x}", schedule, work, recipe.seed
        )

        def losses(share: float) -> dict[str, Tensor]:
            progress(share)
            return trainable.losses(base, new, negatives, schedule.batch)

        if not stage.restore(trainable):
            parameters = [weight for weight in trainable.parameters() if weight.requires_grad]
            stage.fit(trainable, [adamw(parameters, schedule)], losses, len(examples))
    network.decoder.may_follow |= word_pairs(new.sentences, len(spec.vocabulary)) > 0
    output.mkdir(parents=True, exist_ok=True)
    shown = views.draw(torch.randperm(len(examples), device=device)[:MAX_REMEMBERED])
    memory.plus(shown).save(output / MEMORY_FILE)
    probes = refit_probes(model, base, new, examples)
    table = table.with_rows(words, F.normalize(trainable.rows.detach()).cpu().numpy())
    taught = write_model(spec, network, table, output)
    if probes:
        (output / FAMILIARITY_FILE).write_bytes(save(probes))
    return taught


def _sample_unreviewed(examples: Sequence[Example]) -> list[Example]:
    unreviewed = [example for example in examples if example.split == UNREVIEWED]
    order = np.random.default_rng(0).permutation(len(unreviewed))
    return [unreviewed[row] for row in order[:BACKGROUND_TILES]]


def _check(model: ModelFolder, examples: Sequence[Example], output: Path) -> None:
    if not examples:
        raise TrainingError('No image is in the split "train". Mark some as that.')
    if all(example.is_guess for example in examples):
        raise TrainingError(
            "No tile is reviewed. Correct or accept some in the Search tab, and export again. "
            'For captions that you edited in the list, set "review" to "corrected".'
        )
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
def _widen_spec(
    new: NewCaptions, spec: ModelSpec, base: BaseModel, views: Views
) -> tuple[ModelSpec, Tensor]:
    """Return the spec with new words and scenes, and each caption's kind of scene or PAD."""
    counts = Counter(word for words in base.predictions.captions for word in words)
    probabilities = base.network.heads(views.take(slice(None)).pooled).logits.softmax(1)
    probabilities = probabilities.cpu().numpy()[new.images]
    scenes = []
    for words in new.new_kinds(spec, [word for word, count in counts.items() if count > 2]):
        mentions = [any(word in caption for word in words) for caption in new.captions]
        theme = likeliest_themes(probabilities[mentions].mean(0, keepdims=True), spec.scenes)[0]
        scenes.append(Scene(words[0], theme, words))
    widened = new.widen(spec, scenes)
    # Of the kinds that a caption names, a new one comes first, and then the likeliest.
    named = named_scenes(new.captions, widened.scenes)
    priority = 1 + np.pad(probabilities, [(0, 0), (0, len(scenes))], constant_values=2)
    best = (named * priority).argmax(1)
    return widened, torch.tensor(np.where(named.any(1), best, PAD), device=base.device)


def _search_words(
    spec: ModelSpec, base: ModelSpec, new: NewCaptions, table: QueryTable
) -> list[str]:
    """List the words that get a learnt query row: new kinds' names, and words with no row."""
    caption_words = {word for words in new.captions for word in words} - STOP_WORDS
    names = {word for scene in spec.scenes[len(base.scenes) :] for word in scene.words}
    return sorted(names | {word for word in caption_words if table.vector(word) is None})


def _mentions(words: Sequence[str], new: NewCaptions) -> list[list[bool]]:
    """Flag, for each caption, the search words that it uses."""
    stems = [set(map(singular, caption)) for caption in new.captions]
    return [[singular(word) in caption for word in words] for caption in stems]
