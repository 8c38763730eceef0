"""Scores a model on the labelled tiles of real scenes: `score_scenes.py SCENES [MODEL [PLOT]]`."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from tilescribe.cli.main import main as tilescribe
from tilescribe.cli.searching import open_index
from tilescribe.core.layer.store import UNFAMILIAR
from tilescribe.core.search.index import TileIndex
from tilescribe.core.search.ranking import Hit, Scope, search
from tilescribe.models.folder import DEFAULT_MODEL, ModelFolder
from tilescribe.training.tables import read_toml

TRUTH = read_toml(Path(__file__).with_name("real_scenes.toml"))
TOP, BINS = 5, 5


def label_of(hit: Hit) -> str:
    """The tile's letter, or a dot."""
    values = hit.record.values
    rows = TRUTH["scenes"][values["source"]].split()
    inside = values["row"] < len(rows) and values["col"] < len(rows[0])
    return rows[values["row"]][values["col"]] if inside else "."


def judge_captions(indexes: list[TileIndex], model: ModelFolder) -> tuple[np.ndarray, np.ndarray]:
    """For each labelled tile: whether its caption names its kind of scene, and its confidence."""
    naming = {scene.name: set(scene.words) for scene in model.spec.scenes}
    right, confidence = [], []
    for hit in (Hit(index, row) for index in indexes for row in range(len(index.tiles))):
        if label := TRUTH["labels"].get(label_of(hit)):
            said = set(hit.record.values["caption"].split())
            right.append(any(said & naming[kind] for kind in label["kinds"]))
            confidence.append(hit.record.values["confidence"])
    return np.array(right), np.array(confidence)


def judge_search(indexes: list[TileIndex]) -> dict[str, float]:
    """Precision among the first labelled hits, for each label that a scene has enough tiles of."""
    precisions = {}
    for index in indexes:
        name = index.tiles.source(None)["name"]
        letters = "".join(TRUTH["scenes"][name].split()).replace(".", "")
        for letter in sorted(set(letters)):
            if TOP <= letters.count(letter) <= len(letters) / 2:
                query = TRUTH["labels"][letter]["query"]
                found = map(label_of, search(query, Scope([index], top=len(index.tiles))))
                best = [it for it in found if it != "."][:TOP]
                precisions[f"{query} in {name}"] = best.count(letter) / TOP
    return precisions


def reliability_plot(right: np.ndarray, confidence: np.ndarray, title: str) -> Image.Image:
    """For each fifth of the tiles by confidence: how sure the model is, and how often right."""
    image = Image.new("RGB", (760, 760), "white")
    pen = ImageDraw.Draw(image)

    def at(x: float, y: float) -> tuple[float, float]:
        return 110 + 600 * x, 660 - 600 * y

    def write(place: tuple[float, float], text: str) -> None:
        pen.text(place, text, "black", anchor="mm", font_size=24)

    for tick in (0, 0.25, 0.5, 0.75, 1):
        pen.line([at(tick, 0), at(tick, 1)], "#ddd", 2)
        pen.line([at(0, tick), at(1, tick)], "#ddd", 2)
        write(at(tick, -0.04), f"{tick:.0%}")
        write(at(-0.07, tick), f"{tick:.0%}")
    pen.line([at(0, 0), at(1, 1)], "#888", 2)
    bins = np.array_split(np.argsort(confidence), BINS)
    points = [at(confidence[rows].mean(), right[rows].mean()) for rows in bins]
    pen.line(points, "#1f6fc4", 5)
    for x, y in points:
        pen.ellipse((x - 9, y - 9, x + 9, y + 9), "#1f6fc4")
    write(at(0.5, -0.11), "confidence")
    write(at(0.5, 1.05), f"{title}: share of captions that are right")
    return image.reduce(2)


def scores(indexes: list[TileIndex], model: ModelFolder) -> dict[str, float]:
    """All the figures for some scenes."""
    (right, confidence), precisions = judge_captions(indexes, model), judge_search(indexes)
    themes = [theme for index in indexes for theme in index.tiles.columns["theme"]]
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
    parts: dict[str, list[TileIndex]] = {"held out": [], "tuning": []}
    folder = ModelFolder.find(model)
    with tempfile.TemporaryDirectory() as layers:
        for name in TRUTH["scenes"]:
            layer = Path(layers, f"{name}.gpkg")
            tilescribe(["caption", str(Path(scenes, name)), "-o", str(layer), f"--model={model}"])
            part = "tuning" if name in TRUTH["tuning"] else "held out"
            parts[part].append(open_index(layer, model))
    print(json.dumps({part: scores(indexes, folder) for part, indexes in parts.items()}, indent=1))
    if plot:
        reliability_plot(*judge_captions(parts["held out"], folder), folder.spec.name).save(plot)


if __name__ == "__main__":
    main(*sys.argv[1:])
