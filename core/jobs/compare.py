"""Compare two dates of the same ground, and write what changed as a tile layer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..backend import Backend
from ..change.comparison import RASTER_OPTIONS, Comparison, Finding
from ..change.ground import NOWHERE_ELSE, Ground, conversion, grounds_of
from ..change.meaning import Date
from ..change.output import ChangeWriter
from ..change.pairing import projected
from ..errors import CrsError, RasterError, StoreError
from ..feedback import SILENT, Feedback
from ..layer.pictures import Whereabouts
from ..layer.replacement import Destination
from ..layer.settings import check_one_date
from ..layer.tile_layer import TileLayer
from ..tags import EVEN_CHANCE

Rasters = tuple[Whereabouts, Whereabouts]  # Of the earlier date, and of the later.


@dataclass(frozen=True)
class ChangeSummary:
    """What a comparison wrote. As text, it is the sentence that the front ends show."""

    path: Path
    count: int
    changed: int  # The tiles whose `change` is 0.5 or more.
    by_pixels: int  # Those whose imagery was compared too.
    notices: tuple[str, ...]

    def __str__(self) -> str:
        found = f"{self.changed:,} of {_tiles(self.count)} changed. Saved to {self.path}."
        return " ".join([found, *self.notices])


def compare(
    backend: Backend,
    before: TileLayer,
    after: TileLayer,
    output: Path,
    *,
    rasters: Rasters = (NOWHERE_ELSE, NOWHERE_ELSE),
    pixels: bool = True,
    overwrite: bool = False,
    feedback: Feedback = SILENT,
) -> ChangeSummary:
    """Write each tile of `after` that `before` covers too, with what changed there.

    `rasters` is what `Backend.find_rasters` returned for each layer. Where the imagery is not
    found, or without `pixels`, only meaning is compared.
    """
    _check(before, after, output)
    inputs: list[str | Path] = [before.path, after.path]
    for layer, found in zip((before, after), rasters):
        inputs += [*(source.address for source in layer.settings.sources), *found.addresses]
    destination = Destination(output, overwrite, backend.open_store, inputs, backend.files_in_use)
    with destination.replacing() as draft:
        notices: list[str] = []
        grounds = _open_imagery(backend, before, after, rasters, notices) if pixels else None
        crss, tags = conversion(before.crs_wkt, after.crs_wkt, backend.toolkit), after.tag_set.tags
        earlier = Date(before, projected(before.bounds, crss, backend.toolkit), tags)
        later = Date(after, after.bounds, tags)
        comparison, tally = Comparison(earlier, later, grounds), _Tally(len(later), feedback)
        writer = ChangeWriter(backend.open_store(draft), before, after)
        for positions in comparison.neighbourhoods():
            findings = comparison.findings(positions, partial(tally.show, len(positions)))
            for date, fault in comparison.faults.items():
                if rasters[date].chosen is not None:  # The user's own word has failed.
                    raise RasterError(fault)
            tally.add(len(positions), findings)
            writer.add(findings)
        if not tally.written:
            raise StoreError(
                f"{before.path.name} and {after.path.name} share no ground that can be compared. "
                "Check that they are of the same place, and that each has the right CRS."
            )
        writer.finish(tally.by_pixels / max(1, tally.written - tally.veiled))
    notices = [*tally.notices([*notices, *comparison.faults.values()]), *writer.notices]
    return ChangeSummary(output, tally.written, tally.changed, tally.by_pixels, tuple(notices))


class _Tally:
    """Counts the later date's tiles as they are compared."""

    def __init__(self, total: int, feedback: Feedback) -> None:
        self._total, self._feedback = total, feedback
        self.done = self.written = self.changed = self.by_pixels = self.veiled = 0

    def show(self, count: int, share: float) -> None:
        """Show the progress when a `share` of the next `count` tiles is done."""
        self._feedback.progress(self.done + int(share * count), self._total)

    def add(self, count: int, findings: Sequence[Finding]) -> None:
        """Take in what came of `count` more tiles."""
        self.done += count
        self._feedback.progress(self.done, self._total)
        self.written += len(findings)
        self.changed += sum(finding.change >= EVEN_CHANCE for finding in findings)
        self.by_pixels += sum(finding.by_pixels for finding in findings)
        self.veiled += sum(bool(finding.veil) for finding in findings)

    def notices(self, reasons: Sequence[str]) -> Iterator[str]:
        """Say what was not compared in full. `reasons` tell why imagery is missing."""
        if unseen := self.written - self.veiled - self.by_pixels:
            tiles = f" for {_tiles(unseen)}" if self.by_pixels else ""
            yield f"Only meaning was compared{tiles}, which misses much of the change."
            yield from reasons
        if self.veiled:
            yield f"Cloud or snow hides {_tiles(self.veiled)}, whose change is given as 0."
        if left_out := self._total - self.written:
            yield f"Left out {_tiles(left_out)} that the earlier date has nothing to compare with."


def _check(before: TileLayer, after: TileLayer, output: Path) -> None:
    if output.suffix.lower() != ".gpkg":
        raise StoreError(f"{output.name} is no GeoPackage. Give a name that ends in .gpkg.")
    if before.address.resolve() == after.address.resolve():
        raise StoreError(f"{after.path.name} was given as both dates. Give a layer of each date.")
    for layer in (before, after):
        check_one_date(layer.settings, layer.path)
        if not layer.tag_set:
            raise StoreError(
                f"{layer.path.name} was made by a model with no tags, so it cannot say what is new "
                "or lost. Caption its imagery again with a bundled model, which keeps your reviews."
            )
        layer.check_placement()
    if bool(before.crs_wkt) != bool(after.crs_wkt):
        name = (after if before.crs_wkt else before).path.name
        raise CrsError(
            f"{name} has no CRS, so it cannot be laid on the other date. Give its imagery a CRS, "
            "and caption it again."
        )


def _open_imagery(
    backend: Backend, before: TileLayer, after: TileLayer, rasters: Rasters, notices: list[str]
) -> tuple[Ground, Ground] | None:
    """Return both dates' imagery, unless the later one has taken the earlier one's place."""
    later = {sheet.address: sheet for sheet in after.settings.sources}
    for then in before.settings.sources if rasters[0].chosen is None else ():
        now = later.get(then.address)
        is_proven = now and then.fingerprint and then.imagery == now.imagery
        if now and not is_proven and then.imagery.is_same(now.imagery):
            notices.append(
                f"Both dates were read from {then.name}, which now shows only one of them. "
                f"Name the earlier imagery with {RASTER_OPTIONS[0]}."
            )
            return None
    return grounds_of((before, after), backend.open_source, backend.toolkit, rasters)


def _tiles(count: int) -> str:
    return f"{count:,} tile{'s' * (count != 1)}"
