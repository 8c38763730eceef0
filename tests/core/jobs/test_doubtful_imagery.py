"""Whole runs on imagery that is not what it seems."""

import numpy as np
import pytest
from made import FakeTagger, column, edit, ground, write_raster
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.errors import RasterError, StoreError
from tilescribe.core.geometry import Area, Bounds
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection


def test_an_image_with_a_small_change_does_not_pass_for_the_first(backend, caption, store, raster):
    caption(raster)
    edit(store, "UPDATE tiles SET review = 'accepted'")
    changed = ground()
    changed[:, :40, :40] = 230
    write_raster(raster, changed)
    with pytest.raises(StoreError, match="another image"):
        caption(raster, IfExists.RESUME)
    hits = select(backend, [backend.open_layer(store.path)], Selection())
    with pytest.raises(RasterError, match="another image"):
        export(backend, hits, raster.with_name("chips.json"))
    caption(raster)
    assert column(store, "review") == [None] * 4
    caption(write_raster(raster.with_name("renamed.tif"), ground()))
    assert column(store, "review") == ["accepted"] * 4


def test_every_tile_of_a_dem_is_unfamiliar(caption, store, tmp_path):
    dem = write_raster(tmp_path / "dem.tif", ground()[:1].astype("float32") + 900)
    assert len(caption(dem, captioner=FakeTagger()).notices) == 1
    assert (column(store, "theme"), column(store, "tags")) == (["unfamiliar"] * 4, [None] * 4)


def test_a_run_that_finds_no_ground_says_why(caption, tmp_path):
    thread = ground() * (np.arange(448) == 100)
    assert "too narrow" in caption(write_raster(tmp_path / "a.tif", thread)).notices[-1]


def test_places_far_apart_in_mercator_get_a_warning(caption, tmp_path):
    path = write_raster(tmp_path / "a.tif", ground(), "EPSG:3857", (0, 4000, 0, 8e6, 0, -4000))
    assert any("wider or narrower" in notice for notice in caption(path).notices)
    near = Area.of([Bounds(0, 7.9e6, 1e5, 8e6).polygon])
    assert not any("wider or narrower" in notice for notice in caption(path, area=near).notices)
