"""The tile layer format, and the Store protocol that reads and writes it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ..errors import StoreError
from ..geometry import Bounds
from .schema import UNFAMILIAR  # noqa: F401

FORMAT_VERSION = 1
LAYER = "tiles"
METADATA_KEY = "TILESCRIBE"
CAPTIONED, FAILED = "captioned", "failed"

FIELDS: dict[str, type] = {
    "tile_id": str,
    "source": str,
    "resolution_m": float,
    "row": int,
    "col": int,
    "status": str,
    "caption": str,
    "model_caption": str,
    "review": str,
    "confidence": float,
    "theme": str,
    "embedding": bytes,
}


@dataclass(frozen=True)
class Record:
    """One feature of the layer. A field that `values` lacks is null."""

    bounds: Bounds
    values: dict[str, Any]


class Store(Protocol):
    """A GeoPackage. Each call opens and closes it, and raises `StoreError` on any fault."""

    path: Path

    def __init__(self, path: Path) -> None: ...

    def layer_names(self) -> list[str]:
        """The file's vector layers."""

    def create(self, crs_wkt: str, metadata: str) -> None:
        """Make a new file with an empty tile layer."""

    def metadata(self) -> str | None:
        """The text that `create` kept, if the tile layer has any."""

    def crs_wkt(self) -> str:
        """The tile layer's CRS, or "" where it has none."""

    def delete(self, fids: Sequence[int]) -> None:
        """Remove features in one transaction."""

    def append(self, records: Sequence[Record]) -> None:
        """Add all the records in one transaction."""

    def read(self, fields: Sequence[str]) -> dict[str, list[Any]]:
        """Whole columns by name, with None for null.

        The feature ids always come, under "fid". The name "bounds" asks for each one's `Bounds`.
        """


def read_settings(store: Store) -> dict[str, Any]:
    """The settings of the run that made a tile layer. Raises unless this release can read it."""
    if not store.path.is_file():
        raise StoreError(
            f"There is no file {store.path}. Check the path, or caption a raster first."
        )
    try:
        settings = json.loads((store.metadata() or "") if LAYER in store.layer_names() else "")
        newer = settings["format"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise not_ours(store.path) from error
    if newer:
        raise StoreError(
            f"{store.path.name} has format {settings['format']}, and this TileScribe reads up to "
            f"{FORMAT_VERSION}. Upgrade TileScribe."
        )
    return settings


def was_interrupted(path: Path) -> bool:
    """Whether a commit is unfinished. Only a connection that may write can roll it back."""
    return Path(f"{path}-journal").exists() and path.exists()


def is_undefined(crs_wkt: str) -> bool:
    """Whether this is one of the placeholders that a GeoPackage holds in place of no CRS."""
    return '["undefined ' in crs_wkt[:40].lower()


def not_ours(path: Path) -> StoreError:
    """The error for a file that holds no tile layer."""
    return StoreError(
        f"{path.name} is not a TileScribe tile layer. Choose a GeoPackage that captioning made."
    )


def missing_field(path: Path, field: str) -> StoreError:
    """The error for a tile layer that has been edited out of shape."""
    return StoreError(f"{path.name} has lost its {field} field. Restore it, or caption again.")


def cannot_read(path: Path, cause: str) -> StoreError:
    """The error for a file that does not open."""
    return StoreError(
        f"{path.name} cannot be read as a GeoPackage ({cause}). Choose one that captioning made."
    )


def cannot_write(path: Path, cause: str) -> StoreError:
    """The error for a failed write."""
    return StoreError(
        f"{path} cannot be written ({cause}). Check that the disk has room and that the folder is "
        "writable. Finished tiles are kept, and the run can be resumed."
    )
