"""Have a more accurate model look again at some tiles, and keep its answers in their place."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from ..backend import Backend
from ..captioning.blocks import described
from ..captioning.captioner import Captioner, Hardware, Model
from ..errors import ModelError, QueryError, StoreError
from ..feedback import SILENT, Feedback
from ..layer import geopackage
from ..layer.hits import Hits
from ..layer.pictures import Pictures, Whereabouts
from ..layer.record import Record
from ..layer.replacement import Destination
from ..layer.schema import ANSWER_FIELDS, UNFAMILIAR
from ..layer.selection import Selection
from ..layer.settings import check_one_date
from ..layer.tile_layer import TileLayer
from ..toolkit import batched
from .select import select

BEST = 300  # Tiles, unless the user has said which or how many.


@dataclass(frozen=True)
class ConfirmSummary:
    """What a second look did. As text, it is the sentence that the front ends show."""

    model: str
    count: int  # The tiles that it looked at.
    matched: int  # Those of them that matched before,
    upheld: int  # those of these that still do,
    found: int  # and those that match only now.
    left: int  # Further matches, beyond the best.
    seconds: float

    def __str__(self) -> str:
        if not self.count:
            return f"Nothing is left for {self.model}: it has seen these tiles, or you have."
        tiles = f"{self.count:,} tile{'s' * (self.count != 1)}"
        parts = [f"Looked again at {tiles} with {self.model}, in {self.seconds:,.0f} s."]
        if self.matched:
            parts.append(f"It upholds {self.upheld:,} of {self.matched:,} matches.")
        if self.found:
            parts.append(f"It finds {self.found:,} more.")
        if self.left:
            parts.append(f"Do this again for the next of {self.left:,} weaker matches.")
        return " ".join(parts)


def confirm(
    backend: Backend,
    layers: Sequence[TileLayer],
    selection: Selection,
    model: Model,
    hardware: Hardware,
    rasters: Mapping[TileLayer, Whereabouts],
    feedback: Feedback = SILENT,
) -> ConfirmSummary:
    """Caption the selected tiles anew with `model`, in their layers' files, a batch at a time.

    Tiles with a verdict stay as they are, as do unfamiliar ones and those that `model` has seen.
    `rasters` has what `Backend.find_rasters` returned for each layer.
    """
    started_at, hits = time.monotonic(), select(backend, layers, selection, feedback)
    for layer in hits.by_layer() or layers:
        _check(layer, model)
    chosen, left = _choose(hits, selection, model)
    if chosen:
        with ExitStack() as stack:
            for path in {layer.path for layer in chosen.by_layer()}:
                output = Destination(path, False, backend.open_store, (), (), backend.files_in_edit)
                stack.enter_context(output.claiming()).check_not_in_edit()
            captioner = stack.enter_context(backend.start_captioner(model, hardware))
            _caption(backend, chosen, captioner, model.info.name, rasters, feedback)
    before = np.zeros(len(chosen), dtype=bool) if chosen.matched is None else chosen.matched
    now = _matches_now(backend, chosen, selection)
    return ConfirmSummary(
        model=model.info.name,
        count=len(chosen),
        matched=int(before.sum()),
        upheld=int((before & now).sum()),
        found=int((now & ~before).sum()),
        left=left,
        seconds=time.monotonic() - started_at,
    )


def _check(layer: TileLayer, model: Model) -> None:
    settings, info, name = layer.settings, model.info, layer.path.name
    check_one_date(settings, layer.path)
    if settings.features:
        raise StoreError(
            f"{name} holds your own features, and only a grid's tiles can be confirmed. "
            f"Caption the features with {info.name}, which keeps your reviews."
        )
    has_same_tags = [tag.name for tag in info.tags] == [*layer.tag_set.numbers]
    if not (info.tags and has_same_tags and info.embedding_space == settings.embedding_space):
        raise ModelError(
            f"{info.name} does not share the tags of the model that made {name}, so their answers "
            "cannot be mixed. Caption the imagery again with a bundled model, which keeps your "
            "reviews."
        )
    layer.check_placement()


def _choose(hits: Hits, selection: Selection, model: Model) -> tuple[Hits, int]:
    """Return the hits to look at, and how many come after them."""
    is_named = selection.top or selection.tile_ids is not None or selection.fids is not None
    if not hits:
        raise QueryError("There are no tiles to confirm. Widen the query, or ask for the top N.")
    if hits.scores is None and not (is_named or selection.area):
        raise QueryError(
            "Nothing says which tiles to confirm. Give a query, an area or some tiles, or caption "
            f"all the imagery with {model.info.name}."
        )
    most = len(hits) if is_named or hits.scores is None else BEST
    wanted = (rank for rank, hit in enumerate(hits) if _is_open(hit.record, model))
    ranks = np.fromiter(islice(wanted, most), int)
    return hits.take(ranks), len(hits) - int(ranks[-1]) - 1 if len(ranks) == most else 0


def _is_open(tile: Record, model: Model) -> bool:
    """Tell whether a run made a tile, and neither the analyst nor `model` has spoken of it."""
    is_settled = tile.review or tile.model_name == model.info.name or tile.theme == UNFAMILIAR
    return bool(tile.model_caption and tile.geometry and not is_settled)


def _caption(
    backend: Backend,
    hits: Hits,
    captioner: Captioner,
    model_name: str,
    rasters: Mapping[TileLayer, Whereabouts],
    feedback: Feedback,
) -> None:
    done = 0
    for layer, own in hits.by_layer().items():
        pictures = Pictures(layer, backend.open_source, rasters.get(layer))
        for tiles in batched((hit.record for hit in own), captioner.batch_size):
            feedback.progress(done, len(hits))
            chips = np.stack([pictures.model_input(tile)[1] for tile in tiles])
            with_answers = map(described, tiles, captioner.describe(chips))
            _save(layer, tiles, [replace(tile, model_name=model_name) for tile in with_answers])
            done += len(tiles)
    for notice in captioner.notices:
        feedback.notice(notice)


def _save(layer: TileLayer, old: Sequence[Record], new: Sequence[Record]) -> None:
    """Change only rows that are as they were read. The analyst may be reviewing meanwhile."""
    with geopackage.writing(layer.path, explain=_cannot_save) as file:
        for before, after in zip(old, new):
            answers = {name: getattr(after, name) for name in ANSWER_FIELDS}
            unchanged = {"tile_id": before.tile_id, "caption": before.caption, "review": None}
            file.update(before.fid, answers, layer.table, unchanged)


def _cannot_save(path: Path, cause: str) -> StoreError:
    return StoreError(
        f"{path} cannot be written ({cause}). Check that it is writable, and that no other program "
        "holds it. The tiles that were confirmed so far are kept."
    )


def _matches_now(backend: Backend, hits: Hits, selection: Selection) -> np.ndarray:
    """Flag those of `hits` that satisfy the selection's query, as their files now stand."""
    if hits.scores is None or not hits:
        return np.zeros(len(hits), dtype=bool)
    fids = {layer.address: [hit.fid for hit in own] for layer, own in hits.by_layer().items()}
    again = replace(selection, fids=fids, tile_ids=None, top=len(hits))
    found = select(backend, [*map(backend.open_layer, fids)], again)
    matches = {(hit.layer.address, hit.fid) for hit in found if hit.is_match}
    return np.array([(hit.layer.address, hit.fid) in matches for hit in hits])
