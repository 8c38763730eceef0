"""Georeferenced chips with their captions, in the JSON layouts that `tilescribe train` reads."""

from __future__ import annotations

import html
import json
from collections.abc import Mapping
from pathlib import Path

from ..errors import StoreError
from ..geometry import Bounds
from ..layer.pictures import Pictures
from ..layer.record import Record
from ..layer.replacement import CHIP_LIST
from ..text import tokens
from .batch import ExportBatch


def write_rsicd(batch: ExportBatch, path: Path) -> None:
    """Write RSICD's layout: each image with its sentences."""
    json_path, chips = _write_chips(batch, path)
    images = [
        {
            "imgid": number,
            "filepath": file.parent.name,
            "filename": file.name,
            "split": "train",
            "sentences": [{"raw": tile.caption, "tokens": tokens(tile.caption or "")}],
            **_provenance(tile),
        }
        for number, (file, tile) in enumerate(chips.items())
    ]
    _write_json(json_path, {"images": images})


def write_coco(batch: ExportBatch, path: Path) -> None:
    """Write COCO's layout: a list of images and a list of captions."""
    json_path, chips = _write_chips(batch, path)
    size = dict.fromkeys(("width", "height"), batch.layer.settings.chip)
    images = [
        {"id": number, "file_name": f"{file.parent.name}/{file.name}", **size, **_provenance(tile)}
        for number, (file, tile) in enumerate(chips.items())
    ]
    annotations = [
        {"id": number, "image_id": number, "caption": tile.caption}
        for number, tile in enumerate(chips.values())
    ]
    about = {"description": f"Tiles of {batch.layer.path.name}"}
    _write_json(json_path, {"info": about, "images": images, "annotations": annotations})


def _write_chips(batch: ExportBatch, path: Path) -> tuple[Path, dict[Path, Record]]:
    """Write the images beside the JSON file `path`, or into the folder `path`.

    Returns where the JSON goes, and the tile that each image shows.
    """
    if path.suffix.lower() == ".json":
        json_path, folder = path, path.with_name(f"{path.stem}_images")
    else:
        json_path, folder = path / CHIP_LIST, path / "images"
    tiles = [hit.record for hit in batch.hits if hit.caption]
    if not tiles:
        raise StoreError("None of these tiles has a caption. Choose tiles that are not rejected.")
    if left_out := len(batch.hits) - len(tiles):
        batch.notices.append(f"Left out {left_out:,} rejected or failed, which have no caption.")
    batch.layer.check_placement()
    settings, count = batch.layer.settings, len(tiles)
    pictures = Pictures(batch.layer, batch.backend.open_source, batch.rasters)
    tiles = list(filter(pictures.covers, tiles))
    if not tiles:
        raise StoreError("These tiles lie outside the imagery. Choose tiles that a run made.")
    if left_out := count - len(tiles):
        batch.notices.append(f"Left out {left_out:,} outside the imagery.")
    folder.mkdir(parents=True)
    side_px = settings.chip
    chips = {folder / f"tile_{tile.fid}.png": tile for tile in tiles}
    for done, (file, tile) in enumerate(chips.items()):
        batch.feedback.progress(done, len(chips))
        bounds, image = pictures.chip(tile)
        file.write_bytes(batch.toolkit.encode(image.with_alpha((side_px, side_px)), "PNG"))
        _georeference(file, bounds, side_px, batch.layer.crs_wkt)
    return json_path, chips


def _georeference(image: Path, bounds: Bounds, side_px: int, crs_wkt: str) -> None:
    """Write the world file, which places the first pixel's centre, and GDAL's note of the CRS."""
    across, down = bounds.width / side_px, -bounds.height / side_px
    world = across, 0.0, 0.0, down, bounds.west + across / 2, bounds.north + down / 2
    image.with_suffix(".pgw").write_text("".join(f"{value!r}\n" for value in world), "utf-8")
    if crs_wkt:
        note = f"<PAMDataset><SRS>{html.escape(crs_wkt, quote=False)}</SRS></PAMDataset>\n"
        Path(f"{image}.aux.xml").write_text(note, "utf-8")


def _provenance(tile: Record) -> dict[str, object]:
    users = {"fields": values} if (values := tile.plain_user_fields) else {}
    return {
        "tile_id": tile.tile_id,
        "resolution_m": tile.resolution_m,
        "review": tile.review,
        **users,
    }


def _write_json(path: Path, document: Mapping[str, object]) -> None:
    path.write_text(json.dumps({"dataset": "tilescribe", **document}, indent=1), "utf-8")
