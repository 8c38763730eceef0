"""Starts or resumes the tile layer that a run writes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from enum import Enum

from ..addresses import short_name
from ..errors import StoreError
from ..feedback import Feedback
from ..files import check_writable, has_content
from ..geometry import Bounds
from ..layer.carried import Annotations, drawn_tiles
from ..layer.replacement import Destination
from ..layer.schema import FAILED, FIELDS
from ..layer.settings import RunSettings, SourceSettings, read_settings
from ..layer.store import Store
from ..tags import TagSet
from .captioner import ModelInfo
from .plan import Plan

RETIRED_MODELS = ("dinov2",)  # Any model may take over a run that one of these began.
# What must be the same to resume. A raster may move, and PROJ may round `unit_m` otherwise.
_SAME_RUN = ("model", "chip", "overlap", "area")
_SAME_SOURCE = ("extent", "resolution", "bands", "stretch")


class IfExists(Enum):
    """What to do with an output that is already there."""

    STOP = "stop"
    RESUME = "resume"
    OVERWRITE = "overwrite"

    @classmethod
    def of(cls, *, resume: bool, overwrite: bool) -> IfExists:
        """Return the choice that two flags make."""
        if resume and overwrite:
            raise StoreError("An output cannot be both resumed and overwritten. Choose one.")
        return cls.RESUME if resume else cls.OVERWRITE if overwrite else cls.STOP


@dataclass(frozen=True)
class EarlierWork:
    """What earlier runs leave to this one."""

    tile_ids: set[str]
    annotations: Annotations


def check_output(output: Destination, plans: Sequence[Plan], if_exists: IfExists) -> None:
    """Raise `StoreError` unless the run may write to `output`. Nothing is changed."""
    path = output.path
    if path.suffix.lower() != ".gpkg" or path.is_dir():
        raise StoreError(
            f"The output is a GeoPackage, and {path} is not. Give a file ending in .gpkg."
        )
    if not has_content(path) or if_exists is IfExists.OVERWRITE:
        output.check()
    elif if_exists is IfExists.RESUME:
        check_writable(path)
        store = output.open_store(path)
        _check_same_run(store, plans)
        if model_was_replaced(store, plans[0].model):
            replace(output, overwrite=True).check()
    else:
        raise StoreError(f"{path} already exists. Resume it, overwrite it, or choose another name.")


def start_output(
    output: Destination, plans: Sequence[Plan], device: str, if_exists: IfExists, feedback: Feedback
) -> EarlierWork:
    """Make the layer ready to be appended to."""
    check_output(output, plans, if_exists)
    store, model = output.open_store(output.path), plans[0].model
    resuming = if_exists is IfExists.RESUME and has_content(output.path)
    if resuming and not model_was_replaced(store, model):
        return _resume(store)
    earlier = Annotations.all_in(store)
    drawn = drawn_tiles(store, earlier.new_names, TagSet(model.tags)) if resuming else []
    carried = earlier.migrated()
    with replace(output, overwrite=output.overwrite or resuming).replacing() as draft:
        new_store, settings = output.open_store(draft), _settings(plans, device, carried)
        crs_wkt = plans[0].source.info.crs_wkt
        new_store.create(crs_wkt, settings.to_json(), {**FIELDS, **carried.fields})
        if drawn:
            new_store.append(drawn)
    if resuming:
        feedback.notice(
            f"The model that began {output.path.name} has been replaced, so {model.name} captions "
            "every tile anew. Your reviews and your own fields are kept."
        )
    for old, new in earlier.new_names.items():
        if old != new:
            feedback.notice(f"Your field {old} is now {new}, since TileScribe uses that name.")
    return EarlierWork(set(), carried)


def model_was_replaced(store: Store, model: ModelInfo) -> bool:
    """Tell whether `model` succeeds the layer's own, so that resuming writes a new file."""
    saved = read_settings(store)
    return saved.model != model.identity and saved.model_name in (model.name, *RETIRED_MODELS)


def _resume(store: Store) -> EarlierWork:
    """Delete the failed tiles, so that they are tried again, and keep the others."""
    table = store.read(["tile_id", "status", "caption"])
    states = zip(table.fids, table.columns["status"], table.columns["caption"])
    failed = {fid for fid, status, caption in states if status == FAILED and not caption}
    if failed:
        store.delete(sorted(failed))
    tile_ids = zip(table.fids, table.columns["tile_id"])
    kept = {tile_id for fid, tile_id in tile_ids if fid not in failed}
    return EarlierWork(kept, Annotations.waiting_in(store))


def _settings(plans: Sequence[Plan], device: str, carried: Annotations) -> RunSettings:
    model, request = plans[0].model, plans[0].request
    return RunSettings(
        model=model.identity,
        chip=request.chip_px,
        overlap=request.overlap,
        area=request.area.digest if request.area else None,
        sources=tuple(map(_source_settings, plans)),
        area_bounds=request.area.bounds if request.area else None,
        embedding_space=model.embedding_space,
        device=device,
        date=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        earlier_reviews=carried.verdicts,
        earlier_values=carried.values,
        tags=model.tags,
    )


def _source_settings(plan: Plan) -> SourceSettings:
    info = plan.source.info
    return SourceSettings(
        name=short_name(info.address),
        address=info.address,
        extent=Bounds(*(float(f"{edge:.9g}") for edge in info.bounds)),
        unit_m=plan.unit_m,
        resolution=tuple(sorted(grid.resolution_m for grid in plan.grids)),
        bands=plan.rendering.bands,
        stretch=plan.rendering.stretch,
    )


def _check_same_run(store: Store, plans: Sequence[Plan]) -> None:
    saved, now = read_settings(store), _settings(plans, "", Annotations())
    if model_was_replaced(store, plans[0].model):
        saved = replace(saved, model=now.model)
    names = [", ".join(source.name for source in run.sources) for run in (saved, now)]
    pairs = [("raster", names[0], names[1])]
    pairs += [(key, getattr(saved, key), getattr(now, key)) for key in _SAME_RUN]
    for old, new in zip(saved.sources, now.sources) if names[0] == names[1] else []:
        pairs += [(key, getattr(old, key), getattr(new, key)) for key in _SAME_SOURCE]
    differences = dict.fromkeys(
        f"{key} was {_shown(before)} and is now {_shown(after)}"
        for key, before, after in pairs
        if before != after
    )
    if differences:
        raise StoreError(
            f"{store.path.name} cannot be resumed: {'; '.join(differences)}. "
            "Use the earlier settings, or another output."
        )


def _shown(setting: object) -> str:
    return ",".join(map(str, setting)) if isinstance(setting, tuple) else str(setting)
