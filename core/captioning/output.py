"""Starts, resumes or restarts the tile layer that a run writes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from enum import Enum

import numpy as np

from ..errors import CrsError, StoreError
from ..feedback import Feedback
from ..files import has_content
from ..geometry import Bounds
from ..imagery.source import RasterInfo
from ..layer import geopackage
from ..layer.attributes import unique_name
from ..layer.carried import Annotations
from ..layer.fingerprint import fingerprint_of
from ..layer.inventory import GRID_ID, Inventory
from ..layer.replacement import Destination
from ..layer.schema import FAILED, FIELDS
from ..layer.settings import RunSettings, SourceSettings, read_settings
from ..layer.tagging import tagging_of
from ..tags import TagSet
from ..toolkit import Toolkit, Value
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


class Output:
    """The tile layer of a run.

    A layer that is there is changed in place, and loses only the tiles that a run made. So its
    styles, the user's fields and features, and the rest of its file all stay. Only for a raster
    in another CRS is the file replaced.
    """

    def __init__(
        self, destination: Destination, plans: Sequence[Plan], if_exists: IfExists, toolkit: Toolkit
    ) -> None:
        """Raise `StoreError` unless the run may write to `destination`. Nothing is changed."""
        path = destination.real_path
        if destination.path.suffix.lower() != ".gpkg" or path.is_dir():
            raise StoreError(
                f"The output is a GeoPackage, and {destination.path} is not. "
                "Give a file ending in .gpkg."
            )
        if has_content(path) and if_exists is IfExists.STOP:
            raise StoreError(
                f"{destination.path} already exists. Resume it, overwrite it, or choose another "
                "name."
            )
        self._destination, self.store = destination, destination.open_store(path)
        self._settings, self._crs_wkt = _settings(plans), plans[0].source.info.crs_wkt
        self._resuming = has_content(path) and if_exists is IfExists.RESUME
        self._is_layer = self._resuming or bool(geopackage.tables_of(path))
        self._in_place = False
        if self._is_layer:
            destination.check_revision()
            saved = read_settings(self.store)
            if saved.before:
                raise StoreError(
                    f"{path.name} compares two dates, and cannot be captioned into. Choose another "
                    "output."
                )
            self._in_place = _is_in_crs(plans[0].source.info, self.store.crs_wkt(), toolkit)
            if self._resuming:
                self._check_same_run(saved, plans)
        if not self._in_place:
            destination.check()

    def start(self, device: str, feedback: Feedback) -> EarlierWork:
        """Make the layer ready to be appended to."""
        settings = replace(self._settings, device=device)
        if not self._is_layer:
            return self._create(settings, {})
        old = Inventory(self.store)
        if self._resuming and old.settings.model == settings.model:
            return self._resume(old)
        names, aside = _new_names(old.user_fields), old.set_aside(old.made)
        fields = {names[name]: kind for name, kind in old.user_fields.items()}
        settings = replace(
            settings,
            earlier_reviews=aside.earlier_reviews,
            earlier_images=aside.earlier_images,
            earlier_values={
                key: {names.get(name, name): value for name, value in row.items()}
                for key, row in aside.earlier_values.items()
            },
        )
        if self._in_place:
            self._restart(old, settings, names)
        else:
            self._create(settings, fields)
        if self._resuming:
            feedback.notice(
                f"The model that began {self.store.path.name} has been replaced, so "
                f"{settings.model_name} captions every tile anew. Your reviews and your own fields "
                "are kept."
            )
        for name, new in names.items():
            if name != new:
                feedback.notice(f"Your field {name} is now {new}, since TileScribe uses that name.")
        return EarlierWork(set(), Annotations(settings, fields))

    def finish(self, feedback: Feedback) -> None:
        """Forget the annotations that have found their tiles, and tell of those that have not."""
        settings = Inventory(self.store).settled()
        with geopackage.writing(self.store.path) as file:
            file.set_metadata(settings.to_json())
        waiting = {
            "reviews": settings.earlier_reviews,
            "values in your own fields": settings.earlier_values,
        }
        for what, keys in waiting.items():
            if keys:
                feedback.notice(
                    f"The {what} of {len(keys):,} earlier tile{'s' * (len(keys) != 1)} fit no tile "
                    f"of this run. {self.store.path.name} keeps them, and they come back when you "
                    "caption the same imagery into it with the earlier resolution and area."
                )

    def _create(self, settings: RunSettings, user_fields: Mapping[str, type]) -> EarlierWork:
        with self._destination.replacing() as draft:
            store = self._destination.open_store(draft)
            store.create(self._crs_wkt, settings.to_json(), {**FIELDS, **user_fields})
            read_settings(store)  # GDAL writes them last, and says nothing if the disk is full.
        return EarlierWork(set(), Annotations(settings, user_fields))

    def _resume(self, old: Inventory) -> EarlierWork:
        """Delete the failed tiles, so that they are tried again, and keep the others."""
        columns, settings = old.table.columns, old.settings
        failed = {position for position in old.made if columns["status"][position] == FAILED}
        if failed:
            settings = old.set_aside(sorted(failed))
            with self._destination.revising(old) as file:
                file.set_metadata(settings.to_json())
                file.delete(old.table.fids[position] for position in failed)
        kept = {
            tile_id
            for position, tile_id in enumerate(columns["tile_id"])
            if position not in failed and GRID_ID.fullmatch(str(tile_id))
        }
        return EarlierWork(kept, Annotations(settings, old.user_fields))

    def _restart(self, old: Inventory, settings: RunSettings, names: Mapping[str, str]) -> None:
        """Delete the tiles that a run made, and bring the rest up to this format and model."""
        kept = old.table.bounds[old.drawn]
        with self._destination.revising(old) as file:
            file.set_metadata(settings.to_json())
            file.delete(old.table.fids[position] for position in old.made)
            file.start_again(Bounds.around(kept) if np.isfinite(kept).any() else None)
            for name, new in names.items():
                if name != new:
                    file.rename_field(name, new)
            file.ensure_fields(FIELDS)
            for position in old.drawn:
                if changes := _changes_to_drawn(old, position, settings):
                    file.update(old.table.fids[position], changes)

    def _check_same_run(self, saved: RunSettings, plans: Sequence[Plan]) -> None:
        now = self._settings
        if saved.model_name in (now.model_name, *RETIRED_MODELS):  # Its successor takes over.
            saved = replace(saved, model=now.model)
        names = [", ".join(source.name for source in run.sources) for run in (saved, now)]
        sources = list(zip(saved.sources, now.sources)) if names[0] == names[1] else []
        pairs = [("raster", names[0], names[1])]
        pairs += [(key, getattr(saved, key), getattr(now, key)) for key in _SAME_RUN]
        for (old, new), plan in zip(sources, plans):
            if saved.format == 1 and plan.source.info.packing:  # Its stretch may be of raw values.
                old = replace(old, stretch=new.stretch)
            pairs += [(key, getattr(old, key), getattr(new, key)) for key in _SAME_SOURCE]
        differences = [
            f"{key} was {_shown(before)} and is now {_shown(after)}"
            for key, before, after in pairs
            if before != after
        ]
        if others := [old.name for old, new in sources if not old.imagery.is_same(new.imagery)]:
            differences.append(f"{others[0]} is another image than the one that was captioned")
        if not self._in_place:
            differences.append("the layer and the imagery are now in different CRSs")
        if differences:
            raise StoreError(
                f"{self.store.path.name} cannot be resumed: {'; '.join(dict.fromkeys(differences))}"
                ". Use the earlier imagery and settings, or another output."
            )


def _is_in_crs(raster: RasterInfo, crs_wkt: str, toolkit: Toolkit) -> bool:
    """Tell whether a raster's coordinates hold in a layer, whose file may have reworded the CRS."""
    if not (raster.crs_wkt and crs_wkt):
        return raster.crs_wkt == crs_wkt
    if toolkit.is_same_crs(raster.crs_wkt, crs_wkt):
        return True
    try:
        (centre,) = toolkit.reproject([raster.bounds.centre], raster.crs_wkt, crs_wkt)
    except CrsError:
        return False
    return math.dist(centre, raster.bounds.centre) < 1e-6 * raster.bounds.width


def _new_names(user_fields: Mapping[str, type]) -> dict[str, str]:
    """Return each field's name from now on: another, if a later format has taken its own."""
    names: dict[str, str] = {}
    for name in user_fields:
        others = (other for other in user_fields if other != name)
        names[name] = unique_name(name, [*FIELDS, *others, *names.values()])
    return names


def _changes_to_drawn(old: Inventory, position: int, settings: RunSettings) -> dict[str, Value]:
    """Return what must change in a feature of the user's, for it to stay beside a new run's."""
    tile = old.record(position)
    changes: dict[str, Value] = {}
    if GRID_ID.fullmatch(str(tile.tile_id)):  # The run will give that id to a tile of its own.
        changes["tile_id"] = None
    if old.settings.model != settings.model:
        changes.update(embedding=None, tag_chances=None)
        if settings.tags and tile.caption != tile.model_caption:
            tagging = tagging_of(tile, TagSet(settings.tags))
            changes.update(tags=tagging.tags, theme=tagging.theme)
    return changes


def _settings(plans: Sequence[Plan]) -> RunSettings:
    model, request = plans[0].model, plans[0].request
    return RunSettings(
        model=model.identity,
        chip=request.chip_px,
        overlap=request.overlap,
        area=request.area.digest if request.area else None,
        sources=tuple(map(_source_settings, plans)),
        area_bounds=request.area.bounds if request.area else None,
        embedding_space=model.embedding_space,
        device="",
        date=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        earlier_reviews={},
        tags=model.tags,
    )


def _source_settings(plan: Plan) -> SourceSettings:
    info = plan.source.info
    return SourceSettings(
        name=info.name,
        address=info.address,
        extent=Bounds(*(float(f"{edge:.9g}") for edge in info.bounds)),
        unit_m=plan.unit_m,
        resolution=tuple(sorted(grid.resolution_m for grid in plan.grids)),
        bands=plan.rendering.bands,
        stretch=plan.rendering.stretch,
        fingerprint=fingerprint_of(plan.source),
    )


def _shown(setting: object) -> str:
    return ",".join(map(str, setting)) if isinstance(setting, tuple) else str(setting)
