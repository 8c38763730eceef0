"""The one way in which a job puts a new file in place, and the rules on what may be lost."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import StoreError
from ..files import check_writable, has_content, is_same_file
from .schema import TABLE
from .store import Store

CHIP_LIST = "dataset.json"
_CHIP_EXPORT_FILES = ("tile_*.png", "tile_*.pgw", "tile_*.png.aux.xml", CHIP_LIST)
_SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")


@dataclass(frozen=True)
class Destination:
    """A file or folder that a job is to write.

    What is there is replaced only with `overwrite`. Even then it is refused if the job reads it,
    if the front end has it open, or if it is a GeoPackage or folder that holds other data.
    """

    path: Path
    overwrite: bool
    open_store: Callable[[Path], Store]
    inputs: Collection[str | Path] = ()
    files_in_use: Collection[Path] = ()

    def check(self) -> None:
        """Raise `StoreError` if `replacing` would refuse. Nothing is changed."""
        check_writable(self.path)
        self._check_loss(self.path)

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield a draft to write, which takes its real name only once it is whole.

        Files written beside the draft, such as the parts of a Shapefile, move with it.
        """
        self.check()
        try:
            with tempfile.TemporaryDirectory(prefix=".tilescribe-", dir=self.path.parent) as folder:
                new, old = Path(folder, "new"), Path(folder, "old")
                new.mkdir()
                old.mkdir()
                yield new / self.path.name
                moves = {draft: self.path.with_name(draft.name) for draft in new.iterdir()}
                for target in moves.values():
                    self._check_loss(target)
                for draft, target in moves.items():
                    if target.is_dir() or (draft.is_dir() and target.exists()):
                        target.replace(old / target.name)
                    for suffix in _SQLITE_SIDE_FILES:  # SQLite would apply them to the new file.
                        Path(f"{target}{suffix}").unlink(missing_ok=True)
                    draft.replace(target)
        except OSError as error:
            raise StoreError(
                f"{self.path} cannot be written ({error.strerror}). "
                "Check that the disk has room and that no program has it open."
            ) from error

    def _check_loss(self, path: Path) -> None:
        if not has_content(path):
            return
        if any(is_same_file(path, file) for file in self.inputs):
            raise StoreError(f"{path} is what the output is made from. Choose another name.")
        if path.is_dir() and not _holds_only_chips(path):
            raise StoreError(f"The folder {path} holds other files. Choose a new folder.")
        if not self.overwrite:
            raise StoreError(f"{path} already exists. Overwrite it, or choose another name.")
        if any(is_same_file(path, file) for file in self.files_in_use):
            raise StoreError(f"{path} is open in the project. Remove that layer first.")
        if path.suffix.lower() == ".gpkg" and _holds_other_data(self.open_store(path)):
            raise StoreError(
                f"{path} holds other data than tiles, which would be lost. Choose another name."
            )


def _holds_only_chips(folder: Path) -> bool:
    files = (file for file in folder.rglob("*") if file.is_file())
    return all(any(map(file.match, _CHIP_EXPORT_FILES)) for file in files)


def _holds_other_data(store: Store) -> bool:
    with suppress(StoreError):  # What is no GeoPackage at all may be replaced on request.
        names = set(store.layer_names()) - {"layer_styles"}
        return names != {TABLE} or store.metadata() is None
    return False
