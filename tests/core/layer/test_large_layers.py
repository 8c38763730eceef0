"""A layer that is left in its file gives just what one that is read whole gives."""

from dataclasses import replace

import numpy as np
import pytest
from made import FakeTagger, edit, ground, write_raster
from tilescribe.core.errors import StoreError
from tilescribe.core.geometry import Polygon
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.overview import overview
from tilescribe.core.jobs.select import select
from tilescribe.core.layer import bulk, large_table
from tilescribe.core.layer.selection import Selection
from tilescribe.core.layer.tile_layer import TileLayer
from tilescribe.core.search import blocks, captions, embeddings
from tilescribe.core.search.query_table import QueryTable, to_int8

TABLE = QueryTable(["dam"], *to_int8(np.array([[0.0, 1, 0]])))
EDITS = [
    "UPDATE tiles SET embedding = x'007f00' WHERE fid = 7",
    "UPDATE tiles SET embedding = x'01', tag_chances = NULL WHERE fid = 9",
    "UPDATE tiles SET caption = 'a dam near Zürich' WHERE fid = 2",
    "UPDATE tiles SET review = 'rejected' WHERE fid = 6",
    "UPDATE tiles SET review = 'accepted' WHERE fid = 8",
    "UPDATE tiles SET model_caption = 'Two' || char(10) || 'lines' WHERE fid = 1",
    "UPDATE tiles SET model_caption = 'Ærø', caption = 'Ærø' WHERE fid = 4",
    "DELETE FROM tiles WHERE fid = 3",
    "UPDATE tiles SET fid = 5000000000 WHERE fid = 12",
    "CREATE INDEX backwards ON tiles (model_caption DESC)",
    'ALTER TABLE tiles ADD COLUMN "is ""seen""" BOOLEAN DEFAULT 1',
]


@pytest.fixture
def open_both(caption, store, tmp_path, monkeypatch):
    """Twelve tiles, with edits. Blocks are of five."""
    caption(write_raster(tmp_path / "a.tif", ground(672, 896)), captioner=FakeTagger())
    for statement in EDITS:
        edit(store, statement)
    for module in (blocks, captions, embeddings, large_table):
        monkeypatch.setattr(module, "BLOCK", 5)
    monkeypatch.setattr(large_table, "LARGE", 0)
    monkeypatch.setattr(large_table, "PAGE", 2)
    return lambda: [TileLayer(store, lambda _: TABLE, is_edited=whole) for whole in (True, False)]


@pytest.mark.parametrize(("kept_tiles", "joins_bytes"), [(0, False), (100, bulk.JOINS_BYTES)])
def test_every_search_gives_the_same(backend, open_both, monkeypatch, kept_tiles, joins_bytes):
    monkeypatch.setattr(bulk, "JOINS_BYTES", joins_bytes)
    monkeypatch.setattr(blocks, "MAX_KEPT_TILES", kept_tiles)
    whole, large = open_both()
    assert isinstance(large.columns["caption"], large_table.Column)
    ids = [whole.columns["tile_id"][at] for at in (9, 0)]
    queries = "trees", "dam", "zurich or tall", "houses near river", "-trees"
    selections = [Selection(query, top=12) for query in queries]
    for selection in (Selection(), Selection(like=ids), Selection(tile_ids=ids), *selections):
        expected, found = (
            [(hit.record, hit.score, hit.why) for hit in select(backend, [layer], selection)]
            for layer in (whole, large)
        )
        assert found == expected != []
    expected, found = (overview(select(backend, [layer], Selection())) for layer in (whole, large))
    assert found.counts == expected.counts
    assert found.unusual.positions.tolist() == expected.unusual.positions.tolist()
    assert {name: [*column] for name, column in large.columns.items()} == whole.columns


def test_an_export_is_the_same_with_a_drawn_tile(backend, open_both, store, tmp_path):
    tile = open_both()[0].record(0)
    corners = tile.footprint.rings[0]
    triangle = Polygon(((*corners[:3], corners[0]),))
    store.append([replace(tile, tile_id=None, outline=triangle)])
    for name, layer in zip("ab", open_both()):
        export(backend, select(backend, [layer], Selection()), tmp_path / f"{name}.csv")
    assert (tmp_path / "a.csv").read_text("utf-8") == (tmp_path / "b.csv").read_text("utf-8")


def test_it_may_grow_but_a_new_run_is_never_mistaken_for_it(backend, open_both, store):
    whole, large = open_both()
    store.append([whole.record(0)])
    assert [hit.record for hit in select(backend, [large], Selection("river"))] == [
        hit.record for hit in select(backend, [whole], Selection("river"))
    ]
    edit(
        store,
        """UPDATE gpkg_metadata SET metadata = replace(metadata, '"date": "', '"date": "1')""",
    )
    with pytest.raises(StoreError, match="has changed"):
        select(backend, [large], Selection("dam"))


def test_a_deleted_tile_shifts_no_other(backend, open_both, store):
    _, large = open_both()
    edit(store, "DELETE FROM tiles WHERE fid = 4")
    with pytest.raises(StoreError, match="has changed"):
        select(backend, [large], Selection("dam"))
