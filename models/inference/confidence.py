"""Themes, and the estimated chance that a caption names the right kind of scene."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..folder import Scene


def named_scenes(captions: Sequence[Sequence[str]], scenes: Sequence[Scene]) -> np.ndarray:
    """Flag the kinds of scene that each caption's words name, as (captions, scenes) booleans."""
    return np.array([[any(w in words for w in s.words) for s in scenes] for words in captions])


def named_log_odds(probabilities: np.ndarray, named: np.ndarray) -> np.ndarray:
    """Return the (captions,) log odds that the scene head gives to the kinds that each names."""
    probability = (probabilities * named).sum(1).clip(1e-3, 1 - 1e-3)
    return np.log(probability / (1 - probability))


def calibrated(log_odds: np.ndarray, calibration: Sequence[float]) -> np.ndarray:
    """Turn log odds into probabilities by Platt scaling, with a fitted slope and intercept."""
    slope, intercept = calibration
    return 1 / (1 + np.exp(-(slope * log_odds + intercept)))


def likeliest_themes(probabilities: np.ndarray, scenes: Sequence[Scene]) -> list[str]:
    """Return each chip's theme: the one whose kinds of scene have most probability in sum."""
    themes = sorted({scene.theme for scene in scenes})
    belongs = np.array([[scene.theme == theme for theme in themes] for scene in scenes])
    return [themes[best] for best in (probabilities @ belongs).argmax(1)]


def softmax(scores: np.ndarray) -> np.ndarray:
    """Compute the softmax along the last axis."""
    exponentials = np.exp(scores - scores.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)
