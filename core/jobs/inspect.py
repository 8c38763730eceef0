"""Caption one place or one tile, and show where the decoder looked for each word."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..backend import Backend
from ..captioning.captioner import Description, Hardware, Model
from ..errors import RasterError
from ..geometry import Area, Bounds, Point
from ..imagery.chips import cut_chip
from ..layer.hits import Hit
from ..layer.pictures import Pictures, Whereabouts
from ..layer.settings import check_one_date
from ..tags import TagSet, split_tags
from .caption import CaptionRun

WEB_LAYER_COLS = 1e6  # A web layer has no pixels, so a spot on it is this share of its width.


@dataclass(frozen=True, eq=False)
class Inspection:
    """What the model makes of one chip."""

    bounds: Bounds
    chip: np.ndarray  # (side, side, 3) bytes
    caption: str
    description: Description
    tag_labels: list[str]  # See `TagSet.labels`.
    attention: np.ndarray  # (words of the caption, side, side) weights


def inspect_spot(backend: Backend, run: CaptionRun, spot: Point) -> Inspection:
    """Caption the chip around a point of the run's first raster, in that raster's CRS."""
    source = backend.open_source(run.rasters[0])
    (x, y), whole = spot, source.info.bounds
    if not (whole.west <= x <= whole.east and whole.south <= y <= whole.north):
        raise RasterError("That place is outside the imagery. Click within it.")
    pixel = whole.width / (source.info.shape[1] if source.info.shape else WEB_LAYER_COLS)
    around = Area.of([Bounds(x - pixel, y - pixel, x + pixel, y + pixel).polygon])
    (plan,) = replace(run, rasters=[source], request=replace(run.request, area=around)).plan(
        backend
    )
    grid = plan.grids[0]
    tile = grid.centred_on(spot)
    if (chip := cut_chip(source, plan.rendering, grid, tile, plan.request.chip_px)) is None:
        raise RasterError("The imagery is blank there. Click on visible ground.")
    return _inspect(backend, run.model, tile.bounds, chip, None)


def inspect_tile(
    backend: Backend, hit: Hit, model: Model, rasters: Whereabouts | None = None
) -> Inspection:
    """Follow the decoder through the caption that `model` once gave a tile."""
    check_one_date(hit.layer.settings, hit.layer.path)
    bounds, chip = Pictures(hit.layer, backend.open_source, rasters).model_input(hit.record)
    return _inspect(backend, model, bounds, chip, hit.record.model_caption)


def _inspect(
    backend: Backend, model: Model, bounds: Bounds, chip: np.ndarray, caption: str | None
) -> Inspection:
    with backend.start_captioner(model, Hardware("cpu")) as captioner:
        (description,) = captioner.describe(chip[None])
        caption = caption or description.caption
        attention = captioner.attention(chip, caption)
    tag_set = TagSet(model.info.tags)
    labels = tag_set.labels(split_tags(description.tags), tag_set.by_name(description.tag_chances))
    return Inspection(bounds, chip, caption, description, labels, attention)
