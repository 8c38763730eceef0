"""Teach a model from a tile layer's reviews."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np

from ..backend import Backend
from ..errors import TrainingError
from ..export.batch import ExportBatch, Framing
from ..export.training_data import write_rsicd
from ..feedback import SILENT, Feedback
from ..geometry import Bounds
from ..imagery.image import MaskedImage
from ..imagery.infill import isolate
from ..layer.hits import Hits
from ..layer.pictures import Pictures, Whereabouts
from ..layer.record import Record
from ..layer.reviews import BACKGROUND_TILES
from ..layer.settings import check_one_date
from .export import export, layer_to_export

Result = TypeVar("Result")


class _IsolatedFeatures(Pictures):
    """Fills a feature's chip as its run did. An export leaves the neighbours transparent."""

    def chip(self, tile: Record) -> tuple[Bounds, MaskedImage]:
        bounds, image = super().chip(tile)
        if not image.valid.any():
            return bounds, image
        rgb = isolate(image).transpose(2, 0, 1).astype(np.float32)
        return bounds, MaskedImage(rgb, np.ones_like(image.valid))


def teach(
    backend: Backend,
    hits: Hits,
    train: Callable[[Path], Result],
    *,
    rasters: Whereabouts | None = None,
    feedback: Feedback = SILENT,
) -> Result:
    """Cut the chips of the reviewed tiles among `hits`, and of a sample of the unreviewed.

    `train` is given the chips' list. It needs PyTorch, so it runs wherever the front end has that.
    """
    for layer in hits.by_layer():
        check_one_date(layer.settings, layer.path)
    hits = _teachable(backend, hits, feedback)
    reviewed: list[int] = []
    unreviewed: list[int] = []
    for rank, hit in enumerate(hits):
        if (tile := hit.record).caption:
            (reviewed if tile.review else unreviewed).append(rank)
    if not reviewed:
        raise TrainingError("No tile is reviewed. Correct or accept some in the Search tab.")
    feedback.notice(f"Learning from {len(reviewed):,} tiles.")
    background = np.random.default_rng(0).permutation(unreviewed)[:BACKGROUND_TILES].tolist()
    chosen = hits.take(np.sort(reviewed + background))
    with TemporaryDirectory() as folder:
        path, layer = Path(folder, "chips.json"), layer_to_export(chosen)
        if layer.settings.features:
            pictures = _IsolatedFeatures(layer, backend.open_source, rasters)
            batch = ExportBatch(layer, chosen, pictures, backend.toolkit, feedback, Framing())
            write_rsicd(batch, path)
        else:
            export(backend, chosen, path, rasters=rasters, feedback=feedback)
        return train(path)


def _teachable(backend: Backend, hits: Hits, feedback: Feedback) -> Hits:
    """Leave out the large polygons. What is said of one need not be true of any one chip of it."""
    if not any(layer.settings.features for layer in hits.layers):
        return hits
    pictures = {layer: Pictures(layer, backend.open_source) for layer in hits.layers}
    kept, lost_reviews = [], 0
    for rank, hit in enumerate(hits):
        tile = hit.record
        if not tile.caption or tile.feature_wkb or pictures[hit.layer].fits_one_chip(tile):
            kept.append(rank)
        elif tile.review:
            lost_reviews += 1
    if lost_reviews:
        feedback.notice(f"Left out {lost_reviews:,} reviewed as too large for one chip.")
    return hits.take(np.array(kept, dtype=int))
