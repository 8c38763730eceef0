"""Starts or resumes the output of a run, and never replaces a file unasked."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from enum import Enum
from pathlib import Path
from typing import Any

from ..addresses import short_name
from ..errors import StoreError
from ..files import is_same_file
from ..layer.reviews import Verdict, read_verdicts
from ..layer.store import FAILED, FORMAT_VERSION, LAYER, Store, read_settings
from .plan import Plan

SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")
_NOT_COMPARED = ("address", "unit_m")  # A raster may move, and PROJ may round otherwise.


class IfExists(Enum):
    """What to do with an output that is already there."""

    STOP = "stop"
    RESUME = "resume"
    OVERWRITE = "overwrite"

    @classmethod
    def of(cls, *, resume: bool, overwrite: bool) -> IfExists:
        """The choice that two flags make."""
        if resume and overwrite:
            raise StoreError("An output cannot be both resumed and overwritten. Choose one.")
        return cls.RESUME if resume else cls.OVERWRITE if overwrite else cls.STOP


@dataclass(frozen=True)
class Earlier:
    """What earlier runs leave to this one."""

    tile_ids: set[str]
    verdicts: dict[str, Verdict]  # By `ground_key`.


def check_output(store: Store, plans: Sequence[Plan], if_exists: IfExists) -> None:
    """Raise `StoreError` unless the run may write to `store`. Nothing is changed."""
    path = store.path
    if path.suffix.lower() != ".gpkg" or path.is_dir():
        raise StoreError(
            f"The output is a GeoPackage, and {path} is not. Give a file ending in .gpkg."
        )
    check_writable(path)
    if not is_started(path):
        return
    if if_exists is IfExists.STOP:
        raise StoreError(f"{path} already exists. Resume it, overwrite it, or choose another name.")
    if if_exists is IfExists.RESUME:
        _check_same_run(store, plans)
    elif _holds_other_data(store, plans):
        raise StoreError(
            f"{path} holds other data than tiles, which would be lost. Choose another name."
        )


def check_writable(path: Path) -> None:
    """Raise `StoreError` if `path` could not be created or replaced."""
    if not path.parent.is_dir():
        raise StoreError(f"There is no folder {path.parent}. Create it, or choose another output.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise StoreError(f"{path} is not writable. Choose an output in a folder of your own.")


def is_started(path: Path) -> bool:
    """Whether a file is there with something in it."""
    return path.exists() and path.stat().st_size > 0


def start_output(store: Store, plans: Sequence[Plan], device: str, if_exists: IfExists) -> Earlier:
    """Make the layer ready for `append`. A resumed run tries its failed tiles again."""
    check_output(store, plans, if_exists)
    if if_exists is IfExists.RESUME and is_started(store.path):
        columns = store.read(["tile_id", "status", "caption"])
        rows = zip(columns["fid"], columns["status"], columns["caption"])
        failed = {fid for fid, status, caption in rows if status == FAILED and not caption}
        if failed:
            store.delete(sorted(failed))
        kept = {it for fid, it in zip(columns["fid"], columns["tile_id"]) if fid not in failed}
        return Earlier(kept, read_settings(store).get("earlier_reviews", {}))
    # Reviews wait in the settings until their tiles are made again, so a stopped run loses none.
    verdicts, plan = _verdicts(store), plans[0]
    settings = {
        "format": FORMAT_VERSION,
        **_run_settings(plan),
        "sources": [*map(_source_settings, plans)],
        "area_bounds": plan.request.area and plan.request.area.bounds,
        "embedding_space": plan.model.embedding_space,
        "device": device,
        "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "earlier_reviews": verdicts,
    }
    try:
        # The file takes its name only once it is whole, so a kill leaves the old one or the new.
        with tempfile.TemporaryDirectory(prefix=".tilescribe-", dir=store.path.parent) as folder:
            draft = type(store)(Path(folder) / "new.gpkg")
            draft.create(plan.source.info.crs_wkt, json.dumps(settings))
            replace_file(draft.path, store.path)
    except OSError as error:
        raise StoreError(
            f"{store.path} cannot be created ({error.strerror}). "
            "Close any program that has it open, or choose another output."
        ) from error
    return Earlier(set(), verdicts)


def replace_file(draft: Path, path: Path) -> None:
    """Rename `draft` to `path`. SQLite would apply the old file's journal to the new one."""
    for suffix in SQLITE_SIDE_FILES:
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    draft.replace(path)


def _verdicts(store: Store) -> dict[str, Verdict]:
    try:
        waiting = read_settings(store).get("earlier_reviews", {})
    except StoreError:  # There is no tile layer to take them from.
        return {}
    return waiting | read_verdicts(store)


def _run_settings(plan: Plan) -> dict[str, Any]:
    return {
        "model": f"{plan.model.name} {plan.model.weights_hash}",
        "chip": plan.request.chip_px,
        "overlap": plan.request.overlap,
        "area": plan.request.area.digest if plan.request.area else None,
    }


def _source_settings(plan: Plan) -> dict[str, Any]:
    info = plan.source.info
    return {
        "name": short_name(info.address),
        "address": info.address,
        "extent": [float(f"{edge:.9g}") for edge in info.bounds],
        "unit_m": plan.unit_m,
        "resolution": sorted(grid.resolution_m for grid in plan.grids),
        "bands": list(plan.rendering.bands),
        "stretch": plan.rendering.stretch and list(plan.rendering.stretch),
    }


def _check_same_run(store: Store, plans: Sequence[Plan]) -> None:
    saved = read_settings(store)
    sources = [*map(_source_settings, plans)]
    names = [", ".join(it["name"] for it in listed) for listed in (saved["sources"], sources)]
    pairs = [({"raster": names[0], **saved}, {"raster": names[1], **_run_settings(plans[0])})]
    pairs += zip(saved["sources"], sources) if names[0] == names[1] else []
    differences = dict.fromkeys(
        f"{name} was {old.get(name)} and is now {value}"
        for old, new in pairs
        for name, value in new.items()
        if name not in _NOT_COMPARED and old.get(name) != value
    )
    if differences:
        raise StoreError(
            f"{store.path.name} cannot be resumed: {'; '.join(differences)}. "
            "Use the earlier settings, or another output."
        )


def _holds_other_data(store: Store, plans: Sequence[Plan]) -> bool:
    if any(is_same_file(store.path, plan.source.info.address) for plan in plans):
        return True
    with suppress(StoreError):  # What is no GeoPackage at all may be replaced on request.
        names = set(store.layer_names()) - {"layer_styles"}
        return names != {LAYER} or store.metadata() is None
    return False
