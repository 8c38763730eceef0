"""Streams a run's tiles through an engine and into the store."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from ..errors import RasterError
from ..feedback import Feedback
from ..layer.record import Record
from ..layer.schema import BLANK, CAPTIONED, FAILED, UNFAMILIAR
from ..layer.store import Store
from ..tags import TagSet
from .blocks import Block, BlockResult, Engine
from .feature_rows import FeatureRows
from .output import EarlierWork
from .plan import Plan

COMMIT_SECONDS = 1.0
WHOLE_SHARE = 0.95  # A feature of which the model saw less is only partly on the imagery.


@dataclass
class CaptionSummary:
    """The counts of a captioning run. As text, it is the sentence that the front ends show."""

    total: int
    device: str
    captioned: int = 0
    blank: int = 0
    failed: int = 0
    earlier: int = 0  # Tiles that a resumed layer already had.
    unfamiliar: int = 0  # Captioned tiles that are unlike the model's training images.
    left_out: int = 0  # Rasters that could not be read at all.
    read_error: str = ""
    seconds: float = 0.0  # From the first tile to the last, without loading the model.
    of_features: bool = False  # Whether it counts the user's features, and not tiles.
    partly_seen: int = 0  # Captioned features that reach beyond the imagery.

    @property
    def done(self) -> int:
        """The tiles dealt with so far."""
        return self.captioned + self.blank + self.failed + self.earlier

    @property
    def is_complete(self) -> bool:
        """Whether every raster and every tile could be read."""
        return not (self.failed or self.left_out)

    def add(self, block: BlockResult) -> None:
        """Count a block."""
        statuses = Counter(record.status for record in block.records)
        self.captioned += statuses[CAPTIONED]
        self.failed += statuses[FAILED]
        self.blank += block.blank + statuses[BLANK]
        self.partly_seen += sum(0 < (row.seen_share or 0) < WHOLE_SHARE for row in block.records)
        self.unfamiliar += sum(record.theme == UNFAMILIAR for record in block.records)
        self.read_error = block.read_error or self.read_error

    def __str__(self) -> str:
        things = "features" if self.of_features else "tiles"
        parts = [f"Captioned {self.captioned:,} of {self.total:,} {things} with {self.device}."]
        if self.earlier:
            parts.append(f"Kept {self.earlier:,} from the earlier run.")
        if self.blank and self.of_features:
            parts.append(f"Found no imagery or no geometry for {self.blank:,}, which stay blank.")
        elif self.blank:
            parts.append(f"Skipped {self.blank:,} blank.")
        if self.partly_seen:
            parts.append(f"Saw only part of {self.partly_seen:,}: see the field seen_share.")
        if self.unfamiliar:
            parts.append(
                f"Flagged {self.unfamiliar:,} as unfamiliar: the model learnt from nothing like "
                "them, so do not trust their captions."
            )
        if self.left_out:
            parts.append(f"Left out {self.left_out:,} of the rasters as unreadable.")
        if self.failed:
            parts.append(f"Recorded {self.failed:,} as failed: {self.read_error}")
        return " ".join(parts)


def run_pipeline(
    plans: Sequence[Plan],
    engine: Engine,
    store: Store,
    earlier: EarlierWork,
    feedback: Feedback,
    on_records: Callable[[Sequence[Record]], None],
) -> CaptionSummary:
    """Caption every tile that `store` lacks. However the run stops, finished tiles are saved."""
    placement, tag_set = plans[0].placement, TagSet(plans[0].model.tags)
    features = placement and FeatureRows(placement, earlier.tile_ids, earlier.columns)
    summary = CaptionSummary(
        total=len(placement.features) if placement else sum(plan.tile_count for plan in plans),
        device=engine.device,
        earlier=features.earlier if features else len(earlier.tile_ids),
        left_out=sum(plan.left_out for plan in plans),
        of_features=bool(features),
    )

    def report() -> None:
        feedback.progress(*(features.progress if features else (summary.done, summary.total)))

    if features:
        results = features.rows(engine.run(features.blocks(engine.block_size), report), tag_set)
    else:
        results = engine.run(_blocks(plans, engine.block_size, earlier.tile_ids), report)
    model_name = plans[0].model.name if earlier.names_models else None
    pending: list[Record] = []
    notices_shown = len(engine.notices)
    started_at, committed_at = time.monotonic(), -COMMIT_SECONDS
    try:
        for block in results:
            signed = (_signed(new, model_name) for new in block.records)
            records = [earlier.annotations.applied_to(new, tag_set) for new in signed]
            pending += records
            summary.add(block)
            for notice in engine.notices[notices_shown:]:
                feedback.notice(notice)
                notices_shown += 1
            if pending and time.monotonic() - committed_at >= COMMIT_SECONDS:
                due, pending = pending, []
                store.append(due)
                committed_at = time.monotonic()
            if records:
                on_records(records)
            report()
    finally:
        if pending:
            store.append(pending)
    if summary.failed and not (summary.captioned or summary.earlier):
        raise RasterError(f"No tile could be read. {summary.read_error}")
    summary.device = engine.device
    if summary.failed:
        feedback.notice(
            f"The layer is incomplete: {summary.failed:,} of its tiles could not be read. "
            "The others are kept. Resume the run to try these again."
        )
    if summary.blank == summary.total:
        feedback.notice(
            "Every tile is blank: NoData, plain black or white, or too narrow a strip of imagery. "
            "Check the area and the NoData value, or choose a finer resolution."
        )
    summary.seconds = time.monotonic() - started_at
    return summary


def _signed(tile: Record, model_name: str | None) -> Record:
    return replace(tile, model_name=model_name) if tile.model_caption else tile


def _blocks(plans: Sequence[Plan], size: int, done: Collection[str]) -> Iterator[Block]:
    for plan in plans:
        for grid in plan.grids:
            # The area has picked its tiles by now, and need not travel with each block.
            block = Block(
                plan.source, plan.rendering, replace(grid, area=None), plan.request.chip_px
            )
            tiles = (tile for tile in grid if not done or block.tile_id(tile) not in done)
            while batch := list(islice(tiles, size)):
                yield replace(block, tiles=batch)
