"""The overview, heat maps, searches by picture, and searches that look at the neighbours."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from made import NORTH, WEST, FakeCaptioner, FakeTagger, edit, ground, write_raster
from tilescribe.core.errors import QueryError, RasterError, StoreError
from tilescribe.core.geometry import Area, Bounds
from tilescribe.core.jobs.examples import pictures_of
from tilescribe.core.jobs.heat_map import _paint, heat_map
from tilescribe.core.jobs.overview import overview
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection

STREET = {"a river": {"river": 0.8}, **{f"house {n}": {"houses": 1} for n in range(1, 5)}}


@pytest.fixture
def street(backend, caption, store, tmp_path):
    """A row of tiles of 112 m: a river, and then four of houses."""
    caption(write_raster(tmp_path / "row.tif", ground(224, 1120)), captioner=FakeTagger(STREET))
    return backend.open_layer(store.path)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("houses near a creek", {1: 0.8}),
        ("houses within 200 m of a river", {1: 0.8, 2: 0.8}),
        ("houses more than 0.2 km from a river", {3: 1, 4: 1}),
    ],
)
def test_distances_are_between_the_edges_of_tiles(backend, street, query, found):
    hits = select(backend, [street], Selection(query))
    assert {hit.position: hit.score for hit in hits} == found


def test_a_landmark_counts_from_outside_the_area(backend, street):
    area = Area.of([Bounds(WEST + 150, NORTH - 60, WEST + 160, NORTH - 50).polygon])
    (hit,) = select(backend, [street], Selection("houses near river", area=area))
    assert hit.why == "houses 100%, within 50 m of river 80%"


def test_the_overview_counts_tags_and_puts_the_odd_tile_first(backend, street, store):
    edit(store, "UPDATE tiles SET embedding = x'007f00' WHERE fid = 4")
    found = overview(select(backend, [backend.open_layer(store.path)], Selection()))
    assert (str(found), found.unusual[0].fid) == ("houses 4, river 1", 4)


def test_without_tags_it_counts_what_the_captions_name(backend, caption, raster, store):
    caption(raster, captioner=FakeCaptioner(["two rivers", "a river and trees"]))
    hits = select(backend, [backend.open_layer(store.path)], Selection())
    assert overview(hits).counts == {'"river"': 4, '"tree"': 2}


def test_a_heat_map_has_every_tile_and_never_replaces_the_imagery(backend, street, tmp_path):
    hits = select(backend, [street], Selection("river"))
    heat_map(backend, hits, street, tmp_path / "heat.tif")
    info = backend.open_source(tmp_path / "heat.tif").info
    assert info.bounds == pytest.approx((WEST, NORTH - 112, WEST + 560, NORTH))
    assert backend.toolkit.is_same_crs(info.crs_wkt, street.crs_wkt)
    with pytest.raises(StoreError, match=r"row\.tif"):
        heat_map(backend, hits, street, tmp_path / "row.tif", overwrite=True)
    heat_map(backend, hits, street, tmp_path / "heat.tif", overwrite=True)
    sheet = write_raster(tmp_path / "sheet of a mosaic.tif", ground())
    with pytest.raises(StoreError, match="no heat map"):
        heat_map(backend, hits, street, sheet, overwrite=True)
    with pytest.raises(QueryError, match="Give a query"):
        heat_map(backend, replace(hits, conditions=()), street, tmp_path / "none.tif")


def test_where_tiles_overlap_the_heat_is_the_highest():
    bounds = np.array([[0, 0, 1, 1], [1, 1, 2, 2], [2, 0, 3, 1], [0, 0, 2, 2.0]])
    pixels, _ = _paint(bounds, np.array([0.75, 0.25, 1, 0.5]))
    assert np.nan_to_num(pixels[1::3, 1::3], nan=-1).tolist() == [[0.5, 0.5, -1], [0.75, 0.5, 1]]


def test_a_small_box_keeps_the_tiles_scale(backend, street, monkeypatch):
    model = FakeTagger()
    monkeypatch.setattr(backend, "start_captioner", lambda *_: nullcontext(model))
    box = Area.of([Bounds(WEST, NORTH - 28, WEST + 56, NORTH).polygon])
    (picture,) = pictures_of(backend, street, model, box=box)
    assert len(select(backend, [street], Selection(like=(picture,)))) == 5
    (chip,), corner = model.chips, ground(224, 1120)[:, :56, :112].transpose(1, 2, 0)
    assert chip[:56, :112] == pytest.approx(corner, abs=1)
    assert (chip[56:112] == chip[55::-1]).all()
    with pytest.raises(RasterError, match="outside the imagery"):
        pictures_of(backend, street, model, box=Area.of([Bounds(0, 0, 9, 9).polygon]))
