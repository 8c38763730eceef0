"""Random draws and their answers, as a tile layer's file keeps them.

GDAL hides the two tables. They outlast captioning again, and no job replaces a file that has them.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from string import ascii_uppercase

import numpy as np

from ..errors import StoreError
from ..layer import geopackage
from ..layer.fingerprint import Imagery
from ..layer.store import is_locked
from ..layer.tile_layer import TileLayer
from .sampling import FRAME, STRATA, UNJUDGED, draw_frame
from .subjects import Subject

DRAWS_TABLE = "gpkgext_tilescribe_checks"
WAIT_SECONDS = 4  # For other programs. An analyst is waiting too.
NOT_DRAWN = -1  # The index of a tile that is not in a frame.
_CREATE = (
    "CREATE TABLE IF NOT EXISTS gpkgext_tilescribe_checks"
    " (id INTEGER PRIMARY KEY, about TEXT NOT NULL, frame BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS gpkgext_tilescribe_answers"
    " (check_id INTEGER, tile INTEGER, answer INTEGER NOT NULL, PRIMARY KEY (check_id, tile))",
)


@dataclass(frozen=True, eq=False)
class Draw:
    """All the tiles that a check may ask about, in their order. It never changes once it is made.

    A tile is known by its image and its footprint, whatever its id or the raster's name.
    """

    subject: Subject
    seed: int
    images: tuple[Imagery, ...]
    precision: float  # Of a footprint's edges, in map units.
    frame: np.ndarray
    number: int = 0  # Counts from 1 in its file.
    answers: dict[int, int] = field(default_factory=dict)  # By index in the frame.

    def label(self, index: int) -> str:
        """Return what a tile is called, such as A12. The letters tell a file's draws apart."""
        repeats, letter = divmod(self.number - 1, len(ascii_uppercase))
        return f"{ascii_uppercase[letter] * (repeats + 1)}{index + 1}"

    def indexes(self, layer: TileLayer) -> np.ndarray:
        """Return the index in the frame of each of a layer's tiles, or `NOT_DRAWN`."""
        keys, order = self._keys(layer), np.argsort(self.frame["key"])
        nearest = order[np.searchsorted(self.frame["key"][order], keys).clip(max=len(order) - 1)]
        return np.where(self.frame["key"][nearest] == keys, nearest, NOT_DRAWN)

    def _keys(self, layer: TileLayer) -> np.ndarray:
        """Hash each tile's image and bounds."""
        numbers = {}
        for source in layer.settings.sources:
            alike = (n for n, image in enumerate(self.images) if image.is_same(source.imagery))
            is_known = source.imagery in self.images
            numbers[source.name] = (
                self.images.index(source.imagery) if is_known else next(alike, -1)
            )
        first = numbers[layer.settings.sources[0].name]
        images = [numbers.get(name, first) for name in layer.columns["source"]]
        # The offset keeps round coordinates away from where the floor jumps.
        edges = np.floor(np.nan_to_num(layer.bounds) / self.precision + 1 / math.pi)
        keys = np.zeros(len(layer), np.uint64)
        for column in np.c_[images, edges].astype(np.int64).view(np.uint64).T:
            keys = (keys ^ keys >> np.uint64(29) ^ column) * np.uint64(0x9E3779B97F4A7C15)
        return keys


def save_new_draw(
    layer: TileLayer, subject: Subject, seed: int, sizes: np.ndarray, chances: np.ndarray
) -> Draw:
    """Draw from the tiles that have a size, and save that. Both arrays are by position."""
    sources = layer.settings.sources
    precision = 2.0 ** round(math.log2(0.02 / sources[0].unit_m[1]))
    draw = Draw(subject, seed, tuple(each.imagery for each in sources), precision, np.empty(0))
    positions = np.flatnonzero(sizes)
    keys, firsts, copies = np.unique(draw._keys(layer)[positions], True, True)
    with geopackage.writing(layer.path, WAIT_SECONDS, _cannot_save) as file:
        # Answers to an earlier draw may have shaped these strata, so its waits must not come again.
        earlier = sum(each.subject == subject for each in _read(file, layer.path))
        random = np.random.RandomState([seed, earlier])
        sizes, chances = np.bincount(copies, sizes[positions]), chances[positions[firsts]]
        frame = draw_frame(keys, sizes, chances, random)
        images = [*map(asdict, draw.images)]
        about = {"subject": subject, "seed": seed, "images": images, "precision": precision}
        for statement in _CREATE:
            file.execute(statement)
        insert = "INSERT INTO gpkgext_tilescribe_checks (about, frame) VALUES (?, ?)"
        file.execute(insert, json.dumps(about), frame.tobytes())
        ((number,),) = file.execute("SELECT last_insert_rowid()")
    return replace(draw, frame=frame, number=number)


def save_answers(path: Path, draw: Draw, answers: Mapping[int, int]) -> None:
    """Save answers in one transaction, and note them in `draw`. `UNJUDGED` takes one back."""
    with geopackage.writing(path, WAIT_SECONDS, _cannot_save) as file:
        for index, answer in answers.items():
            insert = "INSERT OR REPLACE INTO gpkgext_tilescribe_answers VALUES (?, ?, ?)"
            file.execute(insert, draw.number, index, answer)
        file.execute("DELETE FROM gpkgext_tilescribe_answers WHERE answer = ?", UNJUDGED)
        saved = _answers(file, draw.number)
    draw.answers.clear()
    draw.answers.update(saved)


def read_draws(path: Path) -> list[Draw]:
    """Return a file's draws, oldest first. Raises `StoreError`."""
    with geopackage.reading(path) as file:
        return _read(file, path)


def _read(file: geopackage.GeoPackage, path: Path) -> list[Draw]:
    query = "SELECT id, about, frame FROM gpkgext_tilescribe_checks ORDER BY id"
    try:
        return (
            [_parse(file, *row) for row in file.execute(query)] if file.columns(DRAWS_TABLE) else []
        )
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise StoreError(
            f"The quick checks in {path.name} are damaged. Restore the file from a copy."
        ) from error


def _parse(file: geopackage.GeoPackage, number: int, text: str, packed: bytes) -> Draw:
    about, frame, answers = json.loads(text), np.frombuffer(packed, FRAME), _answers(file, number)
    if frame["stratum"].max() not in STRATA or not set(answers.values()) <= set(range(UNJUDGED)):
        raise ValueError(number)
    images = tuple(Imagery(each["name"], tuple(each["fingerprint"])) for each in about["images"])
    subject = Subject(*map(str, about["subject"]))
    return Draw(subject, about["seed"], images, float(about["precision"]), frame, number, answers)


def _answers(file: geopackage.GeoPackage, number: int) -> dict[int, int]:
    query = "SELECT tile, answer FROM gpkgext_tilescribe_answers WHERE check_id = ?"
    return dict(file.execute(query, number))


def _cannot_save(path: Path, cause: str) -> StoreError:
    remedy = "Close it in the other program" if is_locked(cause) else "Check that it is writable"
    return StoreError(f"The quick check cannot be saved in {path} ({cause}). {remedy}.")
