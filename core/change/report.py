"""How a change layer is shown to others: its style, and what a report says of it."""

from __future__ import annotations

from ..layer.schema import FEATURE_FIELDS, FIELDS
from ..layer.settings import RunSettings, SourceSettings
from ..layer.style import Band, Fill, escaped, graduated, qml
from ..tags import EVEN_CHANCE

PLAIN_CHANGE = 0.8
_NAMED_SHEETS = 3


def change_style() -> str:
    """Return the QML that shades the changed tiles, and shows each sentence as a map tip."""
    bands = [
        Band(0, EVEN_CHANCE, "no change", Fill("#ffffff", 0, 50)),
        Band(EVEN_CHANCE, PLAIN_CHANGE, "changed", Fill("#ffa53d", 55, 255)),
        Band(PLAIN_CHANGE, 1, "much changed", Fill("#f0283c", 70, 255)),
    ]
    return qml(
        graduated("change", bands),
        map_tip=f"<p>[% {escaped('caption')} %]</p>",
        title='coalesce("caption", "tile_id")',
        hidden=[name for name, kind in (FIELDS | FEATURE_FIELDS).items() if kind is bytes],
    )


def question(settings: RunSettings) -> str:
    """Return what a change layer answers."""
    before = _names(settings.before.sources) if settings.before else "the earlier date"
    return f"What changed between {before} and {_names(settings.sources)}?"


def method(settings: RunSettings) -> list[str]:
    """Return sentences that say how a change layer was made, and how far to trust it."""
    return [
        evidence_used(settings) or "The pixels of both dates say where the ground changed.",
        "The tags of both dates say what is new and what is lost. Check them by the pictures.",
        f"A tile counts as changed from a score of {EVEN_CHANCE}. The score is no probability.",
        "Ground that only one date covers is left out.",
    ]


def evidence_used(settings: RunSettings) -> str:
    """Return a warning if some tiles were compared without their imagery, and otherwise ""."""
    share = settings.before.pixel_share if settings.before else 1
    if share == 1:
        return ""
    tiles = f" for {max(0.01, 1 - share):.0%} of the tiles" if share else ""
    return f"Only meaning was compared{tiles}, which misses much of the change."


def _names(sheets: tuple[SourceSettings, ...]) -> str:
    more = len(sheets) - _NAMED_SHEETS
    return ", ".join(sheet.name for sheet in sheets[:_NAMED_SHEETS]) + f" and {more:,} more" * (
        more > 0
    )
