"""A block of tiles is the unit of work, in this process or on another machine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol, Union

import numpy as np

from ..errors import ReadError
from ..imagery.chips import cut_chip
from ..imagery.framing import Frame
from ..imagery.grid import Grid, Tile
from ..imagery.infill import cut_feature
from ..imagery.mosaic import Sheet
from ..imagery.rendering import Rendering
from ..imagery.source import Source
from ..layer.record import Record
from ..layer.schema import BLANK, CAPTIONED, FAILED, UNFAMILIAR
from .captioner import Captioner, Description

CheckCancelled = Callable[[], None]  # Called often while the work goes on. It raises to stop it.


@dataclass(frozen=True)
class Block:
    """Some tiles of one grid, with all that is needed to cut their chips."""

    source: Source
    rendering: Rendering
    grid: Grid
    chip_px: int
    tiles: Sequence[Tile] = ()

    def tile_id(self, tile: Tile) -> str:
        """Return the id by which a tile is known between runs."""
        return f"{self.source.info.name}/{self.grid.resolution_m:g}m/{tile.row}/{tile.col}"

    def record(self, tile: Tile, status: str) -> Record:
        """Return a tile's record, with no caption yet."""
        return Record(
            tile.bounds,
            tile_id=self.tile_id(tile),
            source=self.source.info.name,
            resolution_m=self.grid.resolution_m,
            row=tile.row,
            col=tile.col,
            status=status,
            theme=UNFAMILIAR if self.rendering.is_terrain and status == CAPTIONED else None,
        )


class View(NamedTuple):
    """One chip of a user's feature, with the rasters under it."""

    frame: Frame
    sheets: Sequence[Sheet]
    area: float | None  # The feature's in square map units, unless all of it is in this frame.


class FeatureBlock(NamedTuple):
    """Some chips of the user's features."""

    chip_px: int
    views: Sequence[View]


AnyBlock = Union[Block, FeatureBlock]


@dataclass
class BlockResult:
    """A record for each tile of a block that is not blank, or for each of its views."""

    records: list[Record] = field(default_factory=list)
    blank: int = 0
    read_error: str = ""  # Why the last failed tile could not be read.


class Engine(Protocol):
    """Captions blocks, and returns their results in order."""

    notices: list[str]  # It grows if a GPU fails during the run.
    block_size: int

    @property
    def device(self) -> str:
        """What runs the model now."""

    def run(
        self, blocks: Iterable[AnyBlock], check_cancelled: CheckCancelled
    ) -> Iterator[BlockResult]:
        """Work through `blocks`, holding only a few at a time."""


class LocalEngine:
    """An `Engine` that reads one block while the captioner works on the one before."""

    def __init__(self, captioner: Captioner) -> None:
        self._captioner = captioner
        self.notices, self.block_size = captioner.notices, captioner.batch_size

    @property
    def device(self) -> str:
        """What runs the model now. A GPU that fails gives way to the CPU."""
        return self._captioner.device

    def run(
        self, blocks: Iterable[AnyBlock], check_cancelled: CheckCancelled
    ) -> Iterator[BlockResult]:
        """See `Engine`. Reading stays in the caller's thread, which a QGIS provider needs."""
        with ThreadPoolExecutor(1) as model_thread:
            previous: Future[BlockResult] | None = None
            for block in blocks:
                result, chips = cut_block(block, check_cancelled)
                if previous:
                    previous.exception()  # Waits, so that one block at most is queued.
                current = model_thread.submit(caption_block, result, chips, self._captioner)
                if previous:
                    yield previous.result()
                previous = current
            if previous:
                yield previous.result()


def cut_block(
    block: AnyBlock, check_cancelled: CheckCancelled = lambda: None
) -> tuple[BlockResult, list[np.ndarray]]:
    """Return the block's records without captions, and a chip for each that could be read."""
    if isinstance(block, FeatureBlock):
        return _cut_views(block, check_cancelled)
    result, chips = BlockResult(), []
    for tile in block.tiles:
        check_cancelled()
        try:
            chip = cut_chip(block.source, block.rendering, block.grid, tile, block.chip_px)
        except ReadError as error:
            result.read_error = str(error)
            result.records.append(block.record(tile, FAILED))
            continue
        if chip is None:
            result.blank += 1
        else:
            chips.append(chip)
            result.records.append(block.record(tile, CAPTIONED))
    return result, chips


def _cut_views(
    block: FeatureBlock, check_cancelled: CheckCancelled
) -> tuple[BlockResult, list[np.ndarray]]:
    result, chips = BlockResult(), []
    for frame, sheets, area in block.views:
        check_cancelled()
        try:
            chip, seen_share = cut_feature(sheets, frame, area, block.chip_px)
        except ReadError as error:
            result.read_error = str(error)
            result.records.append(Record(frame.bounds, status=FAILED))
            continue
        chips += [] if chip is None else [chip]
        status = BLANK if chip is None else CAPTIONED
        is_terrain = chip is not None and sheets[0].rendering.is_terrain
        theme = UNFAMILIAR if is_terrain else None
        result.records.append(
            Record(frame.bounds, status=status, seen_share=seen_share, theme=theme)
        )
    return result, chips


def caption_block(
    result: BlockResult, chips: list[np.ndarray], captioner: Captioner
) -> BlockResult:
    """Add the model's descriptions to what `cut_block` returned."""
    descriptions = iter(captioner.describe(np.stack(chips)) if chips else [])
    records = [
        described(record, next(descriptions)) if record.status == CAPTIONED else record
        for record in result.records
    ]
    return replace(result, records=records)


def described(record: Record, said: Description) -> Record:
    """Return a tile with what the model says of it."""
    if record.theme == UNFAMILIAR:  # The raster has shown that it is no photograph.
        said = replace(said, theme=UNFAMILIAR, tags="", confidence=0.0)
    return replace(
        record,
        caption=said.caption,
        model_caption=said.caption,
        confidence=said.confidence,
        theme=said.theme,
        embedding=said.embedding,
        tags=said.tags or None,
        model_tags=said.tags or None,
        model_theme=said.theme if said.tag_chances else None,
        tag_chances=said.tag_chances or None,
    )
