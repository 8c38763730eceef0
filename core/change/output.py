"""Writes findings as the rows of a change layer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone

import numpy as np

from ..layer import geopackage
from ..layer.attributes import unique_name
from ..layer.changes import CHANGE_FIELDS, CHANGED, LOST, NEW, UNCHANGED, change_fields, change_tags
from ..layer.record import Record
from ..layer.settings import EarlierDate, RunSettings
from ..layer.store import Store, cannot_create
from ..layer.tile_layer import TileLayer
from ..shapes import MULTI, POLYGON, Shape
from ..tags import CERTAIN, EVEN_CHANCE, Tag, pack_chances, split_tags
from .comparison import Finding
from .meaning import PASSING
from .report import change_style
from .sentences import tell_change, tell_no_change

PIXELS, MEANING, NOTHING = "pixels", "meaning", "nothing"  # The words of the field `compared`.
WRITTEN_AT_ONCE = 3000  # Rows.


class ChangeWriter:
    """Fills a new file. The later date's own fields come along, renamed if their names are ours."""

    def __init__(self, store: Store, before: TileLayer, after: TileLayer) -> None:
        self._store, self._before, self._after = store, before, after
        self._records: list[Record] = []
        fields, self._names = after.settings.fields | CHANGE_FIELDS, {}
        for name, kind in after.user_fields.items():
            self._names[name] = unique_name(name, fields)
            fields[self._names[name]] = kind
        self.notices = [
            f"The field {old} is saved as {new}." for old, new in self._names.items() if old != new
        ]
        is_multi = any(Shape.of(outline).is_multi for outline in after.outlines.values())
        store.create(after.crs_wkt, self._settings(0).to_json(), fields, MULTI * is_multi + POLYGON)

    def add(self, findings: Sequence[Finding]) -> None:
        """Append a row for each finding."""
        for finding in findings:
            tile = self._after.record(finding.position)
            own = {self._names[name]: value for name, value in tile.user_fields.items()}
            self._records.append(
                _told(replace(tile, user_fields=own), finding, self._before, self._after)
            )
        if len(self._records) >= WRITTEN_AT_ONCE:
            self._flush()

    def finish(self, pixel_share: float) -> None:
        """Save the settings and the style, and seal the file, so that it may be made again."""
        self._flush()
        with geopackage.writing(self._store.path, explain=cannot_create) as file:
            file.set_metadata(self._settings(pixel_share).to_json())
            file.save_style(change_style())
            file.seal()

    def _flush(self) -> None:
        if self._records:
            self._store.append(self._records)
            self._records = []

    def _settings(self, pixel_share: float) -> RunSettings:
        later = self._after.settings
        return replace(
            later,
            tags=change_tags(later.tags),
            before=EarlierDate(self._before.crs_wkt, self._before.settings.sources, pixel_share),
            date=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            earlier_reviews={},
            earlier_values={},
            earlier_images={},
        )


def _told(tile: Record, finding: Finding, before: TileLayer, after: TileLayer) -> Record:
    """Return the later date's tile, with its change as its caption and among its tags."""
    tag_set = after.tag_set
    turnover = np.zeros((2, len(tag_set))) if finding.turnover is None else finding.turnover
    # A model sees more in one image than in another, so a bare even chance is seldom right.
    turned = pack_chances(np.minimum(turnover**2, finding.change))
    unchanged, changed = pack_chances(np.array([1 - finding.change, finding.change]))
    names = split_tags(tile.tags)
    if finding.veil:
        caption, unchanged = f"not compared: {finding.veil} hides the ground", 0
        names = names or [finding.veil]
    elif _is_likely(changed):
        new_tags, lost_tags = (
            [tag_set.tags[n] for n in np.argsort(-sureness, kind="stable") if _is_likely(own[n])]
            for sureness, own in zip(turnover, turned)
        )
        shown = (tag_set.tags[tag_set.numbers[name]] for name in names if name in tag_set.numbers)
        kept = [tag for tag in shown if tag not in new_tags and tag.name not in PASSING]
        caption = tell_change(new_tags, lost_tags, kept)
        names = [*_named(NEW, new_tags), *_named(LOST, lost_tags), CHANGED, *names]
    else:
        caption, names = tell_no_change(tile.caption), [UNCHANGED, *names]
    tags = ",".join(names)
    chances = (
        after.chances.packed(finding.position).tobytes()
        + turned.tobytes()
        + bytes([unchanged, changed])
    )
    used = [PIXELS] * finding.by_pixels + [MEANING] * (finding.turnover is not None)
    fields = change_fields(tags, chances) | {
        "compared": " and ".join(used) or NOTHING,
        "before_caption": before.columns["caption"][finding.earlier.positions[0]],
        "after_caption": tile.caption,
    }
    return replace(
        tile,
        caption=caption,
        model_caption=caption,
        review=None,
        confidence=None,
        tags=tags,
        model_tags=tags,
        model_theme=tile.theme,
        tag_chances=chances,
        user_fields={**tile.user_fields, **fields},
    )


def _is_likely(packed_chance: int) -> bool:
    return bool(packed_chance >= EVEN_CHANCE * CERTAIN)


def _named(prefix: str, tags: list[Tag]) -> list[str]:
    return [prefix + tag.name for tag in tags]
