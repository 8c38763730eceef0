"""One search of the Search tab, with all that is shown of it. It is made in the background."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ....core.jobs.overview import overview
from ....core.jobs.select import select
from ....core.layer.hits import Hits
from ....core.layer.selection import Selection
from ....core.search.spelling import completions
from ...backend.backend import QgisBackend
from ...backend.map_store import MapStore
from ...text import tr
from .gallery import PAGE
from .highlight import MAX_SHADED


@dataclass(frozen=True)
class Outcome:
    """What a selection found."""

    selection: Selection
    hits: Hits  # Those that are counted, summed and exported.
    listed: Hits  # Those in the gallery, where the closest follow the matches.
    counts: Mapping[str, int] = field(default_factory=dict)  # See `Overview`.
    names: Sequence[str] = ()  # What the box can complete.

    @property
    def status(self) -> str:
        """The sentences above the gallery."""
        hits = self.hits
        if hits.scores is None:
            summary = tr("{count} of {total} tiles, the most unusual first. Type to search.")
        elif self.selection.top:
            summary = tr("The best {count} of {total} tiles.")
        elif self.selection.query:
            summary = tr("{count} of {total} tiles match.")
        else:
            summary = tr("{count} of {total} tiles look like the examples.")
        lines = [summary.format(count=f"{len(hits):,}", total=f"{hits.total:,}"), *hits.account[1:]]
        if hits.scores is not None and len(hits) > MAX_SHADED:
            lines.append(tr("The map shades the best {count}.").format(count=f"{MAX_SHADED:,}"))
        said = " ".join([*lines, *hits.notices])
        return f"{said}\n{hits.closest_heading}" if hits.closest else said


def look_up(backend: QgisBackend, stores: Iterable[MapStore], selection: Selection) -> Outcome:
    """Search some layers. With no query and no examples, say what they hold."""
    hits = select(backend, [*map(backend.open_layer, stores)], selection)
    names = completions([layer.index for layer in hits.layers], backend.language)
    for layer in hits.layers:  # A large one reads these on first use, which would stall the window.
        _ = layer.bounds
    if hits.scores is None:
        found = overview(hits)
        outcome = Outcome(selection, hits, found.unusual, found.counts, names)
    else:
        outcome = Outcome(selection, hits, hits.with_closest or hits, names=names)
    for layer, first in outcome.listed[:PAGE].by_layer().items():
        layer.prefetch(first.positions.tolist())
    return outcome
