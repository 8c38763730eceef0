"""Reads the heads' probabilities for one chip: its tags, its theme and how sure its caption is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...core.tags import EVEN_CHANCE, Tag, TagSet, pack_chances
from ..folder import ModelSpec, Scene


class Reading(NamedTuple):
    """What a chip's probabilities say."""

    log_odds: float  # That its caption is right, before calibration.
    theme: str
    tags: str = ""
    tag_chances: bytes = b""


class SceneReader:
    """Reads (kinds of scene,) probabilities. A caption is right if it names the kind."""

    def __init__(self, spec: ModelSpec) -> None:
        self._scenes = spec.scenes

    def read(self, probabilities: np.ndarray, words: Sequence[str]) -> Reading:
        """Return the theme, and the odds of the kinds of scene that the caption names."""
        named = named_scenes([words], self._scenes)[0]
        theme = likeliest_theme(probabilities, self._scenes)
        return Reading(_log_odds(probabilities @ named), theme)


class TagReader:
    """Reads (2, tags) probabilities: that each tag is there, and that it is the main thing.

    A caption is right if it names the main thing, and nothing that is absent.
    """

    def __init__(self, spec: ModelSpec) -> None:
        self._tags = TagSet(spec.tags)
        self._named = lru_cache(4096)(self._tags.named)

    def read(self, probabilities: np.ndarray, words: Sequence[str]) -> Reading:
        """Return the tags, the main one's theme, and the odds that the caption is right."""
        (chances, main), named = probabilities, self._named(" ".join(words))
        right = chances[named].prod() * main[self._tags.related(named)].sum()
        shown = [self._tags.tags[number] for number in self._shown(probabilities)]
        names = ",".join(tag.name for tag in shown)
        return Reading(_log_odds(right), shown[0].theme, names, pack_chances(chances).tobytes())

    @staticmethod
    def _shown(probabilities: np.ndarray) -> list[int]:
        """Return the main tag, then the others of an even chance or more, the likeliest first."""
        chances, main = probabilities
        likely = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances >= EVEN_CHANCE)]
        return list(dict.fromkeys([int(main.argmax()), *likely.tolist()]))


def reader_for(spec: ModelSpec) -> SceneReader | TagReader:
    """Return the reader that suits a model's heads."""
    return TagReader(spec) if spec.tags else SceneReader(spec)


def confidence(log_odds: float, calibration: Sequence[float]) -> float:
    """Turn log odds into a probability by Platt scaling, with a fitted slope and intercept."""
    slope, intercept = calibration
    return 1 / (1 + math.exp(-(slope * log_odds + intercept)))


def named_scenes(captions: Sequence[Sequence[str]], scenes: Sequence[Scene]) -> np.ndarray:
    """Flag the kinds of scene that each caption's words name, as (captions, scenes) booleans."""
    return np.array([[any(w in words for w in s.words) for s in scenes] for words in captions])


def likeliest_theme(probabilities: np.ndarray, kinds: Sequence[Scene | Tag]) -> str:
    """Return the theme whose kinds of scene, or main tags, have the most probability in sum."""
    themes = sorted({kind.theme for kind in kinds})
    belongs = np.array([[kind.theme == theme for theme in themes] for kind in kinds])
    return themes[(probabilities @ belongs).argmax()]


def _log_odds(probability: float) -> float:
    probability = min(max(probability, 1e-3), 1 - 1e-3)
    return math.log(probability / (1 - probability))
