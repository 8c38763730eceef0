"""Builds `dist/tilescribe-VERSION.zip` for QGIS. It needs only the standard library."""

from __future__ import annotations

import sys
from configparser import ConfigParser
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

ROOT = Path(__file__).resolve().parents[1]
MAX_BYTES = 25_000_000  # The plugin repository's limit.
CONTENTS = (
    ".secrets.baseline",  # The plugin repository honours it.
    "LICENSE",
    "README.md",
    "metadata.txt",
    "pyproject.toml",
    "__init__.py",
    "plugin.py",
    "py.typed",
    "CHANGELOG.md",
    "i18n/*.qm",
    "models/bundled/*/*.*",
    *(
        f"{package}/**/*.{suffix}"
        for package in ("api", "cli", "core", "models", "training", "ui")
        for suffix in ("py", "toml", "html", "svg", "txt")
    ),
)


def build(folder: Path) -> Path:
    """Write the ZIP into `folder`. The same files always give the same bytes."""
    metadata = ConfigParser(interpolation=None)
    metadata.read(ROOT / "metadata.txt", "utf-8")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"tilescribe-{metadata['general']['version']}.zip"
    with ZipFile(path, "w") as archive:
        for file in sorted({file for pattern in CONTENTS for file in ROOT.glob(pattern)}):
            entry = ZipInfo(f"tilescribe/{file.relative_to(ROOT).as_posix()}")
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, file.read_bytes(), ZIP_DEFLATED, 9)
    if (size := path.stat().st_size) > MAX_BYTES:
        path.unlink()
        sys.exit(f"The ZIP would have {size:,} bytes, and the limit is {MAX_BYTES:,}.")
    return path


if __name__ == "__main__":
    built = build(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "dist")
    print(f"{built} ({built.stat().st_size:,} bytes)")
