"""Captioned images in the JSON layouts of RSICD, UCM-Captions and COCO, and their splits."""

from __future__ import annotations

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..core.errors import TrainingError, first_line
from ..models.folder import Scene
from .tables import HERE, read_toml

# UCM's images are numbered in blocks of 100, one for each of these.
UCM_CLASSES = [
    "agricultural",
    "airplane",
    "baseballdiamond",
    "beach",
    "buildings",
    "chaparral",
    "denseresidential",
    "forest",
    "freeway",
    "golfcourse",
    "harbor",
    "intersection",
    "mediumresidential",
    "mobilehomepark",
    "overpass",
    "parkinglot",
    "river",
    "runway",
    "sparseresidential",
    "storagetanks",
    "tenniscourt",
]
# These carry farmland captions and show something else.
UCM_MISCAPTIONED = {148, 189, 606, 607, 651, 1085, 1180, 1277, 1450, 1451, 1452}
TUNE_SHARE = 0.1
IMAGES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")

_Entry = tuple[Path, str, tuple[str, ...]]  # An image's relative path, split and captions.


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
    """The data set in a JSON file, or all in a folder and its subfolders, with `tune` splits."""
    files = sorted([*folder.glob("dataset*.json"), *folder.glob("*/dataset*.json")])
    files = [folder] if folder.is_file() else files or sorted(folder.glob("*.json"))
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
                f"{example.path} cannot be read ({first_line(error)}). Fetch it again."
            ) from error
        return np.asarray(square)

    with ThreadPoolExecutor() as pool:
        return np.stack(list(pool.map(load, examples)))


def _read_file(file: Path) -> list[Example]:
    by_stem = {path.stem: path for path in file.parent.glob("*/*") if path.suffix.lower() in IMAGES}
    try:
        document = json.loads(file.read_bytes())
        name = _dataset_name(file, str(document.get("dataset", "")))
        examples = []
        for relative, split, captions in (_coco if "annotations" in document else _rsicd)(document):
            path = file.parent / relative
            if name == "ucm" and int(path.stem) in UCM_MISCAPTIONED and split == "train":
                continue
            if not path.is_file():  # Downloads differ in their folder's name and the images' type.
                path = by_stem.get(path.stem, path)
            if said := tuple(" ".join(text.split()) for text in captions if text):
                examples.append(Example(name, split, path, _label(name, path.stem), said))
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise TrainingError(
            f"{file} is not in RSICD's or COCO's layout ({first_line(error)}). It needs a list of "
            "images, each with a file name and captions."
        ) from error
    return examples


def _rsicd(document: dict[str, Any]) -> Iterator[_Entry]:
    for image in document["images"]:
        captions = tuple(sentence["raw"] for sentence in image["sentences"])
        yield Path(image.get("filepath", ""), image["filename"]), image["split"], captions


def _coco(document: dict[str, Any]) -> Iterator[_Entry]:
    captions = defaultdict(list)
    for annotation in document["annotations"]:
        captions[annotation["image_id"]].append(annotation["caption"])
    for image in document["images"]:
        yield Path(image["file_name"]), image.get("split", "train"), tuple(captions[image["id"]])


def _dataset_name(file: Path, stated: str) -> str:
    if stated == "tilescribe":  # An export, whatever the user called it.
        return stated
    clues = re.findall("[a-z]+", f"{file.stem} {file.parent.name} {stated}".lower())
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
