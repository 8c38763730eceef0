"""Scores a model on the labelled tiles of real scenes: `score_scenes.py SCENES [MODEL [PLOT]]`."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tilescribe
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from tilescribe.core.layer.schema import UNFAMILIAR
from tilescribe.models.folder import DEFAULT_MODEL, ModelFolder
from tilescribe.training.recipe import read_toml

TRUTH = read_toml(Path(__file__).with_name("real_scenes.toml"))
TOP, BINS = 5, 5


def label_of(tile: tilescribe.Record) -> str:
    """Return the tile's letter, or a dot where it has no label."""
    rows, row, col = TRUTH["scenes"][tile.source].split(), tile.row or 0, tile.col or 0
    return rows[row][col] if row < len(rows) and col < len(rows[0]) else "."


def judge_captions(layers: list[Path], model: ModelFolder) -> tuple[np.ndarray, np.ndarray]:
    """Return for each labelled tile whether its caption names its scene, and its confidence."""
    naming = {scene.name: set(scene.words) for scene in model.spec.scenes}
    right, confidence = [], []
    for tile in (hit.record for hit in tilescribe.search(layers)):
        if label := TRUTH["labels"].get(label_of(tile)):
            said = set((tile.caption or "").split())
            right.append(any(said & naming[kind] for kind in label["kinds"]))
            confidence.append(tile.confidence)
    return np.array(right), np.array(confidence)


def judge_search(layers: list[Path], model: ModelFolder) -> dict[str, float]:
    """Return the precision of the first labelled hits, for each label with enough tiles."""
    precisions = {}
    for layer in layers:
        letters = "".join(TRUTH["scenes"][layer.stem].split()).replace(".", "")
        for letter in sorted(set(letters)):
            if TOP <= letters.count(letter) <= len(letters) / 2:
                query = TRUTH["labels"][letter]["query"]
                hits = tilescribe.search(layer, query, top=sys.maxsize, model=model.path)
                best = [label for hit in hits if (label := label_of(hit.record)) != "."][:TOP]
                precisions[f"{query} in {layer.stem}"] = best.count(letter) / TOP
    return precisions


def reliability_plot(right: np.ndarray, confidence: np.ndarray, title: str) -> Figure:
    """Plot how often the model is right against how sure it is, for each fifth of the tiles."""
    bins = np.array_split(np.argsort(confidence), BINS)
    figure = Figure((3.8, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="grey", linewidth=1)
    axes.plot(*([values[rows].mean() for rows in bins] for values in (confidence, right)), "o-")
    axes.set(title=title, xlabel="confidence", ylabel="captions that are right", aspect="equal")
    axes.grid(alpha=0.3)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def scores(layers: list[Path], model: ModelFolder) -> dict[str, float]:
    """Return all the figures for some scenes."""
    (right, confidence), precisions = judge_captions(layers, model), judge_search(layers, model)
    themes = [hit.record.theme for hit in tilescribe.search(layers)]
    figures: dict[str, Any] = {
        "labelled tiles": len(right),
        "names the scene": right.mean(),
        "names the scene, surer half": right[np.argsort(-confidence)[: len(right) // 2]].mean(),
        "mean confidence": confidence.mean(),
        "flagged as unfamiliar": themes.count(UNFAMILIAR) / len(themes),
        "queries": len(precisions),
        f"precision@{TOP}": np.mean(list(precisions.values())),
        **precisions,
    }
    return {name: round(value, 3) for name, value in figures.items()}


def main(scenes: str, model: str = DEFAULT_MODEL, plot: str = "") -> None:
    """Print the scores as JSON. The plot is of the scenes that are held out."""
    parts: dict[str, list[Path]] = {"held out": [], "tuning": []}
    folder = ModelFolder.find(model)
    with tempfile.TemporaryDirectory() as scratch:
        for name in TRUTH["scenes"]:
            layer = Path(scratch, f"{name}.gpkg")
            tilescribe.caption(Path(scenes, name), layer, model=model)
            parts["tuning" if name in TRUTH["tuning"] else "held out"].append(layer)
        print(
            json.dumps({part: scores(layers, folder) for part, layers in parts.items()}, indent=1)
        )
        if plot:
            judged = judge_captions(parts["held out"], folder)
            reliability_plot(*judged, folder.spec.name).savefig(plot)


if __name__ == "__main__":
    main(*sys.argv[1:])
