"""Cuts the tiles of `labels/` again, from the public repositories that hold their imagery."""

from __future__ import annotations

import shutil
import subprocess  # nosec B404
from io import BytesIO
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image
from tqdm import tqdm

from ...core.errors import TrainingError
from .examples import IMAGE_PX

JPEG_QUALITY = 87  # As the tiles were saved when they were labelled.


class Origin(msgspec.Struct):
    """Where a tile's pixels come from."""

    repository: str  # owner/name on GitHub
    commit: str
    files: list[str]  # One image, or four that lie two by two, in reading order.
    window: tuple[int, int, int]  # Left, top and side, in pixels.


class _Tile(msgspec.Struct):
    filename: str
    origin: Origin


class _Listing(msgspec.Struct):
    images: list[_Tile]


def cut_tiles(listing: Path, clones: Path, output: Path) -> int:
    """Write the data set that `listing` describes into `output`, and return its number of tiles.

    `clones` holds each repository as OWNER/NAME. Tiles that are already there are kept.
    """
    tiles = msgspec.json.decode(listing.read_bytes(), type=_Listing).images
    repositories = sorted({tile.origin.repository for tile in tiles})
    if missing := [name for name in repositories if not (clones / name).is_dir()]:
        raise TrainingError(
            f"{clones} has no clone of {', '.join(missing)}. "
            "In that folder, clone each from GitHub with git clone --bare, into OWNER/NAME."
        )
    (output / "images").mkdir(parents=True, exist_ok=True)
    for tile in tqdm(tiles, "cutting", mininterval=2):
        if not (path := output / "images" / tile.filename).exists():
            draft = path.with_suffix(".draft")
            cut_tile(tile.origin, clones).save(draft, "JPEG", quality=JPEG_QUALITY)
            draft.replace(path)
    shutil.copyfile(listing, output / listing.name)
    return len(tiles)


def cut_tile(origin: Origin, clones: Path) -> Image.Image:
    """Return the origin's window, resized to a tile."""
    parts = [_read_rgb(origin, file, clones) for file in origin.files]
    pixels = parts[0] if len(parts) == 1 else np.vstack([*map(np.hstack, (parts[:2], parts[2:]))])
    left, top, side = origin.window
    window = Image.fromarray(pixels[top : top + side, left : left + side])
    return window.resize((IMAGE_PX, IMAGE_PX), Image.Resampling.BICUBIC)


def _read_rgb(origin: Origin, file: str, clones: Path) -> np.ndarray:
    clone, blob = clones / origin.repository, f"{origin.commit}:{file}"
    command = ["git", "-C", str(clone), "cat-file", "blob", "--end-of-options", blob]
    shown = subprocess.run(command, capture_output=True, check=False)  # nosec B603
    if shown.returncode:
        raise TrainingError(f"{clone} has no {blob}. Clone it again, with all its history.")
    with Image.open(BytesIO(shown.stdout)) as image:
        return np.asarray(image.convert("RGB"))  # A fourth band is near-infrared or alpha.
