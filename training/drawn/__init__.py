"""Drawn tiles of ordinary ground that the data sets lack, such as open water and empty car parks.

Each is painted over a real training image, and takes its grass, trees and grain from others.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from ...core.errors import TrainingError
from ..data.examples import IMAGE_PX, MIXED_STYLE, Example, load_pixels
from ..recipe import read_toml
from . import built, natural
from .canvas import Canvas

DRAWINGS: list[Callable[[Canvas], None]] = [
    natural.open_water,
    natural.river,
    natural.pond,
    natural.meadow,
    natural.forest,
    built.car_park,
    built.pitch,
    built.highway,
    built.railway,
    built.large_roof,
    built.crowded_town,
]
# The data sets' classes behind each kind of ground that a drawing asks for.
GROUNDS = {
    "earth": ["bareland"],
    "grass": ["meadow"],
    "trees": ["forest"],
    "town": ["intersection", "industrial", "mediumresidential"],
    "land": ["meadow", "forest", "farmland", "sparseresidential", "mediumresidential", "buildings"],
}


def drawn_tiles(examples: Sequence[Example], count: int, work: Path) -> list[Example]:
    """So many tiles of each drawing, from the `train` images. Their files are kept under `work`."""
    if not count:
        return []
    grounds, tiles = _grounds(examples), []
    sources = repr([example.key for found in grounds.values() for example in found])
    folder = work / f"drawn-{zlib.crc32(sources.encode()):08x}"
    folder.mkdir(parents=True, exist_ok=True)
    told = read_toml(Path(__file__).with_name("captions.toml"))
    for draw, number in tqdm(list(product(DRAWINGS, range(count))), "drawing", mininterval=2):
        if not (path := folder / f"{draw.__name__}_{number}.jpg").exists():
            rng = np.random.default_rng(zlib.crc32(path.name.encode()))
            draw(canvas := Canvas(rng, partial(_photograph, grounds, rng)))
            draft = path.with_suffix(".draft")
            canvas.developed().save(draft, "JPEG", quality=int(rng.integers(65, 95)))
            draft.replace(path)
        entry = told[draw.__name__]
        tiles.append(Example(MIXED_STYLE, "train", path, entry["label"], tuple(entry["captions"])))
    return tiles


def _grounds(examples: Sequence[Example]) -> dict[str, list[Example]]:
    wholes = [it for it in examples if it.split == "train" and not it.is_close_up]
    grounds = {kind: [it for it in wholes if it.label in of] for kind, of in GROUNDS.items()}
    if missing := [GROUNDS[kind][0] for kind, found in grounds.items() if not found]:
        raise TrainingError(
            f"Drawn tiles are painted over RSICD's {missing[0]} images, and the data has none. "
            "Add RSICD, or set drawn to 0."
        )
    return grounds


def _photograph(grounds: Mapping[str, Sequence[Example]], rng: Generator, kind: str) -> np.ndarray:
    """Part of a random image of that kind, since most are wider than a tile."""
    side = int(IMAGE_PX * rng.uniform(0.55, 1))
    left, top = rng.integers(0, IMAGE_PX - side + 1, 2).tolist()
    whole = grounds[kind][int(rng.integers(len(grounds[kind])))]
    part = replace(whole, box=(left, top, left + side, top + side))
    return np.rot90(load_pixels([part], IMAGE_PX)[0], int(rng.integers(4))).astype(float)
