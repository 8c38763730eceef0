"""The parts of `make bench` that work on a layer of a country's size."""

from __future__ import annotations

import json
import math
import shutil
import sqlite3
import struct
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from bench_common import report, run_command, run_python, seconds
from tilescribe.api.context import current_backend
from tilescribe.core.geometry import Bounds
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection

QUERIES = "parking", "houses without trees", "trees near buildings", "stadium", "red cars"
SUFFIXES = ".gpkg", ".parquet", ".shp", ".geojson", ".kml", ".csv", ".html"
TILE_M, WEST, NORTH = 112, 500_000, 5_000_000
ZONES_ACROSS, CHANGED_ROWS = 18, 20  # One row in so many is different at the other date.
SCAN = """import sqlite3, sys
for _ in sqlite3.connect(sys.argv[1]).execute("SELECT caption, embedding FROM tiles"): pass"""


def enlarge(layer: Path, output: Path, count: int, shift: int = 0) -> Path:
    """Copy a layer with its tiles repeated over a square of `count`, and no spatial index."""
    with closing(sqlite3.connect(shutil.copy(layer, output))) as file, file:
        triggers = file.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall()
        for (name,) in triggers:
            file.execute(f'DROP TRIGGER "{name}"')
        cursor = file.execute("SELECT * FROM tiles")
        names = [column[0] for column in cursor.description]
        tiles = [dict(zip(names, row)) for row in cursor]
        file.execute("DELETE FROM tiles")
        insert = f"INSERT INTO tiles VALUES ({', '.join(f':{name}' for name in names)})"
        file.executemany(insert, _placed(tiles, count, shift))
        file.execute("UPDATE gpkg_ogr_contents SET feature_count = ?", [count])
    return output


def _placed(tiles: Sequence[dict[str, Any]], count: int, shift: int) -> Iterator[dict[str, Any]]:
    for number in range(count):
        row, col = divmod(number, math.isqrt(count))
        tile = tiles[(number + shift * (row % CHANGED_ROWS == 0)) % len(tiles)]
        west, north = WEST + col * TILE_M, NORTH - row * TILE_M
        bounds = Bounds(west, north - TILE_M, west + TILE_M, north)
        envelope = struct.pack("<4d", *bounds[::2], *bounds[1::2])
        geometry = tile["geom"][:8] + envelope + bounds.polygon.wkb
        place = {"fid": number + 1, "geom": geometry, "row": row, "col": col}
        yield tile | place | {"tile_id": f"{tile['source']}/0.5m/{row}/{col}"}


def write_zones(path: Path, count: int) -> Path:
    """Cover a layer of `count` tiles with slanting zones, whose edges cut through its tiles."""
    side = math.isqrt(count) * TILE_M / ZONES_ACROSS

    def zone(row: int, col: int) -> dict[str, object]:
        corners = [(row, col), (row, col + 1), (row + 1, col + 1), (row + 1, col), (row, col)]
        ring = [(WEST + side * (x + y % 2 / 3), NORTH - side * (y + x % 2 / 3)) for y, x in corners]
        return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}

    zones = [zone(row, col) for row in range(ZONES_ACROSS) for col in range(ZONES_ACROSS)]
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": zones}))
    return path


def first_searches(large: Path) -> None:
    """Run each query as a command, beside a plain scan of the same file."""
    scan_s = seconds(lambda: run_python("-c", SCAN, large), 1)
    report("plain scan", {"seconds": scan_s})
    for query in QUERIES:
        figures = run_command("search", large, query, "--top=50")
        report(f"first search: {query}", figures | {"scans": figures["seconds"] / scan_s})


def later_searches(large: Path) -> None:
    """Search a layer that is open already, as the dock does."""
    backend = current_backend()
    layers = [backend.open_layer(large)]
    for query in QUERIES:
        search = partial(select, backend, layers, Selection(query))
        report(f"later search: {query}", {"ms": 1000 * seconds(search)})


def exports(large: Path) -> None:
    """Export every tile in each format."""
    for suffix in SUFFIXES:
        output = large.with_name(f"export{suffix}")
        report(f"export {suffix}", run_command("export", large, "-o", output, "--overwrite"))


def sums(large: Path, count: int) -> None:
    """Summarize the layer whole, and over a few hundred zones."""
    zones, output = (
        write_zones(large.with_name("zones.geojson"), count),
        large.with_name("sums.csv"),
    )
    for name, options in (("whole", ()), ("zones", ("--zones", zones))):
        figures = run_command("summarize", large, *options, "-o", output, "--overwrite")
        report(f"summarize {name}", figures)


def comparison(layer: Path, large: Path, count: int) -> None:
    """Compare two dates by meaning, since no imagery lies under these tiles."""
    earlier = enlarge(layer, large.with_name("earlier.gpkg"), count, shift=7)
    options = "-o", large.with_name("change.gpkg"), "--no-pixels", "--overwrite"
    report("compare", run_command("compare", earlier, large, *options))
