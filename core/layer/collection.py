"""A collection: the analyst's yes and no marks for one thing, kept in the tile layer's metadata."""

from __future__ import annotations

import json
import math
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import QueryError, StoreError
from ..geometry import Bounds
from ..shapes import Shape
from . import geopackage
from .carried import MOMENT_SLACK, SLACK
from .fingerprint import Imagery
from .hits import Hit
from .outlines import RECTANGLE_MOMENTS, moments_of
from .record import Record
from .schema import TABLE
from .store import Store, address_of_table, is_locked
from .tile_layer import BATCH, TileLayer

NOWHERE = -1  # The position of a mark that fits no tile of a layer.
WAIT_SECONDS = 4  # For other programs. An analyst is waiting too.


@dataclass(frozen=True)
class Mark:
    """Yes or no for one footprint of one image, whatever the tile's id or the raster's name."""

    is_yes: bool
    image: Imagery
    bounds: Bounds
    moments: tuple[float, ...]  # See `moments_of`.
    tile_id: str | None  # It only tells apart features that have the same footprint.
    space: str  # With the embedding, a mark also teaches in layers that lack its tile.
    embedding: bytes

    @classmethod
    def of(cls, hit: Hit, is_yes: bool) -> Mark:
        """Mark a tile. Raises `QueryError` if it lies nowhere."""
        tile, settings = hit.record, hit.layer.settings
        if not np.isfinite(tile.bounds).all():
            raise QueryError("A tile with no geometry cannot be marked. Draw its footprint first.")
        image = settings.source(tile.source, tile.bounds).imagery
        meaning = settings.embedding_space, tile.embedding or b""
        return cls(is_yes, image, tile.bounds, _moments(tile), tile.tile_id, *meaning)

    @property
    def ground(self) -> tuple[Imagery, Bounds, str | None]:
        """What it is a mark of."""
        return self.image, self.bounds, self.tile_id


@dataclass(frozen=True)
class Collection:
    """A thing to be found: the words that the ranking starts from, and the marks that teach it."""

    name: str
    query: str = ""
    marks: tuple[Mark, ...] = ()


def place(marks: Sequence[Mark], layer: TileLayer) -> np.ndarray:
    """Return the position of each mark's tile, or `NOWHERE`."""
    positions, is_same = np.full(len(marks), NOWHERE), cache(Imagery.is_same)
    pairs = list(_with_same_bounds(marks, layer.bounds)) if marks else []
    for start in range(0, len(pairs), BATCH):
        layer.prefetch([position for _, position in pairs[start : start + BATCH]])
        for number, position in pairs[start : start + BATCH]:
            mark, tile = marks[number], layer.record(position)
            if (
                (positions[number] == NOWHERE or tile.tile_id == mark.tile_id)
                and math.dist(_moments(tile), mark.moments) <= MOMENT_SLACK
                and is_same(mark.image, layer.settings.source(tile.source, tile.bounds).imagery)
            ):
                positions[number] = position
    return positions


def read_collections(layer: TileLayer) -> list[Collection]:
    """Return the collections that a layer's file now holds. Raises `StoreError`."""
    with geopackage.reading(layer.path) as file:
        return _parse(file.metadata(geopackage.COLLECTIONS_KEY, _table(layer, file)), layer.path)


def count_unplaced(store: Store) -> int:
    """Count the marks of a layer's collections that fit none of its tiles."""
    with geopackage.reading(store.path) as file:
        collections = _parse(file.metadata(geopackage.COLLECTIONS_KEY, store.table), store.path)
    if not (marks := [mark for collection in collections for mark in collection.marks]):
        return 0
    return int((place(marks, TileLayer(store, lambda _: None)) == NOWHERE).sum())


def write_collections(layer: TileLayer, collections: Sequence[Collection]) -> None:
    """Put `collections` in the place of all that a layer's file holds. Raises `StoreError`."""
    text = _to_json(collections) if collections else ""
    with geopackage.writing(layer.path, WAIT_SECONDS, _cannot_save) as file:
        file.set_metadata(text, geopackage.COLLECTIONS_KEY, _table(layer, file))


def _with_same_bounds(marks: Sequence[Mark], bounds: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the number of a mark and the position of a tile, wherever their bounds agree."""
    order = np.argsort(bounds[:, 0], kind="stable")
    wests = bounds[order, 0]
    for number, mark in enumerate(marks):
        slack = mark.bounds.width * SLACK
        column = order[slice(*wests.searchsorted(np.add(mark.bounds.west, [-slack, slack])))]
        for position in column[(abs(bounds[column] - mark.bounds) <= slack).all(1)].tolist():
            yield number, position


def _moments(tile: Record) -> tuple[float, ...]:
    if not tile.outline:
        return RECTANGLE_MOMENTS
    return tuple(moments_of(Shape.of(tile.outline)).round(4).tolist())


def _table(layer: TileLayer, file: geopackage.GeoPackage) -> str:
    named = (name for name in file.tables() if address_of_table(layer.path, name) == layer.address)
    return next(named, TABLE)


def _to_json(collections: Sequence[Collection]) -> str:
    images = dict.fromkeys(mark.image for collection in collections for mark in collection.marks)
    numbers = {image: number for number, image in enumerate(images)}

    def saved(mark: Mark) -> dict[str, Any]:
        embedding = b64encode(mark.embedding).decode()
        return vars(mark) | {"image": numbers[mark.image], "embedding": embedding}

    listed = [vars(each) | {"marks": [*map(saved, each.marks)]} for each in collections]
    return json.dumps({"images": [*map(asdict, images)], "collections": listed})


def _parse(text: str, path: Path) -> list[Collection]:
    if not text:
        return []

    def mark(saved: dict[str, Any]) -> Mark:
        return Mark(
            is_yes=bool(saved["is_yes"]),
            image=images[saved["image"]],
            bounds=Bounds(*map(float, saved["bounds"])),
            moments=tuple(np.array(saved["moments"], dtype=float).reshape(4).tolist()),
            tile_id=saved["tile_id"],
            space=str(saved["space"]),
            embedding=b64decode(saved["embedding"]),
        )

    try:
        saved = json.loads(text)
        images = [
            Imagery(**image | {"fingerprint": tuple(image["fingerprint"])})
            for image in saved["images"]
        ]
        return [
            Collection(str(each["name"]), str(each["query"]), tuple(map(mark, each["marks"])))
            for each in saved["collections"]
        ]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise StoreError(
            f"The collections in {path.name} are damaged. Restore the file from a copy."
        ) from error


def _cannot_save(path: Path, cause: str) -> StoreError:
    remedy = "Close it in the other program" if is_locked(cause) else "Check that it is writable"
    return StoreError(f"The collection cannot be saved in {path} ({cause}). {remedy}.")
