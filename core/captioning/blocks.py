"""A block of tiles is the unit of work, in this process or on another machine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ..addresses import short_name
from ..errors import ReadError
from ..imagery.chips import cut_chip
from ..imagery.grid import Grid, Tile
from ..imagery.rendering import Rendering
from ..imagery.source import Source
from ..layer.store import CAPTIONED, FAILED, Record
from .captioner import Captioner

Tick = Callable[[], None]  # Called often while the work goes on. It raises to stop it.


@dataclass(frozen=True)
class Block:
    """Some tiles of one grid, with all that is needed to cut their chips."""

    source: Source
    rendering: Rendering
    grid: Grid
    chip_px: int
    tiles: Sequence[Tile] = ()

    def identity(self, tile: Tile) -> dict[str, Any]:
        """The fields that say which tile this is."""
        source, resolution = short_name(self.source.info.address), self.grid.resolution_m
        return {
            "tile_id": f"{source}/{resolution:g}m/{tile.row}/{tile.col}",
            "source": source,
            "resolution_m": resolution,
            "row": tile.row,
            "col": tile.col,
        }


@dataclass
class Outcome:
    """What came of a block."""

    records: list[Record] = field(default_factory=list)
    blank: int = 0
    read_error: str = ""


class Engine(Protocol):
    """Turns blocks into outcomes, in order."""

    device: str
    block_size: int

    def outcomes(self, blocks: Iterable[Block], tick: Tick) -> Iterator[Outcome]:
        """Work through `blocks`, holding only a few at a time."""


class LocalEngine:
    """Reads one block while the captioner works on the one before."""

    def __init__(self, captioner: Captioner) -> None:
        self._captioner = captioner
        self.device, self.block_size = captioner.device, captioner.batch_size

    def outcomes(self, blocks: Iterable[Block], tick: Tick) -> Iterator[Outcome]:
        """See `Engine`. Reading stays in the caller's thread, which a QGIS provider needs."""
        with ThreadPoolExecutor(1) as model:
            previous: Future[Outcome] | None = None
            for block in blocks:
                outcome, chips = cut_block(block, tick)
                if previous:
                    previous.exception()  # Waits, so that one block at most is queued.
                current = model.submit(describe_block, outcome, chips, self._captioner)
                if previous:
                    yield previous.result()
                previous = current
            if previous:
                yield previous.result()


def cut_block(block: Block, tick: Tick = lambda: None) -> tuple[Outcome, list[np.ndarray]]:
    """A record for each tile that is not blank, and a chip for each that could be read."""
    outcome, chips = Outcome(), []
    for tile in block.tiles:
        tick()
        try:
            chip = cut_chip(block.source, block.rendering, block.grid, tile, block.chip_px)
        except ReadError as error:
            outcome.read_error = str(error)
            outcome.records.append(Record(tile.bounds, block.identity(tile) | {"status": FAILED}))
            continue
        if chip is None:
            outcome.blank += 1
        else:
            chips.append(chip)
            outcome.records.append(
                Record(tile.bounds, block.identity(tile) | {"status": CAPTIONED})
            )
    return outcome, chips


def describe_block(outcome: Outcome, chips: list[np.ndarray], captioner: Captioner) -> Outcome:
    """Fill in the records that `cut_block` made."""
    readable = (record for record in outcome.records if record.values["status"] == CAPTIONED)
    for record, said in zip(readable, captioner.describe(np.stack(chips)) if chips else []):
        record.values.update(vars(said), model_caption=said.caption)
    return outcome
