"""Georeferenced chips with their captions, in the JSON layouts that `tilescribe train` reads."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import StoreError
from ..geometry import Bounds
from ..layer.hits import Hit, Hits
from ..layer.pictures import Pictures
from ..layer.record import Record
from ..layer.replacement import CHIP_LIST
from ..text import tokens
from .batch import ExportBatch


def write_rsicd(batch: ExportBatch, path: Path) -> None:
    """Write RSICD's layout: each image with its sentences."""
    json_path, folder, hits = _write_chips(batch, path)
    images = (
        {
            "imgid": number,
            "filepath": folder,
            "filename": _file_name(hit),
            "split": "train",
            "sentences": [{"raw": hit.caption, "tokens": tokens(hit.caption or "")}],
            **_provenance(hit.record),
        }
        for number, hit in enumerate(hits)
    )
    _write_json(json_path, {}, images=images)


def write_coco(batch: ExportBatch, path: Path) -> None:
    """Write COCO's layout: a list of images and a list of captions."""
    json_path, folder, hits = _write_chips(batch, path)
    size = dict.fromkeys(("width", "height"), batch.layer.settings.chip)
    images = (
        {
            "id": number,
            "file_name": f"{folder}/{_file_name(hit)}",
            **size,
            **_provenance(hit.record),
        }
        for number, hit in enumerate(hits)
    )
    annotations = (
        {"id": number, "image_id": number, "caption": hit.caption}
        for number, hit in enumerate(hits)
    )
    about = {"description": f"Tiles of {batch.layer.path.name}"}
    _write_json(json_path, {"info": about}, images=images, annotations=annotations)


def _write_chips(batch: ExportBatch, path: Path) -> tuple[Path, str, Hits]:
    """Write the images beside the JSON file `path`, or into the folder `path`.

    Returns where the JSON goes, the name of the images' folder, and the tiles that they show.
    """
    if path.suffix.lower() == ".json":
        json_path, folder = path, path.with_name(f"{path.stem}_images")
    else:
        json_path, folder = path / CHIP_LIST, path / "images"
    captioned = batch.hits.where(hit.caption for hit in batch.hits)
    if not captioned:
        raise StoreError("None of these tiles has a caption. Choose tiles that are not rejected.")
    if left_out := len(batch.hits) - len(captioned):
        batch.notices.append(f"Left out {left_out:,} rejected or failed, which have no caption.")
    batch.layer.check_placement()
    pictures = Pictures(batch.layer, batch.backend.open_source, batch.rasters)
    hits = captioned.where(pictures.covers(hit.record) for hit in captioned)
    if not hits:
        raise StoreError("These tiles lie outside the imagery. Choose tiles that a run made.")
    if left_out := len(captioned) - len(hits):
        batch.notices.append(f"Left out {left_out:,} outside the imagery.")
    folder.mkdir(parents=True)
    side_px = batch.layer.settings.chip
    for done, hit in enumerate(hits):
        batch.feedback.progress(done, len(hits))
        file, (bounds, image) = folder / _file_name(hit), pictures.chip(hit.record)
        file.write_bytes(batch.toolkit.encode(image.with_alpha((side_px, side_px)), "PNG"))
        _georeference(file, bounds, side_px, batch.layer.crs_wkt)
    return json_path, folder.name, hits


def _file_name(hit: Hit) -> str:
    return f"tile_{hit.fid}.png"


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


def _write_json(path: Path, heading: Mapping[str, object], **lists: Iterable[object]) -> None:
    """Write one object. Its `lists` have an item on each line, and are never whole in memory."""
    with path.open("w", encoding="utf-8") as file:
        file.write(json.dumps({"dataset": "tilescribe", **heading}).removesuffix("}"))
        for key, items in lists.items():
            file.write(f',\n"{key}": [')
            file.writelines(
                f"{',' * bool(at)}\n{json.dumps(item)}" for at, item in enumerate(items)
            )
            file.write("\n]")
        file.write("}\n")
