"""A GeoPackage as the SQLite database that it is, for what GDAL does not show or cannot do."""

from __future__ import annotations

import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring  # nosec B405

from ..errors import StoreError, first_line
from ..geometry import Bounds
from ..toolkit import Value
from .schema import METADATA_KEY, TABLE, needs_64_bits
from .store import cannot_read, cannot_write, is_locked, not_a_tile_layer

WAIT_SECONDS = 60  # How long a write waits for other programs, such as a search of a large layer.
READ_WAIT_SECONDS = 5  # As long as GDAL's readers wait.
TRY_SECONDS = 2  # A writer that waits keeps new readers out, so it must let go sooner than that.
GDAL_WAIT_OPTION = "SQLITE_BUSY_TIMEOUT"  # In milliseconds.
CHECKSUM_KEY, COLLECTIONS_KEY = "TILESCRIBE_EXPORT", "TILESCRIBE_COLLECTIONS"
_GDAL = "http://gdal.org"
_PLUMBING = ("gpkg_", "rtree_", "sqlite_", "ogr_empty_table")
_SQL_TYPES = {str: "TEXT", float: "REAL", int: "MEDIUMINT", bool: "BOOLEAN", bytes: "BLOB"}
_STYLES, _STYLE_NAME = "layer_styles", "TileScribe"
_STYLE_COLUMNS = {  # As QGIS makes them.
    "id": "INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL",
    "f_table_catalog": "TEXT(256)",
    "f_table_schema": "TEXT(256)",
    "f_table_name": "TEXT(256)",
    "f_geometry_column": "TEXT(256)",
    "styleName": "TEXT(30)",
    "styleQML": "TEXT",
    "styleSLD": "TEXT",
    "useAsDefault": "BOOLEAN",
    "description": "TEXT",
    "owner": "TEXT(30)",
    "ui": "TEXT(30)",
    "update_time": "DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))",
}


class GeoPackage:
    """An open file. It reads any table, and changes only a tile layer and our own styles."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path, self._database = path, database

    def tables(self) -> list[str]:
        """List all that holds data: layers, raster tables, views, projects and users' styles."""
        rows = self._database.execute(
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
        )
        names = [name for (name,) in rows if not name.startswith(_PLUMBING)]
        if self._has_style_table() and all(self._styles().values()):
            return [name for name in names if name != _STYLES]
        return names

    def columns(self, table: str) -> list[str]:
        """List a table's columns. One that does not exist has none."""
        rows = self._database.execute("SELECT name FROM pragma_table_info(?)", [table])
        return [name for (name,) in rows]

    def column(self, table: str, name: str) -> dict[int, Value]:
        """Return a column's values just as they are stored, by feature id."""
        query = f"SELECT rowid, {quoted(name)} FROM {quoted(table)}"  # nosec B608
        return dict(self._database.execute(query))

    def execute(self, statement: str, *values: Value) -> list[tuple[Any, ...]]:
        """Run a statement on a table that the caller keeps, and return its rows."""
        return self._database.execute(statement, values).fetchall()

    def has_other_metadata(self) -> bool:
        """Tell whether a program other than GDAL, such as QGIS, keeps a description here."""
        query = "SELECT 1 FROM gpkg_metadata WHERE md_standard_uri != ?"
        return bool(self._database.execute(query, [_GDAL]).fetchall())

    def seal(self, table: str = TABLE) -> None:
        """Record the tiles' checksum, by which `is_sealed` knows that nobody has edited them."""
        self.set_metadata(self._checksum(table), CHECKSUM_KEY, table)

    def is_sealed(self, table: str = TABLE) -> bool:
        """Tell whether the tiles are as they were when `seal` was called."""
        checksum = self.metadata(CHECKSUM_KEY, table)
        return bool(checksum) and checksum == self._checksum(table)

    def metadata(self, key: str, table: str = TABLE) -> str:
        """Return one of the items that GDAL reads as a tile layer's metadata, or else ""."""
        return self._metadata(table)[1].findtext(f"MDI[@key='{key}']", "")

    def set_metadata(self, text: str, key: str = METADATA_KEY, table: str = TABLE) -> None:
        """Set an item of `metadata`. Empty text removes it."""
        row_id, items, document = self._metadata(table)
        items[:] = [item for item in items if item.get("key") != key]
        if text:
            SubElement(items, "MDI", key=key).text = text
        update = "UPDATE gpkg_metadata SET metadata = ? WHERE id = ?"
        self._database.execute(update, [tostring(document, "unicode"), row_id])

    def save_style(self, qml: str, table: str = TABLE) -> None:
        """Have QGIS open a layer with the style `qml`, unless the user has saved one of their own.

        Ours is known by the checksum in its description, so one that was edited is the user's.
        """
        if not self.columns(_STYLES):
            self._create_style_table()
        if not self._has_style_table():  # Another program has taken the name.
            return
        styles = self._styles(table)
        self._database.executemany(
            "UPDATE layer_styles SET styleQML = ?, description = ? WHERE rowid = ?",
            [(qml, _signature(qml), row_id) for row_id, is_ours in styles.items() if is_ours],
        )
        if not styles:
            self._database.execute(
                "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name,"
                " f_geometry_column, styleName, styleQML, styleSLD, useAsDefault, description)"
                " SELECT '', '', table_name, column_name, ?, ?, '', 1, ?"
                " FROM gpkg_geometry_columns WHERE table_name = ?",
                [_STYLE_NAME, qml, _signature(qml), table],
            )

    def rename_field(self, old: str, new: str) -> None:
        """Give a field another name."""
        self._database.execute(f"ALTER TABLE tiles RENAME {quoted(old)} TO {quoted(new)}")

    def ensure_fields(self, fields: Mapping[str, type]) -> None:
        """Add those of `fields` that the layer lacks."""
        present = {name.lower() for name in self.columns(TABLE)}
        for name, kind in fields.items():
            if name.lower() not in present:
                sql_type = "INTEGER" if needs_64_bits(name, kind) else _SQL_TYPES[kind]
                self._database.execute(f"ALTER TABLE tiles ADD {quoted(name)} {sql_type}")

    def drop_field(self, name: str) -> None:
        """Remove a field that holds nothing. The SQLite of some builds of QGIS 3.22 leaves it."""
        if sqlite3.sqlite_version_info >= (3, 35):
            self._database.execute(f"ALTER TABLE tiles DROP {quoted(name)}")

    def update(
        self,
        fid: int,
        values: Mapping[str, Value],
        table: str = TABLE,
        provided: Mapping[str, Value] | None = None,
    ) -> None:
        """Change some fields of a feature, if it has the `provided` values."""
        changes = ", ".join(f"{quoted(name)} = ?" for name in values)
        conditions = " AND ".join(f"nullif({quoted(name)}, '') IS ?" for name in provided or ())
        update = f"UPDATE {quoted(table)} SET {changes} WHERE rowid = ? AND {conditions or 1}"  # nosec B608
        self._database.execute(update, [*values.values(), fid, *(provided or {}).values()])

    def delete(self, fids: Iterable[int]) -> None:
        """Remove features."""
        self._database.executemany("DELETE FROM tiles WHERE rowid = ?", zip(fids))

    def start_again(self, extent: Bounds | None) -> None:
        """Have new features' ids, and the layer's extent, go on from the features that are left."""
        if self.columns("sqlite_sequence"):
            self._database.execute("DELETE FROM sqlite_sequence WHERE name = 'tiles'")
        self._database.execute(
            "UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ? "
            "WHERE table_name = 'tiles'",
            extent or [None] * 4,
        )

    def _checksum(self, table: str) -> str:
        checksum = zlib.crc32(ascii(self.columns(table)).encode())
        query = f"SELECT * FROM {quoted(table)} ORDER BY rowid"  # nosec B608
        for row in self._database.execute(query):
            checksum = zlib.crc32(ascii(row).encode(), checksum)
        return f"{checksum:08x}"

    def _has_style_table(self) -> bool:
        return set(self.columns(_STYLES)) >= set(_STYLE_COLUMNS)

    def _create_style_table(self) -> None:
        columns = ", ".join(f"{name} {kind}" for name, kind in _STYLE_COLUMNS.items())
        self._database.execute(f"CREATE TABLE layer_styles ({columns})")
        self._database.execute(
            "INSERT OR REPLACE INTO gpkg_contents (table_name, data_type, identifier, srs_id)"
            " VALUES ('layer_styles', 'attributes', 'layer_styles', 0)"
        )

    def _styles(self, table: str | None = None) -> dict[int, bool]:
        """Tell for each style of a layer, or of the file, by its row, whether it is still ours."""
        rows = self._database.execute(
            "SELECT rowid, f_table_name, styleQML, description FROM layer_styles"
        )
        return {
            row_id: description == _signature(str(qml))
            for row_id, name, qml, description in rows
            if table in (None, name)
        }

    def _metadata(self, table: str) -> tuple[int, Element, Element]:
        """Return the row that holds the layer's metadata, its list of items, and all its XML."""
        rows = self._database.execute(
            "SELECT id, metadata FROM gpkg_metadata JOIN gpkg_metadata_reference ON md_file_id = id"
            " WHERE table_name = ? COLLATE NOCASE AND md_standard_uri = ?"
            " AND metadata NOT LIKE '%<!ENTITY%'",
            [table, _GDAL],
        )
        for row_id, text in rows.fetchall():
            # The query has left out any XML that declares an entity.
            document = fromstring(text)  # nosec B314
            if (items := document.find(f"Metadata/MDI[@key='{METADATA_KEY}']/..")) is not None:
                return row_id, items, document
        raise not_a_tile_layer(self._path)


def tables_of(path: Path) -> list[str]:
    """Return a file's `GeoPackage.tables`, or none if it is no database. Raises `StoreError`."""
    if not (os.path.isfile(path) and _is_database(path)):  # noqa: PTH113 (never raises)
        return []
    with reading(path) as file:
        return file.tables()


@contextmanager
def reading(path: Path) -> Iterator[GeoPackage]:
    """Open a file that exists. Raises `StoreError`."""
    try:
        with _connect(path, READ_WAIT_SECONDS) as database:
            yield GeoPackage(path, database)
    except (sqlite3.Error, SyntaxError) as error:
        raise cannot_read(path, first_line(error)) from error


@contextmanager
def writing(
    path: Path,
    wait_seconds: float | None = None,
    explain: Callable[[Path, str], StoreError] = cannot_write,
) -> Iterator[GeoPackage]:
    """Change a file in one transaction, once no other program is using it. Raises `StoreError`."""
    if not path.is_file():
        raise explain(path, "it has gone")
    try:
        with _connect(path, TRY_SECONDS) as database:
            # The spatial index's triggers name these, but call them only if a geometry changes.
            for name in ("IsEmpty", "MinX", "MaxX", "MinY", "MaxY"):
                database.create_function(f"ST_{name}", 1, lambda _: None)
            _begin(database, WAIT_SECONDS if wait_seconds is None else wait_seconds)
            yield GeoPackage(path, database)
            database.execute("COMMIT")
    except (sqlite3.Error, SyntaxError) as error:
        raise explain(path, first_line(error)) from error


def wait_for_turn(path: Path) -> None:
    """Return once no other program keeps a writer out. Raises `StoreError` if one stays."""
    with writing(path):
        pass


def _is_database(path: Path) -> bool:
    """Tell whether a file is one of SQLite's, whatever its name and however damaged."""
    try:  # To open it by other means would release the locks that this process holds on it.
        with _connect(path, 0) as database:
            database.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:
        return "not a database" not in str(error)
    return True


def _connect(path: Path, wait_seconds: float) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, wait_seconds, isolation_level=None))


def _begin(database: sqlite3.Connection, wait_seconds: float) -> None:
    deadline = time.monotonic() + wait_seconds
    while True:
        try:
            database.execute("BEGIN EXCLUSIVE")
            return
        except sqlite3.OperationalError as error:
            if not is_locked(str(error)) or time.monotonic() > deadline:
                raise
        time.sleep(TRY_SECONDS / 10)


def _signature(qml: str) -> str:
    return f"Made by TileScribe ({zlib.crc32(qml.encode()):08x})"


def quoted(name: str) -> str:
    """Return the name of a table or a column, for use in SQL."""
    return '"' + name.replace('"', '""') + '"'
