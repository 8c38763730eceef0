"""Several rasters in one run, and the preview of a run."""

import json

import numpy as np
import pytest
from made import NORTH, WEST, FakeCaptioner, column, ground, write_raster
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.errors import RasterError, StoreError
from tilescribe.core.geometry import WGS84, Area, Bounds
from tilescribe.core.jobs.caption import CaptionRun, preview
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "sheets").mkdir()
    (folder / "notes.txt").touch()
    write_raster(folder / "a.tif", ground())
    write_raster(folder / "b.TIF", ground(seed=1), transform=(WEST + 224, 0.5, 0, NORTH, 0, -0.5))
    return folder


def test_a_folder_goes_into_one_layer(caption, store, folder):
    caption(folder)
    assert column(store, "source") == ["a.tif"] * 4 + ["b.TIF"] * 4
    with pytest.raises(StoreError, match=r"raster was a\.tif, b\.TIF and is now a\.tif"):
        caption(folder / "a.tif", IfExists.RESUME)


def test_rasters_of_several_crss_share_web_mercator(backend, caption, store, folder, tmp_path):
    write_raster(folder / "c.tif", ground(), "EPSG:32610", (WEST, 0.5, 0, NORTH, 0, -0.5))
    done = caption(folder)
    assert "Pseudo-Mercator" in store.crs_wkt()
    hits = select(backend, [backend.open_layer(store.path)], Selection())
    features = json.loads(export(backend, hits, tmp_path / "t.geojson").path.read_bytes())[
        "features"
    ]
    longitudes = {
        feature["properties"]["source"]: round(feature["geometry"]["coordinates"][0][0][0])
        for feature in features
    }
    assert longitudes == {"a.tif": 15, "b.TIF": 15, "c.tif": -123}
    export(backend, hits[-1:], tmp_path / "chips.json")
    chip = backend.open_source(next(tmp_path.glob("chips_images/*.png")))
    pixels, _ = chip.read([1, 2, 3], chip.info.bounds, (224, 224))
    assert np.array_equal(pixels[:, :200, :200].transpose(1, 2, 0), done.chips[-1][:200, :200])


def test_rasters_that_cannot_share_a_layer_are_refused(caption, folder, tmp_path):
    with pytest.raises(RasterError, match="Rename one"):
        caption([folder, write_raster(tmp_path / "a.tif", ground())])
    with pytest.raises(RasterError, match=r"photo\.tif is not georeferenced"):
        caption([folder, write_raster(tmp_path / "photo.tif", ground(), None, None)])
    with pytest.raises(RasterError, match="no raster to caption"):
        caption([])


def test_the_preview_shows_chips_of_the_run_and_no_blank_ones(backend, caption, tmp_path):
    half = write_raster(tmp_path / "half.tif", ground() * (np.arange(448) < 224))
    plan, chips = preview(backend, CaptionRun([half], FakeCaptioner()), 3)
    assert plan.tile_count == 4
    assert {chip.tobytes() for chip in chips} == {chip.tobytes() for chip in caption(half).chips}


def test_an_area_in_another_crs_is_moved_to_the_rasters(caption, store, raster):
    south_east = Bounds(15.0020, 45.1518, 15.0021, 45.1519).polygon
    caption(raster, area=Area.of([south_east], WGS84))
    assert column(store, "tile_id") == ["scene.tif/0.5002m/1/1"]
