"""Teach a model from a tile layer's reviews."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np

from ..backend import Backend
from ..errors import TrainingError
from ..feedback import SILENT, Feedback
from ..layer.hits import Hits
from ..layer.pictures import Pictures, Whereabouts
from ..layer.reviews import BACKGROUND_TILES
from ..layer.settings import check_one_date
from .export import export

Result = TypeVar("Result")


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
        chips = export(
            backend, chosen, Path(folder, "chips.json"), rasters=rasters, feedback=feedback
        )
        if chosen[0].layer.settings.features:
            _fill_as_captioned(backend, chosen, Path(folder), rasters)
        return train(chips.path)


def _fill_as_captioned(
    backend: Backend, hits: Hits, folder: Path, rasters: Whereabouts | None
) -> None:
    """Give features' chips the fill that their run did. An export leaves the neighbours clear."""
    pictures = Pictures(hits[0].layer, backend.open_source, rasters)
    files = {file.name: file for file in folder.rglob("*.png")}
    for hit in hits:
        if file := files.get(f"tile_{hit.fid}.png"):
            file.write_bytes(backend.toolkit.encode(pictures.model_input(hit.record)[1], "PNG"))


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
