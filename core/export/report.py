"""One HTML file with an overview map and thumbnails. It holds no script and fetches nothing."""

from __future__ import annotations

import base64
from html import escape
from pathlib import Path
from string import Template

from ..errors import RasterError
from ..geometry import Bounds
from ..layer.store import Record
from .job import Job

TEMPLATE = Path(__file__).with_name("report.html")
MAX_CARDS, MAX_OUTLINES = 500, 20_000
THUMBNAIL_PX, OVERVIEW_PX = 224, 1100


def write_report(job: Job, path: Path) -> None:
    """Write the report. Where the raster is out of reach, it has outlines and text only."""
    settings, shown = job.tiles.settings, job.records[:MAX_CARDS]
    cards = []
    for number, record in enumerate(shown, 1):
        job.progress(number, len(shown))
        cards.append(_card(job, number, record))
    if len(shown) < len(job.records):
        job.notices.append(f"Thumbnails are shown for the first {MAX_CARDS} tiles only.")
    sources = ", ".join(source["name"] for source in settings["sources"])
    page = Template(TEMPLATE.read_text("utf-8")).substitute(
        title=escape(f"{job.query} in {sources}" if job.query else f"Tiles of {sources}"),
        summary=escape(
            f"{len(job.records):,} of {len(job.tiles):,} tiles. Captioned on "
            f"{settings['date'][:10]} by the model {settings['model'].rpartition(' ')[0]}."
        ),
        overview=_overview(job),
        notices=escape(" ".join(job.notices)),
        cards="\n".join(cards),
    )
    path.write_text(page, "utf-8")


def _card(job: Job, number: int, record: Record) -> str:
    values = record.values
    image = _image(job, values["source"], record.bounds, (THUMBNAIL_PX, THUMBNAIL_PX))
    facts = [
        f"match {values['score']:.0%}" if "score" in values else "",
        values["review"] or (values["confidence"] and f"confidence {values['confidence']:.0%}"),
        values["theme"],
    ]
    caption = escape(values["caption"] or "No caption")
    return (
        f'<figure id="tile-{number}">'
        + (f'<img src="{image}" alt="{caption}">' if image else "")
        + f"<figcaption><strong>{number}.</strong> {caption}"
        f"<small>{escape(' · '.join(filter(None, facts)))}</small>"
        f"<small>{escape(values['tile_id'] or '')}</small></figcaption></figure>"
    )


def _overview(job: Job) -> str:
    """The imagery under the whole layer, with the exported tiles outlined and linked."""
    outlined = job.records[:MAX_OUTLINES]
    whole = Bounds.around(job.tiles.bounds)
    unit_x, unit_y = job.tiles.source(None)["unit_m"]
    per_metre = OVERVIEW_PX / max(whole.width * unit_x, whole.height * unit_y)

    def place(bounds: Bounds) -> tuple[float, float, float, float]:
        across, down = per_metre * unit_x, per_metre * unit_y
        left, top = (bounds.west - whole.west) * across, (whole.north - bounds.north) * down
        return left, top, bounds.width * across, bounds.height * down

    def attributes(bounds: Bounds) -> str:
        return 'x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"'.format(*place(bounds))

    parts = []
    for source in job.tiles.settings["sources"]:
        if part := whole.intersection(Bounds(*source["extent"])):
            cols, rows = (max(1, round(length)) for length in place(part)[2:])
            if image := _image(job, source["name"], part, (rows, cols)):
                parts.append(f'<image {attributes(part)} href="{image}"/>')
    for number, record in enumerate(outlined, 1):
        shade = 0.1 + 0.35 * (record.values.get("score") or 0) ** 2
        left, top, width, _ = place(record.bounds)
        label = f'<text x="{left + 3:.0f}" y="{top + 17:.0f}">{number}</text>' * (width > 35)
        parts.append(
            f'<a href="#tile-{number}"><title>{escape(record.values["caption"] or "")}</title>'
            f'<rect {attributes(record.bounds)} fill-opacity="{shade:.2f}"/>{label}</a>'
        )
    if len(outlined) < len(job.records):
        job.notices.append(f"The map outlines the first {MAX_OUTLINES:,} tiles only.")
    box = "0 0 {2:.0f} {3:.0f}".format(*place(whole))
    return f'<svg viewBox="{box}" role="img" aria-label="Overview map">{"".join(parts)}</svg>'


def _image(job: Job, source: str | None, bounds: Bounds, shape: tuple[int, int]) -> str | None:
    try:
        jpeg = job.toolkit.encode(job.pictures.read(source, bounds, shape), "JPEG")
    except RasterError as error:
        if (notice := f"Some pictures are missing. {error}") not in job.notices:
            job.notices.append(notice)
        return None
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
