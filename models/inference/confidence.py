"""Themes, and the estimated chance that a caption names the right kind of scene."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..folder import Scene


def named_scenes(captions: Sequence[Sequence[str]], scenes: Sequence[Scene]) -> np.ndarray:
    """(captions, scenes) flags: which kinds of scene each caption's words name."""
    return np.array([[any(w in words for w in s.words) for s in scenes] for words in captions])


def evidence(probabilities: np.ndarray, named: np.ndarray) -> np.ndarray:
    """The log odds that the scene head gives to the kinds that each caption names."""
    chance = (probabilities * named).sum(1).clip(1e-3, 1 - 1e-3)
    return np.log(chance / (1 - chance))


def calibrated(log_odds: np.ndarray, calibration: Sequence[float]) -> np.ndarray:
    """Platt scaling, with the slope and intercept fitted on the tuning split."""
    slope, intercept = calibration
    return 1 / (1 + np.exp(-(slope * log_odds + intercept)))


def likeliest_themes(probabilities: np.ndarray, scenes: Sequence[Scene]) -> list[str]:
    """For each chip, the theme whose kinds of scene have the most probability together."""
    themes = sorted({scene.theme for scene in scenes})
    belongs = np.array([[scene.theme == theme for theme in themes] for scene in scenes])
    return [themes[best] for best in (probabilities @ belongs).argmax(1)]


def familiarity(gist: np.ndarray, probe: dict[str, np.ndarray]) -> np.ndarray:
    """The chance that each chip is a photograph of ground: the first class of a linear probe."""
    return softmax(gist @ probe["weight"].T + probe["bias"])[:, 0]


def softmax(scores: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)
