"""The job: source -> grid -> chips -> captioner -> store, streamed in blocks."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from ..errors import RasterError
from ..layer.reviews import carry_over, ground_key
from ..layer.store import FAILED, UNFAMILIAR, Record, Store
from .blocks import Block, Engine, Outcome
from .output import IfExists, start_output
from .plan import Plan

COMMIT_SECONDS = 1.0


@dataclass
class Summary:
    """How a run stands."""

    total: int
    device: str
    captioned: int = 0
    blank: int = 0
    failed: int = 0
    earlier: int = 0  # Tiles that the layer already had.
    unfamiliar: int = 0  # Captioned tiles that are unlike the model's training images.
    read_error: str = ""
    newest: Sequence[Record] = field(default=(), repr=False, compare=False)  # The last block's.

    @property
    def done(self) -> int:
        """The tiles dealt with so far."""
        return self.captioned + self.blank + self.failed + self.earlier

    def add(self, outcome: Outcome) -> None:
        """Count a block."""
        failed = sum(record.values["status"] == FAILED for record in outcome.records)
        self.captioned += len(outcome.records) - failed
        self.failed += failed
        self.newest = outcome.records
        self.blank += outcome.blank
        self.unfamiliar += sum(it.values.get("theme") == UNFAMILIAR for it in outcome.records)
        self.read_error = outcome.read_error or self.read_error

    def __str__(self) -> str:
        parts = [f"Captioned {self.captioned:,} of {self.total:,} tiles with {self.device}."]
        if self.earlier:
            parts.append(f"Kept {self.earlier:,} from the earlier run.")
        if self.blank:
            parts.append(f"Skipped {self.blank:,} blank.")
        if self.unfamiliar:
            parts.append(
                f"Flagged {self.unfamiliar:,} as unfamiliar: the model learnt from nothing like "
                "them, so do not trust their captions."
            )
        if self.failed:
            parts.append(f"Recorded {self.failed:,} as failed: {self.read_error}")
        return " ".join(parts)


def run(
    plans: Sequence[Plan],
    engine: Engine,
    store: Store,
    if_exists: IfExists = IfExists.STOP,
    progress: Callable[[Summary], None] = lambda _: None,
) -> Summary:
    """Caption every tile that `store` lacks. `progress` may raise to stop; finished tiles stay."""
    earlier = start_output(store, plans, engine.device, if_exists)
    total = sum(plan.tile_count for plan in plans)
    summary = Summary(total, engine.device, earlier=len(earlier.tile_ids))
    blocks = _blocks(plans, engine.block_size, earlier.tile_ids)
    pending: list[Record] = []
    committed_at = -COMMIT_SECONDS
    try:
        for outcome in engine.outcomes(blocks, lambda: progress(summary)):
            for record in outcome.records if earlier.verdicts else []:
                values = record.values
                if verdict := earlier.verdicts.get(ground_key(values["tile_id"], record.bounds)):
                    values.update(carry_over(verdict, values.get("model_caption")))
            pending += outcome.records
            summary.add(outcome)
            if pending and time.monotonic() - committed_at >= COMMIT_SECONDS:
                records, pending = pending, []
                store.append(records)
                committed_at = time.monotonic()
            progress(summary)
    finally:
        if pending:
            store.append(pending)
    if summary.failed and not (summary.captioned or summary.earlier):
        raise RasterError(f"No tile could be read. {summary.read_error}")
    return summary


def _blocks(plans: Sequence[Plan], size: int, done: set[str]) -> Iterator[Block]:
    for plan in plans:
        for grid in plan.grids:
            # The area has picked its tiles by now, and need not travel with each block.
            block = Block(
                plan.source, plan.rendering, replace(grid, area=None), plan.request.chip_px
            )
            tiles = (it for it in grid if not done or block.identity(it)["tile_id"] not in done)
            while batch := list(islice(tiles, size)):
                yield replace(block, tiles=batch)
