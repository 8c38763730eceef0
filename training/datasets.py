"""Captioned images in the JSON layout of RSICD and UCM-Captions, and their splits."""

from __future__ import annotations

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..core.errors import TrainingError, first_line
from ..models.folder import Scene
from .tables import HERE, read_toml

# UCM's images are numbered in blocks of 100, one for each of these.
UCM_CLASSES = (
    "agricultural airplane baseballdiamond beach buildings chaparral denseresidential forest "
    "freeway golfcourse harbor intersection mediumresidential mobilehomepark overpass parkinglot "
    "river runway sparseresidential storagetanks tenniscourt"
).split()
# These carry farmland captions and show something else.
UCM_MISCAPTIONED = {148, 189, 606, 607, 651, 1085, 1180, 1277, 1450, 1451, 1452}
TUNE_SHARE = 0.1


@dataclass(frozen=True)
class Example:
    """One image and its reference captions."""

    dataset: str
    split: str  # train, tune, val or test
    path: Path
    label: str  # The data set's class, or "" where it gives none.
    captions: tuple[str, ...]


def read_scenes() -> tuple[list[Scene], dict[str, int]]:
    """The kinds of scene, and the kind that each data set's class belongs to."""
    table = read_toml(HERE / "scenes.toml")
    scenes = [Scene(name, row["theme"], row["words"]) for name, row in table.items()]
    return scenes, {label: i for i, row in enumerate(table.values()) for label in row["classes"]}


def read_examples(folder: Path) -> list[Example]:
    """Every data set in `folder` or in its subfolders, with a `tune` split for each."""
    files = sorted([*folder.glob("dataset*.json"), *folder.glob("*/dataset*.json")])
    if not files:
        raise TrainingError(
            f"{folder} holds no dataset*.json. Give the folder of RSICD or UCM, or their parent."
        )
    return [example for file in files for example in _with_tune_split(_read_file(file))]


def load_pixels(examples: Sequence[Example], side_px: int) -> np.ndarray:
    """The examples' images as (count, side_px, side_px, 3) bytes."""

    def load(example: Example) -> np.ndarray:
        try:
            with Image.open(example.path) as image:
                square = image.convert("RGB").resize((side_px, side_px), Image.Resampling.BILINEAR)
        except OSError as error:
            raise TrainingError(
                f"{example.path} cannot be read ({first_line(error)}). Restore it from the data set."
            ) from error
        return np.asarray(square)

    with ThreadPoolExecutor() as pool:
        return np.stack(list(pool.map(load, examples)))


def _read_file(file: Path) -> list[Example]:
    images = {path.stem: path for path in file.parent.glob("*/*")}
    try:
        document = json.loads(file.read_bytes())
        name = _dataset_name(file, str(document.get("dataset", "")))
        examples = []
        for entry in document["images"]:
            stem = Path(entry["filename"]).stem
            if name == "ucm" and int(stem) in UCM_MISCAPTIONED and entry["split"] == "train":
                continue
            path = images.get(stem, file.parent / "images" / entry["filename"])
            captions = tuple(sentence["raw"] for sentence in entry["sentences"])
            examples.append(Example(name, entry["split"], path, _label(name, stem), captions))
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise TrainingError(
            f"{file} is not in RSICD's layout ({first_line(error)}). It needs a list of images, "
            "each with a filename, a split and sentences."
        ) from error
    return examples


def _dataset_name(file: Path, stated: str) -> str:
    clues = f"{file.stem} {file.parent.name} {stated}".lower()
    return next((name for name in ("rsicd", "ucm") if name in clues), file.parent.resolve().name)


def _label(dataset: str, stem: str) -> str:
    if dataset == "ucm":
        return UCM_CLASSES[(int(stem) - 1) // 100]
    return re.sub(r"_?\d+$", "", stem)


def _with_tune_split(examples: list[Example]) -> list[Example]:
    """UCM tunes on `val`. RSICD reports `val`, so a tenth of each class leaves `train` instead."""
    if examples and examples[0].dataset == "ucm":
        return examples + [replace(e, split="tune") for e in examples if e.split == "val"]
    classes = defaultdict(list)
    for example in examples:
        if example.split == "train":
            classes[example.label].append(example)
    tune = set()
    for members in classes.values():
        members.sort(key=lambda example: zlib.crc32(example.path.stem.encode()))
        tune.update(members[: round(len(members) * TUNE_SHARE)])
    return [replace(e, split="tune") if e in tune else e for e in examples]
