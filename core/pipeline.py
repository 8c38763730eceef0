"""The job: source -> grid -> chips -> captioner -> store, streamed in batches."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from .addresses import short_name
from .captioner import Captioner, Description
from .chips import cut_chip
from .errors import RasterError, ReadError
from .grid import Grid, Tile
from .output import IfExists, start_output
from .plan import Plan
from .review import Verdict, carry_over, ground_key
from .store import CAPTIONED, FAILED, UNFAMILIAR, Record, Store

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

    @property
    def done(self) -> int:
        """The tiles dealt with so far."""
        return self.captioned + self.blank + self.failed + self.earlier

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
    plan: Plan,
    captioner: Captioner,
    store: Store,
    if_exists: IfExists = IfExists.STOP,
    progress: Callable[[Summary], None] = lambda _: None,
) -> Summary:
    """Caption every tile that `store` lacks. `progress` may raise to stop; finished tiles stay."""
    earlier = start_output(store, plan, captioner.device, if_exists)
    summary = Summary(plan.tile_count, captioner.device, earlier=len(earlier.tile_ids))
    tiles = (
        (grid, tile)
        for grid in plan.grids
        for tile in grid
        if not earlier.tile_ids or _identity(plan, grid, tile)["tile_id"] not in earlier.tile_ids
    )
    pending: list[Record] = []
    committed_at = -COMMIT_SECONDS
    try:
        while batch := list(islice(tiles, captioner.batch_size)):
            fresh = list(_caption(plan, captioner, batch, summary, progress))
            pending += (
                [_reviewed(r, earlier.verdicts) for r in fresh] if earlier.verdicts else fresh
            )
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


def _caption(
    plan: Plan,
    captioner: Captioner,
    batch: list[tuple[Grid, Tile]],
    summary: Summary,
    progress: Callable[[Summary], None],
) -> Iterator[Record]:
    cut: list[tuple[Grid, Tile, np.ndarray | None]] = []  # A failed tile has no chip.
    for grid, tile in batch:
        try:
            chip = cut_chip(plan.source, plan.rendering, grid, tile, plan.request.chip_px)
        except ReadError as error:
            summary.failed += 1
            summary.read_error = str(error)
            cut.append((grid, tile, None))
        else:
            if chip is None:
                summary.blank += 1
            else:
                cut.append((grid, tile, chip))
        progress(summary)  # Reading can be slow, and the user may want to stop.
    chips = [chip for _, _, chip in cut if chip is not None]
    said = captioner.describe(np.stack(chips)) if chips else []
    summary.captioned += len(said)
    summary.unfamiliar += sum(description.theme == UNFAMILIAR for description in said)
    descriptions = iter(said)
    for grid, tile, chip in cut:
        outcome = {"status": FAILED} if chip is None else _fields(next(descriptions))
        yield Record(tile.bounds, _identity(plan, grid, tile) | outcome)


def _reviewed(record: Record, verdicts: dict[str, Verdict]) -> Record:
    if verdict := verdicts.get(ground_key(record.values["tile_id"], record.bounds)):
        record.values.update(carry_over(verdict, record.values.get("model_caption")))
    return record


def _identity(plan: Plan, grid: Grid, tile: Tile) -> dict[str, Any]:
    source = short_name(plan.source.info.address)
    return {
        "tile_id": f"{source}/{grid.resolution_m:g}m/{tile.row}/{tile.col}",
        "source": source,
        "resolution_m": grid.resolution_m,
        "row": tile.row,
        "col": tile.col,
    }


def _fields(description: Description) -> dict[str, Any]:
    return {"status": CAPTIONED, "model_caption": description.caption, **vars(description)}
