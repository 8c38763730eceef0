"""One HTML file with an overview map and thumbnails. It holds no script and fetches nothing."""

from __future__ import annotations

import base64
from html import escape
from pathlib import Path
from string import Template

from ..errors import RasterError
from ..geometry import Bounds
from ..layer.hits import Hit
from .batch import ExportBatch

TEMPLATE = Path(__file__).with_name("report.html")
MAX_CARDS, MAX_OUTLINES = 500, 20_000
THUMBNAIL_PX, OVERVIEW_PX = 224, 1100
MIN_LABELLED_PX = 35  # A narrower outline has no room for its number.
_MISSING = "Some pictures are missing."


def write_report(batch: ExportBatch, path: Path) -> None:
    """Write the report. Where the raster is out of reach, it has outlines and text only."""
    settings, hits = batch.layer.settings, batch.hits
    shown, cards = hits[:MAX_CARDS], []
    for number, hit in enumerate(shown, 1):
        batch.feedback.progress(number, len(shown))
        cards.append(_card(batch, number, hit))
    if len(shown) < len(hits):
        batch.notices.append(f"Thumbnails are shown for the first {MAX_CARDS} tiles only.")
    overview = _overview(batch)
    # The cause may name the imagery's folder, and the page is for other people.
    shown_notices = [_MISSING if text.startswith(_MISSING) else text for text in batch.notices]
    sources = ", ".join(source.name for source in settings.sources)
    page = Template(TEMPLATE.read_text("utf-8")).substitute(
        title=escape(f"{hits.query} in {sources}" if hits.query else f"Tiles of {sources}"),
        summary=escape(
            f"{len(hits):,} of {len(batch.layer):,} tiles. Captioned on {settings.date[:10]} "
            f"by the model {settings.model_name}."
        ),
        overview=overview,
        notices=escape(" ".join(shown_notices)),
        cards="\n".join(cards),
    )
    path.write_text(page, "utf-8")


def _card(batch: ExportBatch, number: int, hit: Hit) -> str:
    tile = hit.record
    image = _data_url(batch, tile.source, tile.bounds, (THUMBNAIL_PX, THUMBNAIL_PX))
    facts = [
        None if hit.score is None else f"match {hit.score:.0%}",
        tile.review or (f"confidence {tile.confidence:.0%}" if tile.confidence else None),
        tile.theme,
    ]
    caption = escape(tile.caption or "No caption")
    notes = (f"{name}: {value}" for name, value in tile.plain_user_fields.items())
    return (
        f'<figure id="tile-{number}">'
        + (f'<img src="{image}" alt="{caption}">' if image else "")
        + f"<figcaption><strong>{number}.</strong> {caption}"
        f"<small>{escape(', '.join(hit.tag_labels))}</small>"
        f"<small>{escape(' · '.join(filter(None, facts)))}</small>"
        f"<small>{escape(' · '.join(notes))}</small>"
        f"<small>{escape(tile.tile_id or '')}</small></figcaption></figure>"
    )


def _overview(batch: ExportBatch) -> str:
    """Draw the imagery under the whole layer as SVG, with the tiles outlined and linked."""
    whole, sources = Bounds.around(batch.layer.bounds), batch.layer.settings.sources
    unit_x, unit_y = sources[0].unit_m
    px_per_m = OVERVIEW_PX / (max(whole.width * unit_x, whole.height * unit_y) or 1)

    def on_page(bounds: Bounds) -> tuple[float, float, float, float]:
        across, down = px_per_m * unit_x, px_per_m * unit_y
        left, top = (bounds.west - whole.west) * across, (whole.north - bounds.north) * down
        return left, top, bounds.width * across, bounds.height * down

    def box(bounds: Bounds) -> str:
        return 'x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"'.format(*on_page(bounds))

    parts = []
    for source in sources:
        if part := whole.intersection(source.extent):
            cols, rows = (max(1, round(length)) for length in on_page(part)[2:])
            if image := _data_url(batch, source.name, part, (rows, cols)):
                parts.append(f'<image {box(part)} href="{image}"/>')
    for number, hit in enumerate(batch.hits[:MAX_OUTLINES], 1):
        bounds, opacity = hit.record.bounds, 0.1 + 0.35 * (hit.score or 0) ** 2
        left, top, width, _ = on_page(bounds)
        label = f'<text x="{left + 3:.0f}" y="{top + 17:.0f}">{number}</text>'
        parts.append(
            f'<a href="#tile-{number}"><title>{escape(hit.caption or "")}</title>'
            f'<rect {box(bounds)} fill-opacity="{opacity:.2f}"/>'
            f"{label if width > MIN_LABELLED_PX else ''}</a>"
        )
    if len(batch.hits) > MAX_OUTLINES:
        batch.notices.append(f"The map outlines the first {MAX_OUTLINES:,} tiles only.")
    view = "0 0 {2:.0f} {3:.0f}".format(*on_page(whole))
    return f'<svg viewBox="{view}" role="img" aria-label="Overview map">{"".join(parts)}</svg>'


def _data_url(
    batch: ExportBatch, source: str | None, bounds: Bounds, shape: tuple[int, int]
) -> str | None:
    try:
        pixels = batch.pictures.read(source, bounds, shape).on_white(shape)
    except RasterError as error:
        if not any(notice.startswith(_MISSING) for notice in batch.notices):
            batch.notices.append(f"{_MISSING} {error}")
        return None
    jpeg = batch.toolkit.encode(pixels, "JPEG")
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
