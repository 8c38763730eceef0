"""`make demo`: captions a real scene, searches it, and writes the results into `demo/`.

The variables RASTER and QUERY choose other imagery and another search.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import tilescribe
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from tilescribe.api.context import current_backend
from tilescribe.core import sample
from tilescribe.core.layer.pictures import Pictures

FOLDER = Path(__file__).resolve().parents[1] / "demo"
DEFAULT_QUERY, HITS = "houses", 5
MAP_SHAPE, TILE_SHAPE = (800, 800), (224, 224)
YELLOW = "#ffe100"


def fetch_scene() -> Path:
    """Download the sample scene, unless it is here."""
    if not sample.scene_in(FOLDER).exists():
        with tempfile.TemporaryDirectory() as downloads:
            if subprocess.call([sys.executable, *sample.PIP_DOWNLOAD, downloads, "--quiet"]):
                sys.exit("The sample cannot be downloaded. Check the network, or give RASTER=path.")
            sample.unpack(Path(downloads), FOLDER)
    return sample.scene_in(FOLDER)


def draw(hits: tilescribe.Hits, raster: str) -> Figure:
    """Draw the scene with the hits outlined, and their captions beside it."""
    (layer,), backend = hits.layers, current_backend()
    source = layer.settings.sources[0]
    pictures = Pictures(layer, backend.open_source, backend.find_rasters([source], raster))
    figure = Figure((13, 8), layout="constrained")
    figure.suptitle(f"Search: {hits.query}", parse_math=False)
    cells = figure.add_gridspec(HITS, 3, width_ratios=(5, 1, 2))
    scene, (west, south, east, north) = figure.add_subplot(cells[:, 0]), source.extent
    pixels = pictures.read(source.name, source.extent, MAP_SHAPE).on_white(MAP_SHAPE)
    scene.imshow(
        pixels, extent=(west, east, south, north), aspect=source.unit_m[1] / source.unit_m[0]
    )
    for rank, hit in enumerate(hits, 1):
        tile, chip = hit.record.bounds, figure.add_subplot(cells[rank - 1, 1])
        corner = tile.west, tile.south
        scene.add_patch(Rectangle(corner, tile.width, tile.height, fill=False, color=YELLOW, lw=2))
        scene.text(
            tile.west, tile.north, f" {rank}", color=YELLOW, size=16, weight="bold", va="top"
        )
        chip.imshow(pictures.read(hit.record.source, tile, TILE_SHAPE).on_white(TILE_SHAPE))
        text = f"{textwrap.fill(f'{rank}. {hit.caption}', 34)}\nmatch {hit.score:.0%}"
        chip.text(1.08, 1, text, size=12, va="top", transform=chip.transAxes, in_layout=False)
    for axes in figure.axes:
        axes.set_axis_off()
    return figure


def main() -> None:
    """Caption, search and export as a user's script would, and then draw."""
    FOLDER.mkdir(exist_ok=True)
    raster = os.path.expanduser(os.environ.get("RASTER") or fetch_scene())  # noqa: PTH111
    query, layer = os.environ.get("QUERY") or DEFAULT_QUERY, FOLDER / "tiles.gpkg"
    print(tilescribe.caption(raster, layer, overwrite=True))
    hits = tilescribe.search(layer, query, top=HITS)
    for hit in hits:
        print(f"{hit.score:.2f}  {hit.tile_id}  {hit.caption}")
    print(tilescribe.export(hits, FOLDER / "search.html", raster=raster, overwrite=True))
    figure = draw(hits, raster)
    if not os.environ.get("RASTER"):
        figure.supxlabel(sample.CREDIT, size=10)
    figure.savefig(FOLDER / "search.png")
    print(f"Drew {FOLDER / 'search.png'}")


if __name__ == "__main__":
    try:
        main()
    except tilescribe.TileScribeError as error:
        sys.exit(f"Error: {error}")
