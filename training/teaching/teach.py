"""Teaches a finished model a few captioned images, with none of its old training data."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

from ...core.errors import TrainingError
from ...core.files import is_same_file
from ...core.layer.reviews import BACKGROUND_TILES
from ...models.folder import MEMORY_FILE, ModelFolder
from ...models.network.heads import TagHeads
from ...models.network.network import Network
from ..data.caption_files import UNREVIEWED
from ..data.examples import Example
from ..data.sentences import sentence_table, word_pairs
from ..data.views import FrozenEncoder, Views
from ..data.word_vectors import WordVectors
from ..optim.loop import Stage, adamw
from ..publish import write_model
from ..recipe import Recipe
from .base_model import BaseModel
from .familiarity import refit_probes
from .lesson import Lesson
from .lookalikes import MIN_UNREVIEWED
from .new_kinds import add_kinds, main_kinds
from .new_words import NewCaptions, grow_network
from .scene_lesson import SceneLesson
from .tag_lesson import TagLesson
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
    base = BaseModel(model, device)
    with TemporaryDirectory() as scratch:
        work = checkpoints or Path(scratch)
        frozen = FrozenEncoder(base.network.encoder, work / model.spec.weights_hash)
        views = frozen.views(examples, max(2, round(recipe.views / growth)))
        new = _captioned_tiles(captions, views, base)
        network = grow_network(base.network, new.spec, glove).to(device)
        enough = len(unreviewed) >= MIN_UNREVIEWED
        negatives = UnreviewedTiles(frozen.views(unreviewed), base, new) if enough else None
        lesson = _lesson(network, base, new, negatives).to(device)
        schedule = replace(recipe.lesson, steps=round(recipe.lesson.steps * growth))
        images = [example.key for example in (*examples, *unreviewed)]
        inputs = recipe, model.spec.weights_hash, captions, images, bool(glove)
        stage = Stage(
            f"lesson-{zlib.crc32(repr(inputs).encode()):08x}", schedule, work, recipe.seed
        )

        def losses(share: float) -> dict[str, Tensor]:
            progress(share)
            return lesson.losses(schedule.batch)

        if not stage.restore(lesson):
            parameters = [weight for weight in lesson.parameters() if weight.requires_grad]
            stage.fit(lesson, [adamw(parameters, schedule)], losses, len(examples))
    spec = replace(new.spec, name=output.resolve().name)
    network.decoder.may_follow |= word_pairs(new.sentences, len(spec.vocabulary)) > 0
    output.mkdir(parents=True, exist_ok=True)
    shown = views.draw(torch.randperm(len(examples), device=device)[:MAX_REMEMBERED])
    base.memory.plus(shown).save(output / MEMORY_FILE)
    probes = refit_probes(model, base, new, examples)
    return write_model(spec, network, lesson.query_table(), probes, output)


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


def _captioned_tiles(new: NewCaptions, views: Views, base: BaseModel) -> CaptionedTiles:
    images = torch.tensor(new.images, device=base.device)
    chances = base.kind_chances(views.take(images)).cpu().numpy()
    spec = add_kinds(new, base, chances)
    ids = {word: number for number, word in enumerate(spec.vocabulary)}
    return CaptionedTiles(
        spec=spec,
        views=views,
        captions=new.captions,
        images=images,
        sentences=sentence_table(new.captions, ids).to(base.device),
        kinds=torch.tensor(main_kinds(new, spec, chances), device=base.device),
    )


def _lesson(
    network: Network, base: BaseModel, new: CaptionedTiles, unreviewed: UnreviewedTiles | None
) -> Lesson:
    if isinstance(heads := network.heads, TagHeads):
        return TagLesson(network, heads, base, new, unreviewed)
    return SceneLesson(network, heads, base, new, unreviewed)
