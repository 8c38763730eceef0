"""Cuts the tiles that `labels/` describes: `cut_tiles.py CLONES DATA`. See docs/labels.md."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

from tilescribe import TileScribeError
from tilescribe.training.data.origins import cut_tiles
from tilescribe.training.data.relabelling import RELABELLED_FILE

LABELS = Path(__file__).resolve().parents[1] / "labels"

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    clones, data = map(Path, sys.argv[1:])
    try:
        for listing in sorted(LABELS.glob("dataset_*.json")):
            folder = data / listing.stem.removeprefix("dataset_")
            print(f"{folder} holds {cut_tiles(listing, clones, folder):,} tiles.")
    except TileScribeError as error:
        sys.exit(f"Error: {error}")
    shutil.copy(LABELS / RELABELLED_FILE, data / "grid")
