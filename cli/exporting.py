"""The `export` command, and the libraries that it lends to `core`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image
from rasterio import warp
from tqdm import tqdm

from ..api.backend.source import open_raster
from ..api.backend.store import write_vectors
from ..core.export import formats
from ..core.export.job import Job
from ..core.geometry import Point
from ..core.imagery.source import Source
from ..core.layer.pictures import check_same_ground, locate
from ..core.layer.tiles import Tiles
from ..core.search.ranking import Results, Scope, search
from . import options
from .searching import echo_notices, find_tiles, open_index


@click.command()
@click.argument("layer", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The file to write.")
@click.option("--query", help="Only the tiles that match this.")
@options.top
@options.cut
@click.option("--tile", "tile_ids", multiple=True, metavar="TILE_ID", help="Only these tiles.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(formats.FORMATS), case_sensitive=False),
    help="By default, what the output's name ends in. For rsicd and coco it may be a folder.",
)
@click.option("--raster", help="The imagery, if it has moved since it was captioned.")
@options.table_model
@click.option("--overwrite", is_flag=True, help="Replace an output that exists.")
def export(  # noqa: PLR0913
    *,
    layer: Path,
    output: Path,
    query: str | None,
    top: int | None,
    cut: float,
    tile_ids: tuple[str, ...],
    format_name: str | None,
    raster: str | None,
    model: str | None,
    overwrite: bool,
) -> None:
    """Write the tiles of LAYER as a vector file, as training data or as an HTML report."""
    if (query is None and top) or (query is not None and tile_ids):
        raise click.UsageError("Give --top only with --query, and --tile only without it.")
    index = open_index(layer, model)
    if query is None:
        hits = find_tiles(tile_ids, [index]) or Results.all_of([index])
    else:
        hits = search(query, Scope([index], cut=cut, top=top))
        echo_notices(hits)
    with ExitStack() as rasters, tqdm(unit="tile", delay=1) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        toolkit = RasterioToolkit(rasters, raster)
        job = Job(index.tiles, formats.scored_records(hits), toolkit, query or "", progress)
        summary = formats.export(job, output, format_name, overwrite=overwrite)
    click.echo(summary)


class RasterioToolkit:
    """See `Toolkit`. The rasters that it opens are closed with `stack`."""

    write_vectors = staticmethod(write_vectors)

    def __init__(self, stack: ExitStack, raster: str | None = None) -> None:
        self._stack, self._raster = stack, raster

    def to_lon_lat(self, crs_wkt: str, points: Sequence[Point]) -> list[Point]:
        """The points in WGS 84."""
        return list(zip(*warp.transform(crs_wkt, "EPSG:4326", *zip(*points))))

    def encode(self, rgb: np.ndarray, kind: str) -> bytes:
        """An image file's bytes."""
        buffer = BytesIO()
        Image.fromarray(rgb).save(buffer, kind, quality=85)
        return buffer.getvalue()

    def imagery(self, tiles: Tiles, source: dict[str, Any]) -> Source:
        """The raster that the user named, or else the one that was captioned."""
        address = self._raster or str(locate(tiles, source, "Name it with --raster"))
        return check_same_ground(
            self._stack.enter_context(open_raster(address, tiles.crs_wkt)), source
        )
