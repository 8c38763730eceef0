"""What several reports say alike: of a tile, of quick checks, and of how the layer was made."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date

from ..change import report as change
from ..layer.hits import Hit
from ..layer.schema import ACCEPTED, CORRECTED, REJECTED
from ..layer.tile_layer import TileLayer
from ..zones.quick_check import QuickCheck
from ..zones.units import interval, percent, tile_count
from .page import Card, Figures
from .report_pictures import ReportPictures

MAX_NAMED_SOURCES = 4
UNCHECKED = (
    "The figures are the model's own, and carry its errors. They have no interval, since no random "
    "sample of the tiles has been judged."
)
_CRS_NAME = re.compile(r'\w+\["([^"]*)"')


def imagery_name(layer: TileLayer) -> str:
    """Name a layer's rasters, without their folders."""
    names = [source.name.rpartition("/")[2] for source in layer.settings.sources]
    if len(names) > MAX_NAMED_SOURCES:
        return f"{names[0]} and {len(names) - 1:,} other rasters"
    return ", ".join(names)


def tile_card(pictures: ReportPictures, label: str, hit: Hit) -> Card:
    """Return a tile with its caption, tags, score and the user's own fields."""
    tile = hit.record
    facts = [
        None if hit.score is None or not hit.is_match else f"match {hit.score:.0%}",
        tile.review or (f"confidence {tile.confidence:.0%}" if tile.confidence else None),
        tile.theme,
    ]
    notes = [
        ", ".join(hit.tag_labels),
        hit.why and f"Why: {hit.why}",
        " · ".join(filter(None, facts)),
        " · ".join(f"{name}: {value}" for name, value in tile.plain_user_fields.items()),
        tile.tile_id or "",
    ]
    warning = "" if hit.is_match else "Not a match: only among the closest"
    return pictures.card(
        label, tile, text=tile.caption or "No caption", notes=notes, warning=warning
    )


def checked_figures(checks: Collection[QuickCheck], scope: str) -> list[Figures]:
    """Return the table of what some quick checks show of `scope`, if there are any."""
    rows = [
        [
            check.subject.label,
            percent(result.share.value),
            interval(result.share, percent),
            tile_count(result.tiles.value),
            interval(result.tiles, tile_count),
            f"{result.judged:,}",
        ]
        for check in checks
        if (result := check.result)
    ]
    header = "Thing", "Share of the ground", "95% interval", "Tiles", "95% interval", "Tiles judged"
    note = (
        "Estimated from tiles that were drawn at random and judged by eye, so the model's errors "
        "do not bias these figures. A share is of whole tiles that show the thing, which may be "
        "far more ground than the thing itself covers."
    )
    return [Figures(f"Checked figures for {scope}", header, rows, note)] if rows else []


def how_checked(checks: Sequence[QuickCheck]) -> str:
    """Say how the intervals were found."""
    if not checks:
        return UNCHECKED
    samples = "; ".join(
        f"{len(check.judged):,} for “{check.subject.label}”, with seed {check.draw.seed}"
        for check in checks
    )
    return (
        f"Tiles were drawn at random, in three strata of the model's chance, and judged: "
        f"{samples}. Each judged tile stands for those like it that were not drawn. The intervals "
        "extend the exact hypergeometric ones to strata. They take the answers to be right, and "
        "allow an unsure one to be either."
    )


def how_captioned(layer: TileLayer) -> dict[str, str]:
    """Describe the imagery, the tiles, the model and the verdicts."""
    settings, reviews = layer.settings, Counter(layer.columns["review"])
    resolutions = sorted({size for source in settings.sources for size in source.resolution})
    sides = " and ".join(f"{size * settings.chip:,.0f} m" for size in resolutions[:4])
    overlap = f", overlapping by {settings.overlap:.0%}" if settings.overlap else ""
    kind = "features" if settings.features else f"tiles of {sides} a side{overlap}"
    crs = _CRS_NAME.match(layer.crs_wkt)
    verdicts = [f"{reviews[each]:,} {each}" for each in (ACCEPTED, CORRECTED, REJECTED)]
    by_model = Counter(layer.columns["model_name"] if "model_name" in settings.fields else ())
    second_looks = (
        f"{name} looked again at {count:,} of the tiles, whose answers are its own."
        for name, count in by_model.items()
        if name and name != settings.model_name
    )
    compared = ["Each picture shows the earlier date on the left.", *change.method(settings)]
    return {
        "Change": " ".join(compared) if settings.before else "",
        "Imagery": f"{imagery_name(layer)}, {f'in {crs[1]}' if crs else 'with no CRS'}.",
        "Tiles": f"{len(layer):,} {kind}, in {layer.path.name}.",
        "Model": " ".join([f"{settings.model_name}, run on {settings.date[:10]}.", *second_looks]),
        "Reviews": f"Captions: {', '.join(verdicts)}. The figures follow these verdicts."
        if any(reviews)
        else "No caption has been reviewed.",
        "Report": f"Made with TileScribe on {date.today().isoformat()}.",
    }
