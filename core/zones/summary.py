"""The figures for each zone, and the fields that hold them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..layer.attributes import unique_name
from ..toolkit import Value
from .overlay import Overlay
from .quick_check import Checked, QuickCheck
from .subjects import COLLECTION, NO_CAPTION, TAG, Subject, Subjects
from .units import ground_size, percent

MAIN_THEME = "main_theme"
_NAME_FIELD = re.compile("name|label|title|^nom|^naam", re.IGNORECASE)
_CHECK_FIELDS = {  # The ends of a check's fields' names, in full and in a Shapefile.
    "share": "share",
    "share_low": "s_low",
    "share_high": "s_high",
    "count": "count",
    "count_low": "n_low",
    "count_high": "n_high",
    "judged": "judged",
}


class Column(NamedTuple):
    """One of our fields, with a value for each zone and then for all together."""

    name: str
    short_name: str  # For a Shapefile.
    values: Sequence[Value]
    kind: type = float


class Summary:
    """Figures for zones. It yields each zone's fields, as they are written to a file.

    Each array has a value for each zone, and then for all zones together.
    """

    def __init__(
        self, overlay: Overlay, subjects: Subjects, checks: Mapping[Subject, QuickCheck]
    ) -> None:
        self.overlay, self.subjects, self.checks = overlay, subjects, checks
        self.areas_m2, parts = overlay.areas_m2, overlay.parts
        self.path: Path | None = None  # Where it was last written.
        self.notices: list[str] = []
        whole_m2 = np.where(self.areas_m2 > 0, self.areas_m2, np.nan)
        self.shares: dict[Subject, np.ndarray] = {}  # NaN for a zone with no area.
        self.counts: dict[Subject, np.ndarray] = {}
        for subject in (*subjects.themes, *subjects.tags, *subjects.collections):
            chances = subjects.chances(subject)
            in_zones = ((own, chances[own.positions]) for own in parts)
            sums = np.array([(own.areas_m2 @ shown, own.counts @ shown) for own, shown in in_zones])
            self.shares[subject], self.counts[subject] = sums[:, 0] / whole_m2, sums[:, 1]
        captioned = subjects.themes[:-1]
        self.shares[NO_CAPTION] = (1 - np.sum([self.shares[t] for t in captioned], axis=0)).clip(0)
        self.tile_counts = np.sum([self.counts[theme] for theme in captioned], axis=0)
        self._note_limits()
        self.checked: dict[Subject, list[Checked | None]] = {
            subject: [*map(check.of_zone, range(len(parts)))] for subject, check in checks.items()
        }

    def __len__(self) -> int:
        return len(self.overlay.zones.features)

    def __iter__(self) -> Iterator[dict[str, Value]]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> dict[str, Value]:
        number = range(len(self))[number]
        own = self.overlay.zones.features[number].values
        values = {new: own.get(old) for old, new in self.own_names.items()}
        return values | {column.name: column.values[number] for column in self.columns}

    def __str__(self) -> str:
        zones = f"{len(self):,} zone{'s' * (len(self) != 1)}"
        written = f" to {self.path}" if self.path else ""
        sentence = (
            f"Summarized {zones}{written}: {ground_size(self.areas_m2[-1])}, of which "
            f"{percent(1 - self.shares[NO_CAPTION][-1])} is captioned."
        )
        return " ".join([sentence, *map(str, self.checks.values()), *self.notices])

    def __repr__(self) -> str:
        return f"<Summary of {len(self):,} zones>"

    @property
    def total(self) -> dict[str, Value]:
        """The figures for all zones together. Ground that two of them share counts once."""
        return {column.name: column.values[-1] for column in self.columns}

    @property
    def crs(self) -> str | None:
        """The CRS of `__geo_interface__` as WKT: the zones' own, or None if there is none."""
        return self.overlay.crs_wkt or None

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """The zones as a GeoJSON FeatureCollection in `crs`."""
        features = [
            {"type": "Feature", "geometry": shape and shape.__geo_interface__, "properties": values}
            for (shape, _), values in zip(self.overlay.zones.features, self)
        ]
        return {"type": "FeatureCollection", "features": features}

    @cached_property
    def main_themes(self) -> list[Subject]:
        """The theme with the most ground in each zone, or `NO_CAPTION` if none has any."""
        themes = [NO_CAPTION, *self.subjects.themes[:-1]]
        shares = np.nan_to_num([self.shares[theme] * (theme != NO_CAPTION) for theme in themes])
        return [themes[number] for number in shares.argmax(0)]

    @cached_property
    def names(self) -> list[str]:
        """What to call each zone: by a field that looks like a name, or else by its first."""
        zones = self.overlay.zones
        filled = [
            name
            for name, kind in zones.fields.items()
            if kind in (str, int) and any(values.get(name) for _, values in zones.features)
        ]
        filled.sort(key=lambda name: (zones.fields[name] is not str, not _NAME_FIELD.search(name)))
        names = (values.get(filled[0]) if filled else None for _, values in zones.features)
        if zones.path is None and not zones.fields and len(self) == 1:
            return ["Whole layer"]
        return [f"Zone {n}" if name in (None, "") else str(name) for n, name in enumerate(names, 1)]

    @cached_property
    def own_names(self) -> dict[str, str]:
        """The name that each of the zones' own fields gets: another, if it is one of ours."""
        names: dict[str, str] = {}
        for name in self.overlay.zones.fields:
            names[name] = unique_name(
                name, [*(ours.name for ours in self.columns), *names.values()]
            )
        return names

    @cached_property
    def columns(self) -> list[Column]:
        """Our fields."""
        columns = [
            Column("area_m2", "area_m2", _rounded(self.areas_m2, 2)),
            Column("tile_count", "tile_count", _rounded(self.tile_counts, 3)),
            Column(MAIN_THEME, MAIN_THEME, [theme.name for theme in self.main_themes], str),
        ]
        words: dict[Subject, str] = {}  # Each subject's name within a field's.
        for subject in dict.fromkeys([*self.shares, *self.checks]):
            taken = (word for other, word in words.items() if other.kind == subject.kind)
            plain = re.sub(r"\W+", "_", subject.name.lower()).strip("_") or subject.kind
            words[subject] = unique_name(plain, taken, 40)
        for subject, shares in self.shares.items():
            word, rounded = words[subject], _rounded(shares.clip(0, 1), 6)
            if prefix := {TAG: "t", COLLECTION: "c"}.get(subject.kind):
                stem, counts = f"{subject.kind}_{word}", _rounded(self.counts[subject], 3)
                columns.append(Column(f"{stem}_share", f"{prefix}s_{word}", rounded))
                columns.append(Column(f"{stem}_count", f"{prefix}n_{word}", counts))
            else:
                columns.append(Column(f"share_{word}", f"share_{word}", rounded))
        for number, (subject, results) in enumerate(self.checked.items(), 1):
            table = np.array([[*r.share, *r.tiles] if r else [np.nan] * 6 for r in results])
            judged = [result.judged if result else 0 for result in results]
            figures: list[Sequence[Value]] = [*(_rounded(values, 6) for values in table.T), judged]
            for (end, short), values in zip(_CHECK_FIELDS.items(), figures):
                name = f"checked_{subject.kind}_{words[subject]}_{end}"
                columns.append(Column(name, f"q{number}_{short}", values, type(values[-1])))
        return columns

    def _note_limits(self) -> None:
        if count := np.count_nonzero(self.areas_m2[:-1] == 0):
            self.notices.append(f"No polygon, and so no shares: {count:,} of the zones.")
        if not self.tile_counts[-1]:
            self.notices.append("No zone lies on captioned ground. Check their place and CRS.")

    def share_field(self, subject: Subject) -> str:
        """Return the name of the field that holds the model's share of a subject."""
        fields = [c.name for c in self.columns if re.match(r"share_|(tag|coll).*_share$", c.name)]
        return fields[list(self.shares).index(subject)]


def _rounded(values: np.ndarray, decimals: int) -> list[Value]:
    return [None if np.isnan(value) else value for value in values.round(decimals).tolist()]
