"""Data sets of captioned images, their kinds of scene and their splits."""

from __future__ import annotations

import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from ..core.errors import TrainingError, first_line
from ..models.folder import Scene
from .caption_files import IMAGES, TABLES, read_entries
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
MIXED_STYLE = "mixed"  # Any data set's wording, in captions that name their kind of scene.


@dataclass(frozen=True)
class Example:
    """One image and its reference captions."""

    dataset: str
    split: str  # train, tune, val or test
    path: Path
    label: str  # The data set's class, or "" where it gives none.
    captions: tuple[str, ...]
    box: tuple[int, int, int, int] | None = None  # Left, top, right and bottom of a close-up.

    @property
    def is_close_up(self) -> bool:
        """Whether it is only a part of its image."""
        return self.box is not None

    @cached_property
    def key(self) -> str:
        """By which caches know the image again, wherever it is moved."""
        try:
            return f"{self.path.name}:{zlib.crc32(self.path.read_bytes()):08x}{self.box or ''}"
        except OSError as error:
            raise _unreadable(self.path, error) from error


def without_scene(examples: Sequence[Example], name: str) -> list[Example]:
    """The examples that neither are of a kind of scene nor mention it."""
    scenes, kinds = read_scenes()
    if name not in (names := [scene.name for scene in scenes]):
        raise TrainingError(f"There is no kind of scene {name}. Choose from {', '.join(names)}.")
    kind = names.index(name)
    mention = re.compile("|".join(scenes[kind].words), re.I)
    return [
        example
        for example in examples
        if kinds.get(example.label) != kind and not mention.search(" ".join(example.captions))
    ]


def read_scenes(leave_out: str = "") -> tuple[list[Scene], dict[str, int]]:
    """The kinds of scene, and the kind that each data set's class belongs to."""
    table = read_toml(HERE / "scenes.toml")
    table.pop(leave_out, None)
    scenes = [Scene(name, row["theme"], row["words"]) for name, row in table.items()]
    return scenes, {label: i for i, row in enumerate(table.values()) for label in row["classes"]}


def read_examples(folder: Path) -> list[Example]:
    """The data set in one file, or all in a folder and its subfolders, with `tune` splits."""
    files = sorted([*folder.glob("dataset*.json"), *folder.glob("*/dataset*.json")])
    for kinds in ((".json",), TABLES[:2]):
        files = files or sorted(it for it in folder.glob("[!.]*") if it.suffix.lower() in kinds)
    if not (files := [folder] if folder.is_file() else files):
        raise TrainingError(
            f"{folder} holds no JSON or CSV of captions. Give such a file, or its folder."
        )
    return [example for file in files for example in _with_tune_split(_read_file(file))]


def load_pixels(examples: Sequence[Example], side_px: int) -> np.ndarray:
    """The examples' images as (count, side_px, side_px, 3) bytes."""

    def load(example: Example) -> np.ndarray:
        try:
            with Image.open(example.path) as image:
                part = _to_rgb(image).crop(example.box)
                square = part.resize((side_px, side_px), Image.Resampling.BILINEAR)
        except OSError as error:
            raise _unreadable(example.path, error) from error
        return np.asarray(square)

    with ThreadPoolExecutor() as pool:
        return np.stack(list(pool.map(load, examples)))


def _to_rgb(image: Image.Image) -> Image.Image:
    """Pillow would clip a grey image of 16 bits or floats to white, so that is stretched."""
    if image.mode[0] in "IF":
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        low, high = np.percentile(values, [2, 98])
        image = Image.fromarray(np.interp(values, [low, high + 1e-6], [0, 255]).astype(np.uint8))
    return image.convert("RGB")


def _unreadable(path: Path, error: OSError) -> TrainingError:
    return TrainingError(f"{path} cannot be read ({first_line(error)}). Save it as PNG or JPEG.")


def _read_file(file: Path) -> list[Example]:
    stated, entries = read_entries(file)
    name, find, examples = _dataset_name(file, stated), _ImageFinder(file), []
    for image, split, captions in (entry for entry in entries if entry.captions):
        path = find(image)
        number = int(path.stem) if name == "ucm" and path.stem.isdecimal() else 0
        if number not in UCM_MISCAPTIONED or split != "train":
            examples.append(Example(name, split, path, _label(path.stem, number), captions))
    if not examples:
        raise TrainingError(f"{file} lists no image with a caption. Add some.")
    return examples


class _ImageFinder:
    """Lists outlive the folders, the letter case and the file types that they were written for."""

    def __init__(self, listing: Path) -> None:
        self._listing = listing

    def __call__(self, name: str) -> Path:
        if (path := self._listing.parent / name).is_file():
            return path
        near = self._by_stem.get(_folded(path.stem if path.suffix.lower() in IMAGES else path.name))
        alike = [it for it in near or [] if _folded(str(it)).endswith(_folded(f"/{name}"))] or near
        if alike and len(alike) == 1:
            return alike[0]
        cause = "may be any of several files" if alike else "is not beside it"
        raise TrainingError(f"{self._listing} lists {name}, which {cause}. Correct that path.")

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found, folder = defaultdict(list), self._listing.parent
        for path in [*folder.glob("*"), *folder.glob("*/*")]:
            if path.suffix.lower() in IMAGES:
                found[_folded(path.stem)].append(path)
        return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace("\\", "/")).casefold()


def _dataset_name(file: Path, stated: str) -> str:
    if stated == "tilescribe":  # An export, whatever the user called it.
        return stated
    clues = re.findall("[a-z]+", f"{file.stem} {file.parent.name} {stated}".lower())
    return next((name for name in ("rsicd", "ucm") if name in clues), file.parent.resolve().name)


def _label(stem: str, ucm_number: int) -> str:
    if 0 < ucm_number <= 100 * len(UCM_CLASSES):
        return UCM_CLASSES[(ucm_number - 1) // 100]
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
