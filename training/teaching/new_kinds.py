"""Finds the new things that a user's captions name: tags, or else kinds of scene."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from ...core.tags import Tag, TagSet
from ...core.text import COLOURS, singular, tokens
from ...models.folder import ModelSpec, Scene
from ...models.inference.readers import likeliest_theme, named_scenes
from ..optim.padding import PAD
from .base_model import BaseModel
from .new_words import NewCaptions


def add_kinds(new: NewCaptions, base: BaseModel, chances: np.ndarray) -> ModelSpec:
    """Return the base model's spec with the captions' new words, and the things that they name.

    `chances` is `base.kind_chances` of each caption's image. A new thing takes its theme from them.
    """
    spec, added = new.widen(base.spec), []
    for words in new.new_kinds(_known_words(base)):
        mentions = [any(word in caption for word in words) for caption in new.captions]
        theme = likeliest_theme(chances[mentions].mean(0), spec.tags or spec.scenes)
        added.append((words[0], theme, words))
    if spec.tags:
        return replace(spec, tags=[*spec.tags, *(Tag(*kind, calibrated=False) for kind in added)])
    return replace(spec, scenes=[*spec.scenes, *(Scene(*kind) for kind in added)])


def main_kinds(new: NewCaptions, spec: ModelSpec, chances: np.ndarray) -> list[int]:
    """Return what each caption is mainly about, or PAD.

    That is the first tag that it names. Of kinds of scene, it is a new one, or else the likeliest.
    """
    if spec.tags:
        tags = TagSet(spec.tags)
        return [[*tags.named(" ".join(words)), PAD][0] for words in new.captions]
    named = named_scenes(new.captions, spec.scenes)
    added = len(spec.scenes) - chances.shape[1]
    priority = 1 + np.pad(chances, [(0, 0), (0, added)], constant_values=2)
    return np.where(named.any(1), (named * priority).argmax(1), PAD).tolist()


def _known_words(base: BaseModel) -> set[str]:
    """Return the words that name what the model knows, and the others that it often says.

    A word such as "vineyard", which is narrower than a tag, may become a tag of its own.
    """
    counts = Counter(singular(word) for words in base.predictions.captions for word in words)
    common = {word for word, count in counts.items() if count > 2}
    narrower = {singular(phrase) for tag in base.spec.tags for phrase in tag.narrower}
    names = [phrase for tag in base.spec.tags for phrase in (tag.name, *tag.synonyms)]
    names += [word for scene in base.spec.scenes for word in scene.words]
    return (common - narrower) | {*tokens(" ".join(names)), *COLOURS}
