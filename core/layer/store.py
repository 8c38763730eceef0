"""The Store protocol, which reads and writes a tile layer, and the errors that stores share."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..errors import StoreError
from ..geometry import Bounds, Polygon
from ..shapes import POLYGON, Shape
from .record import Record
from .schema import FIELDS, TABLE

RECTANGLE_SHARE = 1 - 1e-6  # A polygon that fills so much of its bounds is a rectangle.
_TABLE_MARK = "|layername="
_CHECK_DISK = "Check that the disk has room and that the folder is writable."


@dataclass(frozen=True, eq=False)
class Table:
    """A layer's features as columns, which take far less memory than a record for each."""

    fids: list[int]
    columns: dict[str, list[Any]]  # By field, with None for null.
    bounds: np.ndarray  # (features, 4). NaN where a feature has no geometry.
    outlines: Mapping[int, Polygon | Shape]  # By position, for those that are not rectangles.

    def __len__(self) -> int:
        return len(self.fids)

    def record(self, position: int, own_fields: Iterable[str] = FIELDS) -> Record:
        """Return one feature. Any but `own_fields` are the user's, and those not read are null."""
        return record_at(
            self.columns, position, own_fields, self.fids[position], *self.place(position)
        )

    def place(self, position: int) -> tuple[Bounds, Polygon | Shape | None]:
        """Return one feature's bounds, and its outline unless it fills them."""
        return Bounds(*self.bounds[position].tolist()), self.outlines.get(position)

    def with_footprints(self) -> Table:
        """Return a layer of features as its run made it.

        An export has their own points or lines as its geometry, and their footprints in a field.
        """
        bounds, outlines = self.bounds.copy(), dict(self.outlines)
        for position, wkb in enumerate(self.columns["footprint_wkb"]):
            if (shape := stored_shape(wkb)) and shape.kind == POLYGON:
                bounds[position], outlines[position] = shape.bounds, as_outline(shape)
        return replace(self, bounds=bounds, outlines=outlines)


class Store(Protocol):
    """A GeoPackage. Each call opens and closes it, and raises `StoreError` on any fault."""

    path: Path
    table: str  # The tile layer's name within the file.

    def layer_names(self) -> list[str]:
        """List the file's vector layers."""

    def create(
        self,
        crs_wkt: str,
        metadata: str,
        fields: Mapping[str, type] = FIELDS,
        geometry_type: str = POLYGON,
    ) -> None:
        """Make a new file with an empty tile layer."""

    def metadata(self) -> str | None:
        """Return the text that `create` kept, if the tile layer has any."""

    def crs_wkt(self) -> str:
        """Return the tile layer's CRS, or "" where it has none."""

    def fields(self) -> dict[str, type]:
        """Return the type of each field, the user's own too. Dates and times count as text."""

    def read(self, fields: Sequence[str]) -> Table:
        """Read every feature's footprint and some of its fields."""

    def append(self, records: Sequence[Record]) -> None:
        """Add all the records in one transaction."""


def record_at(
    columns: Mapping[str, Sequence[Any]],
    position: int,
    own_fields: Iterable[str],
    fid: int,
    bounds: Bounds,
    outline: Polygon | Shape | None,
) -> Record:
    """Return one row of some columns. Any but `own_fields` are the user's."""
    values = {name: column[position] for name, column in columns.items()}
    own = {name: values.pop(name) for name in own_fields if name in values}
    return Record(bounds, fid=fid, outline=outline, user_fields=values, **own)


def stored_shape(wkb: bytes | None) -> Shape | None:
    """Read the geometry in a field. A user can put anything there, which then counts as none."""
    try:
        return Shape.from_wkb(wkb)
    except (struct.error, ValueError, RecursionError):
        return None


def as_outline(shape: Shape) -> Polygon | Shape:
    """Return polygons as a `Table` holds them: a `Shape` only if there are several."""
    if len(shape.parts) > 1:
        return shape
    return Polygon(tuple(tuple(map(tuple, ring.tolist())) for ring in shape.parts[0]))


def address_of_table(path: Path, table: str) -> Path:
    """Name a tile layer: by its file alone, or as QGIS does if its table has another name."""
    return path if table == TABLE else Path(f"{path}{_TABLE_MARK}{table}")


def open_table(address: Path, open_store: Callable[[Path, str], Store]) -> Store:
    """Return the tile layer that `address` names. A file alone means `tiles`, even if renamed."""
    file, _, table = str(address).partition(_TABLE_MARK)
    store = open_store(Path(file), table or TABLE)
    if table or not store.path.is_file() or TABLE in (names := store.layer_names()):
        return store
    renamed = [name for name in names if open_store(store.path, name).metadata()]
    if len(renamed) > 1:
        raise StoreError(
            f"{store.path.name} holds the tile layers {', '.join(renamed)}. "
            f'Name one, as in "{address_of_table(store.path, renamed[0])}".'
        )
    return open_store(store.path, renamed[0]) if renamed else store


def was_interrupted(path: Path) -> bool:
    """Tell whether a commit is unfinished. Only a connection that may write can roll it back."""
    return Path(f"{path}-journal").exists() and path.exists()


def is_undefined(crs_wkt: str) -> bool:
    """Tell whether this is one of the placeholders that a GeoPackage holds in place of no CRS."""
    return '["undefined ' in crs_wkt[:40].lower()


def not_a_tile_layer(path: Path) -> StoreError:
    """Return the error for a file that holds no tile layer."""
    return StoreError(
        f"{path.name} is not a TileScribe tile layer. Choose a GeoPackage that captioning made."
    )


def not_text(path: Path) -> StoreError:
    """Return the error for a layer whose text is in another encoding than a GeoPackage's."""
    return StoreError(
        f"{path.name} holds text that is not UTF-8. Retype it in the attribute table, or restore "
        "the file."
    )


def missing_field(path: Path, field: str) -> StoreError:
    """Return the error for a tile layer from which one of our fields has been deleted."""
    return StoreError(
        f"{path.name} has lost its {field} field, or that has another type. Restore it, or caption "
        "into a new file."
    )


def is_locked(cause: str) -> bool:
    """Tell whether SQLite's message means that another connection is in the way."""
    return "is locked" in cause


def cannot_read(path: Path, cause: str) -> StoreError:
    """Return the error for a file that does not open."""
    if is_locked(cause):
        return StoreError(f"Another program has locked {path.name}. Close it there, and try again.")
    return StoreError(
        f"{path.name} cannot be read as a GeoPackage ({cause}). Choose one that captioning made."
    )


def cannot_write(path: Path, cause: str) -> StoreError:
    """Return the error for a failed change to a tile layer."""
    remedy = "Close it in the program that is using it." if is_locked(cause) else _CHECK_DISK
    return StoreError(
        f"{path} cannot be written ({cause}). {remedy} Finished tiles are kept, and the run can "
        "be resumed."
    )


def cannot_create(path: Path, cause: str) -> StoreError:
    """Return the error for a new file that could not be written whole."""
    return StoreError(f"{path.name} cannot be written ({cause}). {_CHECK_DISK}")
