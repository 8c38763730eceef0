"""Starts or resumes the output of a run, and never replaces a file unasked."""

from __future__ import annotations

import json
import os
import tempfile
from contextlib import suppress
from datetime import datetime, timezone
from enum import Enum
from pathlib import Path
from typing import Any

from .addresses import short_name
from .errors import StoreError
from .plan import Plan
from .store import FORMAT_VERSION, LAYER, Store, read_settings

SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")


class IfExists(Enum):
    """What to do with an output that is already there."""

    STOP = "stop"
    RESUME = "resume"
    OVERWRITE = "overwrite"


def check_output(store: Store, plan: Plan, if_exists: IfExists) -> None:
    """Raise `StoreError` unless the run may write to `store`. Nothing is changed."""
    path = store.path
    if path.suffix.lower() != ".gpkg" or path.is_dir():
        raise StoreError(f"The output is a GeoPackage, and {path} is not. Give a file ending in .gpkg.")
    if not path.parent.is_dir():
        raise StoreError(f"There is no folder {path.parent}. Create it, or choose another output.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise StoreError(f"{path} is not writable. Choose an output in a folder of your own.")
    if not _is_started(path):
        return
    if if_exists is IfExists.STOP:
        raise StoreError(f"{path} already exists. Resume it, overwrite it, or choose another name.")
    if if_exists is IfExists.RESUME:
        _check_same_run(store, plan)
    elif _holds_other_data(store, plan):
        raise StoreError(f"{path} holds other data than tiles, which would be lost. Choose another name.")


def start_output(store: Store, plan: Plan, device: str, if_exists: IfExists) -> set[str]:
    """Make the layer ready for `append`, and return the ids of the tiles that it has."""
    check_output(store, plan, if_exists)
    if if_exists is IfExists.RESUME and _is_started(store.path):
        return set(store.read(["tile_id"])["tile_id"])
    settings = {
        "format": FORMAT_VERSION,
        **_settings(plan),
        "sources": [plan.source.info.address],
        "embedding_space": plan.model.embedding_space,
        "device": device,
        "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
    }
    try:
        # The file takes its name only once it is whole, so a kill leaves the old one or the new.
        with tempfile.TemporaryDirectory(prefix=".tilescribe-", dir=store.path.parent) as folder:
            draft = type(store)(Path(folder) / "new.gpkg")
            draft.create(plan.source.info.crs_wkt, json.dumps(settings))
            for suffix in SQLITE_SIDE_FILES:
                Path(f"{store.path}{suffix}").unlink(missing_ok=True)
            draft.path.replace(store.path)
    except OSError as error:
        raise StoreError(
            f"{store.path} cannot be created ({error.strerror}). "
            "Close any program that has it open, or choose another output."
        ) from error
    return set()


def _is_started(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _settings(plan: Plan) -> dict[str, Any]:
    """All that decides which tiles a run makes and what they say."""
    info, request = plan.source.info, plan.request
    return {
        "raster": short_name(info.address),
        "extent": [float(f"{edge:.9g}") for edge in info.bounds],
        "model": f"{plan.model.name} {plan.model.weights_hash}",
        "resolution": sorted(grid.resolution_m for grid in plan.grids),
        "chip": request.chip_px,
        "overlap": request.overlap,
        "area": request.area.digest if request.area else None,
        "bands": list(plan.rendering.bands),
        "stretch": plan.rendering.stretch and list(plan.rendering.stretch),
    }


def _check_same_run(store: Store, plan: Plan) -> None:
    saved = read_settings(store)
    differences = [
        f"{name} was {saved.get(name)} and is now {value}"
        for name, value in _settings(plan).items()
        if saved.get(name) != value
    ]
    if differences:
        raise StoreError(
            f"{store.path.name} cannot be resumed: {'; '.join(differences)}. "
            "Use the earlier settings, or another output."
        )


def _holds_other_data(store: Store, plan: Plan) -> bool:
    with suppress(OSError):
        if store.path.samefile(plan.source.info.address):
            return True
    with suppress(StoreError):  # What is no GeoPackage at all may be replaced on request.
        names = set(store.layer_names()) - {"layer_styles"}
        return names != {LAYER} or store.metadata() is None
    return False
