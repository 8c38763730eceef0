"""Reads data sets of captioned images, and sets their `tune` splits aside."""

from __future__ import annotations

import re
import unicodedata
import zlib
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ...core.errors import TrainingError
from .caption_files import IMAGES, TABLES, read_entries
from .examples import NOT_GROUND, UNLABELLED, Example
from .relabelling import relabelled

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


def read_examples(folder: Path) -> list[Example]:
    """Read one list of captions, or the lists in a folder and its subfolders."""
    files = sorted([*folder.glob("dataset*.json"), *folder.glob("*/dataset*.json")])
    for suffixes in ((".json",), TABLES[:2]):
        files = files or sorted(
            path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes
        )
    if not (files := [folder] if folder.is_file() else files):
        raise TrainingError(
            f"{folder} holds no JSON or CSV of captions. Give such a file, or its folder."
        )
    examples = [example for file in files for example in _with_tune_split(_read_file(file))]
    return examples + relabelled(folder, examples)


def _read_file(file: Path) -> list[Example]:
    stated, entries = read_entries(file)
    name, find, examples = _dataset_name(file, stated), _ImageFinder(file), []
    for entry in (entry for entry in entries if entry.captions or name in (UNLABELLED, NOT_GROUND)):
        path = find(entry.image)
        number = int(path.stem) if name == "ucm" and path.stem.isdecimal() else 0
        if number not in UCM_MISCAPTIONED or entry.split != "train":
            example = Example(name, entry.split, path, _label(path.stem, number), entry.captions)
            examples.append(
                replace(example, is_guess=entry.is_guess, tags=entry.tags, maybe=entry.maybe)
            )
    if not examples:
        raise TrainingError(f"{file} lists no image with a caption. Add some.")
    return examples


class _ImageFinder:
    """Finds a listed image, even if its folder, letter case or file type has changed."""

    def __init__(self, listing: Path) -> None:
        self._listing = listing

    def __call__(self, name: str) -> Path:
        if (path := self._listing.parent / name).is_file():
            return path
        same_stem = self._by_stem.get(
            _normalised(path.stem if path.suffix.lower() in IMAGES else path.name)
        )
        matches = [
            other
            for other in same_stem or []
            if _normalised(str(other)).endswith(_normalised(f"/{name}"))
        ] or same_stem
        if matches and len(matches) == 1:
            return matches[0]
        cause = "may be any of several files" if matches else "is not beside it"
        raise TrainingError(f"{self._listing} lists {name}, which {cause}. Correct that path.")

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found, folder = defaultdict(list), self._listing.parent
        for path in [*folder.glob("*"), *folder.glob("*/*")]:
            if path.suffix.lower() in IMAGES:
                found[_normalised(path.stem)].append(path)
        return found


def _normalised(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace("\\", "/")).casefold()


def _dataset_name(file: Path, stated: str) -> str:
    if stated in ("tilescribe", UNLABELLED, NOT_GROUND):  # Whatever the user called the folder.
        return stated
    words = re.findall("[a-z]+", f"{file.stem} {file.parent.name} {stated}".lower())
    return next((name for name in ("rsicd", "ucm") if name in words), file.parent.resolve().name)


def _label(stem: str, ucm_number: int) -> str:
    if 0 < ucm_number <= 100 * len(UCM_CLASSES):
        return UCM_CLASSES[(ucm_number - 1) // 100]
    return re.sub(r"_?\d+$", "", stem)


def _with_tune_split(examples: list[Example]) -> list[Example]:
    """Add `tune`: a copy of `val` for UCM and for tagged tiles, or else a tenth of `train`.

    RSICD's `val` is reported, so it cannot be tuned on. Its tenth is taken class by class.
    """
    splits = {example.split for example in examples}
    if not examples[0].captions or (examples[0].tags and "tune" in splits):
        return examples
    if examples[0].dataset == "ucm" or (examples[0].tags and "val" in splits):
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
