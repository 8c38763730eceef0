"""Hits of the user's own features have those features' geometry."""

import numpy as np
from made import NORTH, UTM, WEST
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection
from tilescribe.core.shapes import POINT, Shape
from tilescribe.core.toolkit import UserFeature, Vectors

WELLS = Shape(POINT, [[np.array([[WEST + east, NORTH - 50]])] for east in (30, 190)], is_multi=True)


def test_an_export_of_points_reads_like_its_source(backend, caption, store, raster, tmp_path):
    caption(raster, features=Vectors(UTM, {}, [UserFeature(WELLS, {})]))
    hits = select(backend, [backend.open_layer(store.path)], Selection())
    copy = export(backend, hits, tmp_path / "copy.gpkg").path
    copies = select(backend, [backend.open_layer(copy)], Selection())
    assert copies[0].record.footprint.wkb == hits[0].record.footprint.wkb
    assert copies.__geo_interface__["features"][0]["geometry"] == WELLS.__geo_interface__
