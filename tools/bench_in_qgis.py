"""The part of `make bench` that QGIS runs: it clicks Caption, or draws and searches a layer."""

from __future__ import annotations

import json
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import qgis.utils
from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QEventLoop, Qt, QTimer

BEAT_MS = 10


def wait(until: Callable[[], object]) -> float:
    """Run the window's event loop. Returns the longest that it left a timer waiting, in ms."""
    loop, timer, beats = QEventLoop(), QTimer(), [perf_counter()]

    def beat() -> None:
        beats.append(perf_counter())
        if until():
            loop.quit()

    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(beat)
    timer.start(BEAT_MS)
    loop.exec()
    timer.stop()
    return 1000 * max(after - before for before, after in zip(beats, beats[1:]))


def pause(seconds: float) -> float:
    """Run the event loop for so long. See `wait`."""
    end = perf_counter() + seconds
    return wait(lambda: perf_counter() > end)


def search_large(job: dict[str, Any]) -> dict[str, float]:
    """Add a large layer to the map, and type queries. Then draw it as QGIS would without sums."""
    canvas, figures = qgis.utils.iface.mapCanvas(), {}

    def draw() -> float:
        start = perf_counter()
        canvas.refreshAllLayers()
        pause(0.01)
        wait(lambda: not canvas.isDrawing())
        return perf_counter() - start

    pause(3)
    qgis.utils.loadPlugin("tilescribe")
    qgis.utils.startPlugin("tilescribe")
    plugin, start = qgis.utils.plugins["tilescribe"], perf_counter()
    qgis.utils.iface.addVectorLayer(f"{job['layer']}|layername=tiles", "country", "ogr")
    pause(0.5)
    stalls = [wait(lambda: not (plugin.zoomed_out.tasks.busy or canvas.isDrawing()))]
    figures["first map s"], figures["map of sums s"] = perf_counter() - start, draw()
    dock = plugin.open_dock()
    pause(1)
    stalls.append(wait(lambda: not dock.tasks.busy))
    for query in 2 * job["queries"]:  # The first round reads what the layer still lacks.
        dock.search.query.setText(query)
        start = perf_counter()
        dock.search.refresh()
        stalls.append(wait(lambda query=query: dock.search.hits.query == query))  # type: ignore[misc]
        figures[f"{query} ms"] = 1000 * (perf_counter() - start)
        stalls.append(pause(0.5))
    figures["longest stall ms"] = max(stalls)
    plugin.unload()
    return figures | {"map of every tile s": draw()}


def caption(job: dict[str, Any]) -> dict[str, float]:
    """Caption a raster as a user would."""
    for name in ("model", "device"):
        QgsSettings().setValue(f"tilescribe/{name}", job[name])
    pause(3)
    start = perf_counter()
    qgis.utils.loadPlugin("tilescribe")
    qgis.utils.startPlugin("tilescribe")
    figures = {"plugin load ms": 1000 * (perf_counter() - start)}
    qgis.utils.iface.addRasterLayer(job["raster"], "scene")
    dock = qgis.utils.plugins["tilescribe"].open_dock()
    dock.caption.output.setFilePath(str(Path(job["raster"]).with_name("qgis.gpkg")))
    pause(1)
    wait(lambda: not (dock.tasks.busy or qgis.utils.iface.mapCanvas().isDrawing()))

    start = perf_counter()
    QTimer.singleShot(0, dock.caption.caption_button.click)
    stalls = [wait(lambda: dock.caption.live.layer is not None or dock.caption.status.text())]
    stalls.append(wait(lambda: not qgis.utils.iface.mapCanvas().isDrawing()))
    figures["first tiles s"] = perf_counter() - start
    stalls.append(wait(lambda: dock.caption.task is None))
    seconds = perf_counter() - start
    stalls.append(wait(lambda: dock.search.hits))
    figures["chips/s"] = len(dock.search.hits) / seconds
    figures["longest stall ms"] = max(*stalls, pause(2))
    QTimer.singleShot(0, lambda: dock.search.query.setText("trees near buildings"))
    figures["longest stall in search ms"] = pause(3)
    return figures


def main() -> None:
    """Print the figures, and end QGIS."""
    job, status = json.loads(os.environ["TILESCRIBE_JOB"]), 1
    try:
        figures = (search_large if "layer" in job else caption)(job)
        print(json.dumps({"in QGIS": {key: round(value, 2) for key, value in figures.items()}}))
        status = 0
    except Exception:
        traceback.print_exc()
    Path(job["status"]).write_text(str(status))
    sys.stdout.flush()
    os._exit(status)  # Quitting would ask whether to save the project.


QTimer.singleShot(0, main)
