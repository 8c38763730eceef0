"""Where an export finds its imagery, and what it refuses."""

import json

import pytest
from made import HALF_METRE, WEST, ground, write_raster
from tilescribe.core.errors import QueryError, RasterError, StoreError
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection


@pytest.fixture
def hits(backend, caption, store, raster):
    caption(raster)
    return select(backend, [backend.open_layer(store.path)], Selection())


def test_without_the_imagery_a_report_says_so_and_chips_leave_nothing(
    backend, hits, raster, tmp_path
):
    raster.unlink()
    assert "pictures are missing" in str(export(backend, hits, tmp_path / "out.html"))
    with pytest.raises(RasterError, match="no longer at"):
        export(backend, hits, tmp_path / "chips", format_name="coco")
    assert not list(tmp_path.glob("*chips*")) + list(tmp_path.glob(".tilescribe*"))


def test_imagery_that_has_moved_is_used_only_if_it_shows_the_same_ground(
    backend, hits, raster, tmp_path
):
    def export_from(other):
        rasters = backend.find_rasters(hits.layers[0].settings.sources, other)
        return export(backend, hits[1:3], tmp_path / "chips.json", rasters=rasters)

    east = write_raster(tmp_path / "east.tif", ground(), transform=(WEST + 99, *HALF_METRE[1:]))
    with pytest.raises(RasterError, match=r"east\.tif covers other ground"):
        export_from(east)
    images = json.loads(export_from(raster.rename(tmp_path / "moved.tif")).path.read_bytes())[
        "images"
    ]
    assert [image["filename"] for image in images] == ["tile_2.png", "tile_3.png"]


@pytest.mark.parametrize(
    ("name", "format_name", "cause"),
    [
        ("out.xlsx", None, r"\.geojson, \.csv"),
        ("out.csv", "excel", "no format called excel"),
        ("out.csv", "gpkg", r"needs a name ending in \.gpkg"),
    ],
)
def test_a_format_that_cannot_be_written_is_refused(
    backend, hits, tmp_path, name, format_name, cause
):
    with pytest.raises(StoreError, match=cause):
        export(backend, hits, tmp_path / name, format_name=format_name)


def test_an_export_needs_tiles_of_exactly_one_layer(backend, hits, tmp_path):
    with pytest.raises(StoreError, match="no tiles to export"):
        export(backend, hits[:0], tmp_path / "out.csv")
    copy = backend.open_layer(export(backend, hits, tmp_path / "copy.gpkg").path)
    with pytest.raises(QueryError, match="several layers"):
        export(backend, select(backend, [*hits.layers, copy], Selection()), tmp_path / "out.csv")
