"""The part of `make bench` that searches a large layer: `bench_search.py LAYER TILES`."""

from __future__ import annotations

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from tilescribe.api.backend.python import PythonBackend
from tilescribe.core.geometry import Bounds
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection

QUERIES = "parking", "houses without trees", "stadium", "trees near buildings"
COLUMNS, TILE_M, WEST, NORTH = 1000, 112, 500_000, 5_000_000


def enlarge(layer: Path, output: Path, count: int) -> Path:
    """Copy a layer with its tiles repeated over a grid of `count`, and no spatial index."""
    with closing(sqlite3.connect(shutil.copy(layer, output))) as file, file:
        triggers = file.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall()
        for (name,) in triggers:
            file.execute(f'DROP TRIGGER "{name}"')
        cursor = file.execute("SELECT * FROM tiles")
        names = [column[0] for column in cursor.description]
        tiles = [dict(zip(names, row)) for row in cursor]
        file.execute("DELETE FROM tiles")
        insert = f"INSERT INTO tiles VALUES ({', '.join(f':{name}' for name in names)})"
        file.executemany(insert, (_placed(tiles[at % len(tiles)], at) for at in range(count)))
    return output


def _placed(tile: dict[str, object], number: int) -> dict[str, object]:
    row, col = divmod(number, COLUMNS)
    west, north = WEST + col * TILE_M, NORTH - row * TILE_M
    bounds = Bounds(west, north - TILE_M, west + TILE_M, north)
    envelope = np.array([bounds.west, bounds.east, bounds.south, bounds.north], "<f8").tobytes()
    geometry = tile["geom"][:8] + envelope + bounds.polygon.wkb  # type: ignore[index]
    place = {"fid": number + 1, "geom": geometry, "row": row, "col": col}
    return tile | place | {"tile_id": f"{tile['source']}/0.5m/{row}/{col}"}


def run(*arguments: str | Path) -> dict[str, float]:
    """Time a new Python process."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    with subprocess.Popen([sys.executable, *arguments], stdout=quiet, stderr=quiet) as job:
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit(f"This failed: {arguments}")
    return {
        "seconds": time.perf_counter() - start,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "peak MB": usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
    }


def search_figures(layer: Path, count: int) -> Iterator[tuple[str, dict[str, float]]]:
    """Yield the figures of first searches, beside a plain scan, and then those of later ones."""
    with tempfile.TemporaryDirectory() as scratch:
        large = enlarge(layer, Path(scratch, "large.gpkg"), count)
        scan = "sqlite3.connect(sys.argv[1]).execute('SELECT caption, embedding FROM tiles')"
        yield "plain scan", run("-c", f"import sqlite3, sys\nfor _ in {scan}: pass", large)
        for query in QUERIES:
            yield f"first: {query}", run("-m", "tilescribe.cli", "search", large, query, "--top=50")
        layers = [(backend := PythonBackend()).open_layer(large)]
        for query in QUERIES:
            times = []
            for _ in range(4):
                start = time.perf_counter()
                select(backend, layers, Selection(query))
                times.append(time.perf_counter() - start)
            yield f"later: {query}", {"ms": 1000 * float(np.median(times[1:]))}


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    for name, figures in search_figures(Path(sys.argv[1]), int(sys.argv[2])):
        print(json.dumps({name: {key: round(value, 2) for key, value in figures.items()}}))
