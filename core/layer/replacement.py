"""The one way in which a job changes what is at its output, and the rules on what may be lost."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import StoreError
from ..files import (
    check_writable,
    copy_permissions,
    files_in,
    has_content,
    is_same_file,
    stamp_of,
)
from ..imagery.locations import locate
from . import geopackage
from .claim import claim, hidden_beside
from .inventory import Inventory
from .schema import TABLE
from .store import Store

CHIP_LIST, ZONES_TABLE = "dataset.json", "zones"
_CHIP_EXPORT_FILES = ("tile_*.png", "tile_*.pgw", "tile_*.png.aux.xml", CHIP_LIST)
_SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")
_SHAPEFILE_SIDE_FILES = (".prj", ".qix", ".sbn", ".sbx")
_MATCH_FIELDS = {"rank", "score", "tile_id", "model_caption"}  # Those of a saved search.


@dataclass(frozen=True)
class Destination:
    """A file or folder that a job is to write. A link stands for what it leads to.

    What is there is replaced only with `overwrite`. Even then it is refused if the job reads it,
    if the front end has it open, or if it holds anything that TileScribe cannot make again.
    """

    path: Path
    overwrite: bool
    open_store: Callable[[Path], Store]
    inputs: Collection[str | Path] = ()
    files_in_use: Collection[Path] = ()
    files_in_edit: Collection[Path] = ()
    # Whether the job gives the new file the old one's verdicts and fields. Collections then follow.
    carries_annotations: bool = False
    claimed: bool = False

    @property
    def real_path(self) -> Path:
        """The path with every link followed."""
        return Path(os.path.realpath(self.path))

    @contextmanager
    def claiming(self) -> Iterator[Destination]:
        """Yield this destination, which no other job can then write. Raises `StoreError`."""
        check_writable(self.real_path)
        with nullcontext() if self.claimed else claim(self.real_path):
            yield replace(self, claimed=True)

    def check(self) -> None:
        """Raise `StoreError` if `replacing` would refuse. Nothing is changed."""
        self._check_loss(self.real_path)

    def check_revision(self) -> None:
        """Raise `StoreError` if `revising` would refuse. Nothing is changed."""
        self._check_inputs(self.real_path)
        self.check_not_in_edit()
        with geopackage.reading(self.path) as file:
            tables = file.tables()
        if TABLE not in tables or self.open_store(self.path).metadata() is None:
            raise _other_data(self.path, tables)

    def check_not_in_edit(self) -> None:
        """Raise `StoreError` if the front end has unsaved edits of the file."""
        if any(is_same_file(self.path, file) for file in self.files_in_edit):
            raise StoreError(f"{self.path} is being edited. Save or discard the edits first.")

    def check_matches(self, table: str | None) -> None:
        """Raise `StoreError` unless the front end may save a search as `table`, or as the file."""
        path = self.real_path
        if table is None:
            self._check_inputs(path)
        tables = geopackage.tables_of(path)
        if not (replaced := [name for name in tables if (table or name).lower() == name.lower()]):
            return
        with geopackage.reading(path) as file:
            columns = {name: set(file.columns(name)) for name in replaced}
        if any("embedding" in names for names in columns.values()):
            raise StoreError(
                f"The output would replace the tile layer {path}. Choose another name."
            )
        if lost := [name for name, names in columns.items() if not names >= _MATCH_FIELDS]:
            raise _other_data(path, lost)

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield a draft to write, which takes its real name only once it is whole.

        Files written beside the draft, such as the parts of a Shapefile, move with it.
        """
        path, folder = self.real_path, hidden_beside(self.real_path, ".draft")
        with self.claiming():
            self.check()
            try:
                shutil.rmtree(folder, ignore_errors=True)  # A job that was killed left it.
                for part in (folder, new := folder / "new", old := folder / "old"):
                    part.mkdir(0o700)
                yield new / path.name
                moves = {
                    draft: Path(os.path.realpath(path.with_name(draft.name)))
                    for draft in new.iterdir()
                }
                for draft, target in moves.items():
                    self._check_loss(target)
                    if draft.is_dir() and target.is_file() and has_content(target):
                        raise StoreError(f"{target} is a file, not a folder. Choose another name.")
                    if self.carries_annotations:
                        _copy_collections(target, draft)
                    _finish(draft, target)
                for part in filter(Path.is_file, [*moves.values(), *_side_files(path)]):
                    part.replace(part)  # Windows refuses one that is open, before any changes.
                for stale in _side_files(path):
                    stale.unlink(missing_ok=True)
                for draft, target in moves.items():
                    if target.is_dir() or (draft.is_dir() and target.exists()):
                        target.replace(old / draft.name)
                    draft.replace(target)
            except OSError as error:
                raise StoreError(
                    f"{self.path} cannot be written ({error.strerror}). "
                    "Check that the disk has room and that no program has it open."
                ) from error
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def revising(self, inventory: Inventory) -> Iterator[geopackage.GeoPackage]:
        """Yield the file, to change its tiles in one transaction. All else in it stays as it is.

        It is refused if anyone has written to it since `inventory` was taken.
        """
        with self.claiming():
            self.check_revision()
            with geopackage.writing(self.real_path) as file:
                if stamp_of(self.real_path) != inventory.stamp:
                    raise StoreError(
                        f"Another program is changing {self.path}. Let it finish, and try again."
                    )
                yield file

    def _check_inputs(self, path: Path) -> None:
        locations = filter(None, (locate(str(address)) for address in self.inputs))
        if any(is_same_file(path, location.path) for location in locations):
            raise StoreError(f"{path} is what the output is made from. Choose another name.")

    def _check_loss(self, path: Path) -> None:
        check_writable(path)
        if not has_content(path):
            return
        self._check_inputs(path)
        if path.is_dir() and not all(map(_is_part_of_chip_export, files_in(path))):
            raise StoreError(f"The folder {path} holds other files. Choose a new folder.")
        if not self.overwrite:
            raise StoreError(f"{path} already exists. Overwrite it, or choose another name.")
        if any(is_same_file(path, file) for file in self.files_in_use):
            raise StoreError(f"{path} is open in the project. Remove that layer first.")
        if tables := geopackage.tables_of(path):
            self._check_database(path, tables)

    def _check_database(self, path: Path, tables: list[str]) -> None:
        if tables == [ZONES_TABLE] and _is_unedited_summary(path):
            return
        store = self.open_store(path)
        if tables != [TABLE] or store.metadata() is None:
            raise _other_data(path, [name for name in tables if name != TABLE] or tables)
        with geopackage.reading(path) as file:
            if file.has_other_metadata():
                raise _other_data(path, ["a description of the layer"])
            if file.metadata(geopackage.COLLECTIONS_KEY) and not self.carries_annotations:
                raise _other_data(path, ["your collections"])
            if file.is_sealed():
                return
        inventory = Inventory(store)
        if inventory.drawn or (inventory.holds_users_work and not self.carries_annotations):
            raise StoreError(
                f"{path} holds reviews, fields or features of your own, which would be lost. "
                "Choose another name."
            )


def _other_data(path: Path, tables: Collection[str]) -> StoreError:
    return StoreError(
        f"{path} holds other data than a TileScribe tile layer ({', '.join(tables)}), which would "
        "be lost. Choose another name."
    )


def _copy_collections(old: Path, new: Path) -> None:
    if geopackage.tables_of(old):
        with geopackage.reading(old) as file:
            text = file.metadata(geopackage.COLLECTIONS_KEY)
        if text:
            with geopackage.writing(new) as file:
                file.set_metadata(text, geopackage.COLLECTIONS_KEY)


def _is_unedited_summary(path: Path) -> bool:
    with suppress(StoreError), geopackage.reading(path) as file:  # A user's zones have no seal.
        return file.is_sealed(ZONES_TABLE) and not file.has_other_metadata()
    return False


def _is_part_of_chip_export(file: Path) -> bool:
    return any(map(file.match, _CHIP_EXPORT_FILES))


def _finish(draft: Path, target: Path) -> None:
    """Get the draft onto the disk, and make it no more readable than what it replaces."""
    if draft.is_file():
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
    if target.exists() and target.is_dir() == draft.is_dir():
        copy_permissions(target, draft)


def _side_files(path: Path) -> list[Path]:
    """List the logs and indexes of the old file, which programs would apply to the new one."""
    parts = _SHAPEFILE_SIDE_FILES if path.suffix.lower() == ".shp" and path.exists() else ()
    return [*(Path(f"{path}{end}") for end in _SQLITE_SIDE_FILES), *map(path.with_suffix, parts)]
