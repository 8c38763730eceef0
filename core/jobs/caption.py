"""Caption rasters into a tile layer, or preview what such a run would do."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..backend import Backend
from ..captioning.blocks import FeatureBlock, cut_block
from ..captioning.captioner import Hardware, Model
from ..captioning.feature_rows import views_of
from ..captioning.output import IfExists, Output
from ..captioning.pipeline import CaptionSummary, run_pipeline
from ..captioning.placement import Placement
from ..captioning.plan import NO_EARLIER_RUN, EarlierRun, Plan, Request, make_plans
from ..errors import ReadError, StoreError
from ..feedback import SILENT, Feedback
from ..imagery.chips import cut_chip
from ..imagery.rasters import open_rasters
from ..imagery.source import Address
from ..layer.collection import count_unplaced
from ..layer.record import Record
from ..layer.replacement import Destination
from ..layer.settings import SavedSettings

GOLDEN = 0.618034  # Steps of this share of a list spread even the first few over it.


@dataclass(frozen=True)
class CaptionRun:
    """What to caption, and how."""

    rasters: Sequence[Address]  # A folder stands for the rasters in it.
    model: Model
    request: Request = field(default_factory=Request)
    hardware: Hardware = field(default_factory=Hardware)

    def plan(
        self, backend: Backend, earlier: EarlierRun = NO_EARLIER_RUN, feedback: Feedback = SILENT
    ) -> list[Plan]:
        """Open the rasters and lay a grid or the features over them. Raises `RasterError`."""
        resumed = earlier.sources if earlier.is_resumed else ()
        sources = open_rasters(self.rasters, backend.open_source, backend.toolkit, resumed)
        request = self.request
        if request.area:
            area = request.area.in_crs(sources[0].info.crs_wkt, backend.toolkit.reproject)
            request = replace(request, area=area)
        return make_plans(sources, self.model.info, request, backend.toolkit, earlier, feedback)


def caption(
    backend: Backend,
    run: CaptionRun,
    output: Path,
    if_exists: IfExists = IfExists.STOP,
    feedback: Feedback = SILENT,
    on_records: Callable[[Sequence[Record]], None] = lambda _: None,
) -> CaptionSummary:
    """Caption a run's tiles into the GeoPackage `output`, and show `on_records` each block."""
    saved = SavedSettings(backend.open_store(Path(os.path.realpath(output))))
    plans = run.plan(backend, _earlier_run(saved, if_exists), feedback)
    inputs: list[str | Path] = [plan.source.info.address for plan in plans]
    if (features := run.request.features) and features.path:
        inputs.append(features.path)
    destination = Destination(
        output,
        overwrite=if_exists is IfExists.OVERWRITE,
        open_store=backend.open_store,
        inputs=inputs,
        files_in_use=backend.files_in_use,
        files_in_edit=backend.files_in_edit,
        carries_annotations=True,
    )
    with destination.claiming() as claimed:
        layer = Output(claimed, saved, plans, if_exists, backend.toolkit)  # Before the model loads.
        with backend.start_engine(run.model, run.hardware) as engine:
            notices = [notice for plan in plans for notice in plan.notices] + engine.notices
            for notice in dict.fromkeys(notices):
                feedback.notice(notice)
            earlier = layer.start(engine.device, feedback)
            summary = run_pipeline(plans, engine, layer.store, earlier, feedback, on_records)
        if earlier.annotations:
            layer.finish(feedback)
        if unplaced := count_unplaced(layer.store):
            feedback.notice(
                f"No tile of this run fits {unplaced:,} of the marks in your collections. "
                f"{output.name} keeps them, and they still guide the ranking."
            )
    return summary


def preview(
    backend: Backend, run: CaptionRun, count: int, feedback: Feedback = SILENT
) -> tuple[Plan, list[np.ndarray]]:
    """Return the first raster's plan, and up to `count` of its chips, from each grid in turn."""
    plan, tries = run.plan(backend, feedback=feedback)[0], 3 * count  # Some tiles may be blank.
    if plan.placement:
        return plan, _feature_chips(plan.placement, count)
    samples = [(grid, grid.sample(tries)) for grid in plan.grids]
    chips: list[np.ndarray] = []
    for attempt in range(tries):
        grid, tiles = samples[len(chips) % len(samples)]
        if len(chips) < count and attempt < len(tiles):
            with suppress(ReadError):
                tile = tiles[attempt]
                chip = cut_chip(plan.source, plan.rendering, grid, tile, plan.request.chip_px)
                chips += [] if chip is None else [chip]
    return plan, chips


def _feature_chips(placement: Placement, count: int) -> list[np.ndarray]:
    """Return the middle chips of up to `count` features, from all through the run."""
    framed = [feature for feature in placement.features if feature.frames]
    chips: list[np.ndarray] = []
    for number in dict.fromkeys(int(step * GOLDEN % 1 * len(framed)) for step in range(4 * count)):
        if len(chips) < count:
            views = list(views_of(framed[number], placement))
            chips += cut_block(FeatureBlock(placement.chip_px, [views[len(views) // 2]]))[1]
    return chips


def _earlier_run(saved: SavedSettings, if_exists: IfExists) -> EarlierRun:
    with suppress(StoreError):  # If that matters, `Output` says why.
        if if_exists is not IfExists.STOP:
            by_name = {source.name: source for source in saved.read().sources}
            return EarlierRun(by_name, is_resumed=if_exists is IfExists.RESUME)
    return NO_EARLIER_RUN
