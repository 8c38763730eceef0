"""Starts, resumes or restarts the tile layer that a run writes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from enum import Enum

import numpy as np

from ..errors import CrsError, StoreError
from ..feedback import Feedback
from ..files import has_content
from ..geometry import Bounds
from ..imagery.source import RasterInfo
from ..layer import geopackage
from ..layer.carried import Annotations
from ..layer.fingerprint import fingerprint_of
from ..layer.inventory import Inventory
from ..layer.miniature import miniatures_of
from ..layer.origins import is_run_id
from ..layer.replacement import Destination
from ..layer.schema import FAILED
from ..layer.settings import (
    FeatureSettings,
    RunSettings,
    SavedSettings,
    SourceSettings,
    read_settings,
)
from ..layer.style import tile_style
from ..layer.tagging import tagging_of
from ..tags import TagSet
from ..toolkit import Toolkit, Value
from .columns import Columns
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
    columns: Mapping[str, str | None] = field(default_factory=dict)  # See `FeatureRows`.
    names_models: bool = True  # A layer of format 1 has no field for a tile's model.


class Output:
    """The tile layer of a run.

    A layer that is there is changed in place, and loses only the tiles that a run made. So its
    styles, the user's fields and features, and the rest of its file all stay. Only for a raster
    in another CRS is the file replaced.
    """

    def __init__(
        self,
        destination: Destination,
        saved: SavedSettings,
        plans: Sequence[Plan],
        if_exists: IfExists,
        toolkit: Toolkit,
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
        self._destination, self._saved, self.store = destination, saved, saved.store
        self._settings, self._crs_wkt = _settings(plans), plans[0].source.info.crs_wkt
        self._given = plans[0].request.features.fields if plans[0].request.features else {}
        has_parts = plans[0].placement and plans[0].placement.has_parts
        self._geometry_type = "MultiPolygon" if has_parts else "Polygon"
        self._resuming = has_content(path) and if_exists is IfExists.RESUME
        self._is_layer = self._resuming or bool(geopackage.tables_of(path))
        self._in_place = False
        if self._is_layer:
            destination.check_revision()
            if saved.read().before:
                raise StoreError(
                    f"{path.name} compares two dates, and cannot be captioned into. Choose another "
                    "output."
                )
            self._in_place = _is_in_crs(plans[0].source.info, self.store.crs_wkt(), toolkit)
            if self._resuming:
                self._check_same_run(saved.read(), plans)
        if not self._in_place:
            destination.check()

    def start(self, device: str, feedback: Feedback) -> EarlierWork:
        """Make the layer ready to be appended to."""
        settings = replace(self._settings, device=device)
        old = Inventory(self.store, self._saved.read()) if self._is_layer else None
        if old and self._resuming and old.settings.model == settings.model:
            return self._resume(old)
        aside = old.set_aside(old.made) if old else settings
        columns = Columns.arrange(settings.fields, self._given, old, aside.earlier_values)
        settings = replace(
            settings,
            features=settings.features and replace(settings.features, fields=columns.copied),
            earlier_reviews=aside.earlier_reviews,
            earlier_images=aside.earlier_images,
            earlier_values={
                key: {columns.renamed.get(name, name): value for name, value in row.items()}
                for key, row in aside.earlier_values.items()
            },
        )
        if old and self._in_place:
            self._restart(old, settings, columns)
        else:
            self._create(settings, columns.kinds)
        if self._resuming:
            feedback.notice(
                f"The model that began {self.store.path.name} has been replaced, so "
                f"{settings.model_name} captions every tile anew. Your reviews and your own fields "
                "are kept."
            )
        for notice in columns.notices:
            feedback.notice(notice)
        return EarlierWork(set(), Annotations(settings, columns.kinds), columns.copied)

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

    def _create(self, settings: RunSettings, user_fields: Mapping[str, type]) -> None:
        with self._destination.replacing() as draft:
            store = self._destination.open_store(draft)
            fields = {**settings.fields, **user_fields}
            store.create(self._crs_wkt, settings.to_json(), fields, self._geometry_type)
            read_settings(store)  # GDAL writes them last, and says nothing if the disk is full.
            with geopackage.writing(draft) as file:
                file.save_style(tile_style(has_tags=bool(settings.tags)))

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
            if position not in failed and is_run_id(tile_id)
        }
        copied = {  # The user may have deleted or retyped a field since, here or in the features.
            own: name if old.user_fields.get(name, ...) is self._given.get(own) else None
            for own, name in (settings.features.fields.items() if settings.features else ())
        }
        return EarlierWork(
            kept, Annotations(settings, old.user_fields), copied, "model_name" in settings.fields
        )

    def _restart(self, old: Inventory, settings: RunSettings, columns: Columns) -> None:
        """Delete the tiles that a run made, and bring the rest up to this format and model."""
        kept = old.table.bounds[old.drawn]
        with self._destination.revising(old) as file:
            file.set_metadata(settings.to_json())
            file.delete(old.table.fids[position] for position in old.made)
            file.start_again(Bounds.around(kept) if np.isfinite(kept).any() else None)
            for name in columns.dropped:
                file.drop_field(name)
            for name, new in columns.renamed.items():
                file.rename_field(name, new)
            file.ensure_fields({**settings.fields, **columns.kinds})
            file.save_style(tile_style(has_tags=bool(settings.tags)))
            for position in old.drawn:
                if changes := _changes_to_drawn(old, position, settings):
                    file.update(old.table.fids[position], changes)

    def _check_same_run(self, saved: RunSettings, plans: Sequence[Plan]) -> None:
        now = self._settings
        if saved.model_name in (now.model_name, *RETIRED_MODELS):  # Its successor takes over.
            saved = replace(saved, model=now.model)
        names = [", ".join(source.name for source in run.sources) for run in (saved, now)]
        sources = list(zip(saved.sources, now.sources)) if names[0] == names[1] else []
        pairs = [("raster", names[0], names[1]), ("what is captioned", *map(_rows, (saved, now)))]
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


def _rows(settings: RunSettings) -> str:
    """Say what a run makes rows of, in words that differ whenever those do."""
    if (features := settings.features) is None:
        return "a grid"
    scale = f"at {features.resolution:g} m" if features.resolution else "each at its own scale"
    return f"{features.count:,} features (geometry {features.digest}, {scale})"


def _changes_to_drawn(old: Inventory, position: int, settings: RunSettings) -> dict[str, Value]:
    """Return what must change in a feature of the user's, for it to stay beside a new run's."""
    tile = old.record(position)
    changes: dict[str, Value] = {}
    if is_run_id(tile.tile_id):  # The run will give that id to a tile of its own.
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
        overlap=0 if request.features else request.overlap,
        area=request.area.digest if request.area else None,
        sources=tuple(map(_source_settings, plans, miniatures_of(plan.source for plan in plans))),
        area_bounds=request.area.bounds if request.area else None,
        embedding_space=model.embedding_space,
        device="",
        date=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        earlier_reviews={},
        tags=model.tags,
        features=_feature_settings(plans[0]),
    )


def _feature_settings(plan: Plan) -> FeatureSettings | None:
    if plan.placement is None:
        return None
    resolution = next(iter(plan.request.resolutions_m), None)
    return FeatureSettings(len(plan.placement.features), plan.placement.digest, resolution, {})


def _source_settings(plan: Plan, miniature: str) -> SourceSettings:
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
        miniature=miniature,
    )


def _shown(setting: object) -> str:
    return ",".join(map(str, setting)) if isinstance(setting, tuple) else str(setting)
