"""Georeferenced chips with their captions, in the JSON layouts that `tilescribe train` reads."""

from __future__ import annotations

import html
import json
from pathlib import Path
from typing import Any

from ..errors import StoreError
from ..geometry import Bounds
from ..layer.reviews import verdict_of
from ..text import tokens
from .job import Job

JSON_NAME = "dataset.json"


def write_rsicd(job: Job, path: Path) -> None:
    """RSICD's layout: each image with its sentences."""
    json_path, chips = _write_chips(job, path)
    images = [
        {
            "imgid": number,
            "filepath": file.parent.name,
            "filename": file.name,
            "split": "train",
            "sentences": [{"raw": values["caption"], "tokens": tokens(values["caption"])}],
            **_provenance(values),
        }
        for number, (file, values) in enumerate(chips)
    ]
    _write_json(json_path, {"dataset": "tilescribe", "images": images})


def write_coco(job: Job, path: Path) -> None:
    """COCO's layout: a list of images and a list of captions."""
    json_path, chips = _write_chips(job, path)
    size = dict.fromkeys(("width", "height"), job.tiles.settings["chip"])
    images = [
        {
            "id": number,
            "file_name": f"{file.parent.name}/{file.name}",
            **size,
            **_provenance(values),
        }
        for number, (file, values) in enumerate(chips)
    ]
    annotations = [
        {"id": number, "image_id": number, "caption": values["caption"]}
        for number, (_, values) in enumerate(chips)
    ]
    about = {"description": f"Tiles of {job.tiles.path.name}"}
    _write_json(
        json_path,
        {"dataset": "tilescribe", "info": about, "images": images, "annotations": annotations},
    )


def _write_chips(job: Job, path: Path) -> tuple[Path, list[tuple[Path, dict[str, Any]]]]:
    """Write the images. `path` is the JSON file to put them beside, or a folder for both."""
    if path.suffix.lower() == ".json":
        json_path, folder = path, path.with_name(f"{path.stem}_images")
    else:
        json_path, folder = path / JSON_NAME, path / "images"
    records = [record for record in job.records if record.values["caption"]]
    if not records:
        raise StoreError("None of these tiles has a caption. Choose tiles that are not rejected.")
    if left_out := len(job.records) - len(records):
        job.notices.append(f"Left out {left_out:,} rejected or failed, which have no caption.")
    folder.mkdir(parents=True)
    side, chips = job.tiles.settings["chip"], []
    for done, record in enumerate(records):
        job.progress(done, len(records))
        file = folder / f"tile_{record.values['fid']}.png"
        chip = job.pictures.read(record.values["source"], record.bounds, (side, side))
        file.write_bytes(job.toolkit.encode(chip, "PNG"))
        _georeference(file, record.bounds, side, job.tiles.crs_wkt)
        chips.append((file, record.values))
    return json_path, chips


def _georeference(image: Path, bounds: Bounds, side: int, crs_wkt: str) -> None:
    """Write the world file, which places the first pixel's centre, and GDAL's note of the CRS."""
    across, down = bounds.width / side, -bounds.height / side
    world = across, 0.0, 0.0, down, bounds.west + across / 2, bounds.north + down / 2
    image.with_suffix(".pgw").write_text("".join(f"{value!r}\n" for value in world), "utf-8")
    if crs_wkt:
        note = f"<PAMDataset><SRS>{html.escape(crs_wkt, quote=False)}</SRS></PAMDataset>\n"
        Path(f"{image}.aux.xml").write_text(note, "utf-8")


def _provenance(values: dict[str, Any]) -> dict[str, Any]:
    review = verdict_of(values["caption"], values["model_caption"], values["review"])
    return {"tile_id": values["tile_id"], "resolution_m": values["resolution_m"], "review": review}


def _write_json(path: Path, document: dict[str, Any]) -> None:
    path.write_text(json.dumps(document, indent=1), "utf-8")
