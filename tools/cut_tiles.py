"""Cuts the tiles that `labels/` describes: `cut_tiles.py CLONES OUTPUT`. See docs/labels.md."""

from __future__ import annotations

import sys
from pathlib import Path

from tilescribe import TileScribeError
from tilescribe.training.data.origins import cut_tiles

LISTING = Path(__file__).resolve().parents[1] / "labels" / "dataset_grid.json"

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        print(f"{sys.argv[2]} holds {cut_tiles(LISTING, *map(Path, sys.argv[1:])):,} tiles.")
    except TileScribeError as error:
        sys.exit(f"Error: {error}")
