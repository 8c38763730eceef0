"""Features as GeoPackage, GeoJSON, KML, Shapefile and CSV."""

from __future__ import annotations

import csv
import html
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import StoreError
from ..geometry import WGS84, WGS84_WKT, Bounds, world_width, wrap_longitudes
from ..layer.attributes import cut_to_bytes, unique_name
from ..layer.schema import TABLE
from ..shapes import POINT, POLYGON, Shape, reprojected
from ..toolkit import Feature, Toolkit, Value, VectorFile, batched
from .completeness import check_ending, check_shapefile, seal_geopackage

SHAPEFILE_NAME_BYTES, SHAPEFILE_TEXT_BYTES = 10, 254
PROJECTED_AT_ONCE = 5000  # Rows.
DEGREE_DECIMALS = 7  # About a centimetre.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


@dataclass(frozen=True)
class Rows:
    """Features to write, such as tiles or zones."""

    toolkit: Toolkit
    origin: str  # The file that they come from, as messages name it.
    crs_wkt: str
    fields: Mapping[str, type]
    features: Iterable[Feature]  # They may be made as they are written, and so only once.
    geometry_types: Collection[str]
    notices: list[str]  # Writers add the limits that they meet.
    table: str = TABLE
    short_names: Mapping[str, str] = field(default_factory=dict)  # Our fields', in a Shapefile.

    def avoiding(self, reserved: Collection[str]) -> Rows:
        """Rename the fields whose names the format uses itself."""
        taken = {name.casefold() for name in reserved}
        clashing = [name for name in self.fields if name.casefold() in taken]
        names = {name: unique_name(name, [*reserved, *self.fields]) for name in clashing}
        note_renamed(self.notices, names)
        return self.renamed(names) if names else self

    def renamed(self, names: Mapping[str, str]) -> Rows:
        """Give some fields other names."""
        features = (
            Feature(shape, {names.get(name, name): value for name, value in values.items()})
            for shape, values in self.features
        )
        fields = {names.get(name, name): kind for name, kind in self.fields.items()}
        return replace(self, fields=fields, features=features)

    def write(self, path: Path, driver: str, metadata: str | None = None, **options: str) -> None:
        """Create a file through one of GDAL's drivers, with its options for a layer."""
        file = VectorFile(
            path, driver, self.crs_wkt, self.fields, metadata, options, layer=self.table
        )
        self.toolkit.write_vectors(file.holding(self.geometry_types), self.features)


def note_renamed(notices: list[str], names: Mapping[str, str]) -> None:
    """Tell the user of each field that has another name in the output."""
    notices += [
        f"The field {old} is exported as {new}." for old, new in names.items() if old != new
    ]


def write_geopackage(rows: Rows, path: Path, metadata: str, style: str) -> None:
    """Write a GeoPackage that QGIS opens with the QML `style`."""
    rows.avoiding(("fid", "geom")).write(path, "GPKG", metadata)
    seal_geopackage(path, rows.table, style)


def write_geojson(rows: Rows, path: Path) -> None:
    """Write GeoJSON in WGS 84, as RFC 7946 asks."""
    _require_crs(rows)
    rows.write(path, "GeoJSON", RFC7946="YES")
    check_ending(path, b"\n]\n}")


def write_kml(rows: Rows, path: Path, labels: Iterable[tuple[str | None, str]]) -> None:
    """Write KML, with a name and a description for each row. Viewers take the latter for HTML."""
    _require_crs(rows)
    label_fields = {"Name": str, "Description": str}
    rows = rows.avoiding(label_fields)
    moved = (
        row for shapes, values in _batches(rows) for row in zip(_in_degrees(rows, shapes), values)
    )
    placemarks = (
        Feature(
            shape and _within_180(shape, rows.toolkit),
            {"Name": name, "Description": html.escape(description), **values},
        )
        for (shape, values), (name, description) in zip(moved, labels)
    )
    file = VectorFile(
        path, "KML", WGS84_WKT, label_fields | dict(rows.fields), None, {}, "Unknown", rows.table
    )
    rows.toolkit.write_vectors(file, placemarks)
    check_ending(path, b"</kml>")


def write_shapefile(rows: Rows, path: Path) -> None:
    """Write a Shapefile, with a notice of each limit of the format that it meets."""
    names: dict[str, str] = {}
    for name in sorted(rows.fields, key=lambda name: name not in rows.short_names):
        wanted = rows.short_names.get(name, name)
        names[name] = unique_name(wanted, names.values(), SHAPEFILE_NAME_BYTES)
    note_renamed(rows.notices, {old: names[old] for old in names if old not in rows.short_names})
    were_cut: Counter[bool] = Counter()

    def fitted(feature: Feature) -> Feature:
        short = {name: _fit_shapefile(value) for name, value in feature.values.items()}
        were_cut[short != feature.values] += 1
        return Feature(feature.footprint, short)

    short_rows = replace(rows, features=map(fitted, rows.features)).renamed(names)
    short_rows.write(path, "ESRI Shapefile", ENCODING="UTF-8")
    check_shapefile(path, sum(were_cut.values()))
    if cut_count := were_cut[True]:
        rows.notices.append(
            f"A Shapefile holds {SHAPEFILE_TEXT_BYTES} bytes of text in a field, so text was cut "
            f"short in {cut_count:,} of the {rows.table}. GeoPackage keeps it whole."
        )


def write_csv(rows: Rows, path: Path) -> None:
    """Write a table with each row's centre and geometry, in WGS 84 if they have a CRS."""
    place_columns = ("lon", "lat", "WKT") if rows.crs_wkt else ("x", "y", "WKT")
    rows = rows.avoiding(place_columns)
    with path.open("w", newline="", encoding="utf-8-sig") as file:  # Excel needs the mark.
        table = csv.writer(file)
        table.writerow([*map(_inert, rows.fields), *place_columns])
        for shapes, values in _batches(rows):
            for own, place in zip(values, _places(rows, shapes)):
                table.writerow([*(_inert(own.get(name)) for name in rows.fields), *place])


def _batches(rows: Rows) -> Iterator[tuple[list[Shape | None], list[Mapping[str, Value]]]]:
    """Yield the shapes and the values of as many rows as are reprojected together."""
    for batch in batched(rows.features, PROJECTED_AT_ONCE):
        yield [shape and Shape.of(shape) for shape, _ in batch], [values for _, values in batch]


def _places(rows: Rows, shapes: Sequence[Shape | None]) -> Iterator[tuple[Value, Value, Value]]:
    """Yield the x and y of each shape's centre, and its well-known text."""
    centres = [shape and Shape(POINT, [[np.array([shape.bounds.centre])]]) for shape in shapes]
    if rows.crs_wkt:
        shapes, centres = _in_degrees(rows, shapes), _in_degrees(rows, centres)
    for centre, shape in zip(centres, shapes):
        x, y = centre.points[0].round(DEGREE_DECIMALS).tolist() if centre else (None, None)
        yield x, y, shape.wkt(DEGREE_DECIMALS) if shape else None


def _require_crs(rows: Rows) -> None:
    if not rows.crs_wkt:
        raise StoreError(
            f"{rows.origin} has no CRS, and this format needs longitudes and latitudes. "
            "Choose GeoPackage, Shapefile or CSV."
        )


def _in_degrees(rows: Rows, shapes: Sequence[Shape | None]) -> list[Shape | None]:
    """Move shapes to WGS 84. One that crosses the antimeridian stays whole, and passes 180."""
    half_world = world_width(rows.crs_wkt, rows.toolkit.reproject) / 2 or np.inf
    return [
        moved.with_points(np.array(wrap_longitudes(moved.points.tolist())))
        if shape and moved and shape.bounds.width < half_world
        else moved
        for shape, moved in zip(
            shapes, reprojected(shapes, rows.crs_wkt, WGS84, rows.toolkit.reproject)
        )
    ]


def _within_180(shape: Shape, toolkit: Toolkit) -> Shape:
    """Cut a polygon at the antimeridian, which KML's longitudes may not pass."""
    points = shape.points
    if abs(points[:, 0]).max() <= 180:
        return shape
    if shape.kind != POLYGON:  # Viewers draw a line the short way round.
        return shape.with_points(points - np.outer((points[:, 0] / 360).round(), [360, 0]))
    turned = (shape.with_points(points + np.array([turn, 0])) for turn in (-360, 0, 360))
    return toolkit.region(turned).within(Bounds(-180, -90, 180, 90)).shape or shape


def _fit_shapefile(value: Value) -> Value:
    return cut_to_bytes(value, SHAPEFILE_TEXT_BYTES) if isinstance(value, str) else value


def _inert(value: Value) -> Value:
    """Keep text from running as a formula: a spreadsheet takes a leading apostrophe for text."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
