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
from ..layer.pictures import Whereabouts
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
        return train(chips.path)
