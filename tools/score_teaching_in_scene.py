"""Teaches one label of a real scene under a new name, and counts the tiles that take that name.

`score_teaching_in_scene.py RASTER LETTER [MODEL]`, with a scene and a letter of `real_scenes.toml`.
"""

from __future__ import annotations

import json
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import tilescribe
from score_scenes import TRUTH, label_of
from tilescribe.cli.main import main as run_command
from tilescribe.models.folder import DEFAULT_MODEL

WORD, TAUGHT_SHARE = "novelties", 0.6


def caption(raster: str, model: str, layer: Path) -> list[tilescribe.Record]:
    """Caption the raster, and return every tile."""
    tilescribe.caption(raster, layer, model=model)
    return [hit.record for hit in tilescribe.search(layer)]


def score(raster: str, letter: str, base: str, export: dict[str, Any], folder: Path) -> None:
    """Teach from an export, and print how many of the untaught tiles take the word."""
    folder.with_suffix(".json").write_text(json.dumps(export), "utf-8")
    start = time.perf_counter()
    run_command(["train", "finetune", f"--base={base}", f"--data={folder}.json", f"-o{folder}"])
    seconds = round(time.perf_counter() - start)
    taught = {image["tile_id"] for image in export["images"] if image["review"]}
    named: dict[str, list[bool]] = {"of the label": [], "of others": [], "unlabelled": []}
    for tile in caption(raster, str(folder), folder.with_suffix(".gpkg")):
        if tile.tile_id not in taught:
            group = {letter: "of the label", ".": "unlabelled"}.get(label_of(tile), "of others")
            named[group].append(WORD in (tile.caption or ""))
    counts = {group: f"{sum(flags)} of {len(flags)}" for group, flags in named.items()}
    print(json.dumps({folder.name: {"taught": len(taught), "seconds": seconds, **counts}}))


def main(raster: str, letter: str, base: str = DEFAULT_MODEL) -> None:
    """Teach with the scene's unreviewed tiles, and then without them."""
    if letter not in TRUTH["scenes"].get(Path(raster).name, ""):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        layer, listing = Path(scratch, "base.gpkg"), Path(scratch, "tiles.json")
        tiles = caption(raster, base, layer)
        labelled = [tile.tile_id for tile in tiles if label_of(tile) == letter]
        chosen = random.Random(0).sample(labelled, round(TAUGHT_SHARE * len(labelled)))
        tilescribe.export(layer, listing, format="rsicd")
        export = json.loads(listing.read_bytes())
        reviewed = [image for image in export["images"] if image["tile_id"] in chosen]
        for image in reviewed:
            image.update(review="corrected", sentences=[f"there are many {WORD}"])
        score(raster, letter, base, export, Path(scratch, "with unreviewed"))
        score(raster, letter, base, export | {"images": reviewed}, Path(scratch, "without"))


if __name__ == "__main__":
    main(*sys.argv[1:])
