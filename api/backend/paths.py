"""Gives pyogrio a file under a name that it cannot misread."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_ALIAS = "tiles"


@contextmanager
def literal(path: Path) -> Iterator[Path]:
    """Yield a path to read or write in the place of `path`.

    pyogrio takes a path for a URL, and so cuts it at "!" and ";". Such a file and its sidecars get
    links with plain names, and any new ones are moved into place afterwards.
    """
    path = path.absolute()
    if path.drive or not (set("!;\t\r\n") & set(str(path)) and path.parent.is_dir()):
        yield path
        return
    stem, suffix = (path.stem, path.suffix) if path.suffix[1:].isalnum() else (path.name, "")
    with TemporaryDirectory() as folder:
        for part in path.parent.iterdir():
            if stem in (part.stem, part.name):
                Path(folder, _ALIAS + part.name.removeprefix(stem)).symlink_to(part)
        yield Path(folder, _ALIAS + suffix)
        for part in Path(folder).iterdir():
            if not part.is_symlink():
                shutil.move(part, path.with_name(stem + part.suffix))
