"""Tile layers of release 0.1.0 (commit c284a81) open whole, for good.

That release made `layers/MODEL.gpkg` from twelve generated tiles. It was captioned at 256 px and
corrected, captioned again at 224 px, and then given a verdict of each kind. `layers/MODEL.json`
holds the matches that it found for some queries.
"""

import json
import shutil
from pathlib import Path

import pytest
from made import NORTH, WEST
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.reviews import Verdict, read_verdicts
from tilescribe.core.layer.selection import Selection

LAYERS = Path(__file__).with_name("layers")


@pytest.fixture(params=["efficientnet", "dinov2"])
def layer(request, backend, tmp_path):
    return backend.open_layer(shutil.copy(LAYERS / f"{request.param}.gpkg", tmp_path))


def test_every_field_of_a_tile_is_there(layer):
    tile = layer.record(7)
    assert (len(layer), layer.user_fields) == (12, {})
    assert (tile.tile_id, tile.source) == ("drawn.tif/0.5002m/1/3", "drawn.tif")
    assert (tile.resolution_m, tile.row, tile.col, tile.status) == (0.5002, 1, 3, "captioned")
    assert tile.caption == tile.model_caption == "the road of a highway passes some plants"
    assert (tile.review, tile.theme, len(tile.embedding)) == (None, "transport", 128)
    assert 0.5 < tile.confidence <= 1
    assert tile.bounds == (WEST + 336, NORTH - 224, WEST + 448, NORTH - 112)
    assert "UTM zone 33N" in layer.crs_wkt


def test_the_settings_are_read_without_loss(backend, layer):
    stored = json.loads(backend.open_store(layer.path).metadata())
    assert json.loads(layer.settings.to_json()) == stored
    assert (layer.settings.model_name, layer.settings.chip) == (layer.path.stem, 224)


def test_the_reviews_are_there(backend, layer):
    assert list(read_verdicts(backend.open_store(layer.path)).values()) == [
        Verdict("the water of a river is next to the land", "accepted"),
        Verdict("greenhouses near Zürich", "corrected"),
        Verdict("a quarry", "corrected"),
        Verdict(None, "rejected"),
    ]
    assert [*layer.settings.earlier_reviews.values()] == [Verdict("an older verdict", "corrected")]


def test_search_finds_what_the_release_found_and_changes_nothing(backend, layer):
    assert not {"motorway", "creek"} & layer.index.caption_words  # These match by meaning alone.
    for query, released in json.loads((LAYERS / f"{layer.path.stem}.json").read_bytes()).items():
        hits = select(backend, [layer], Selection(query))
        assert [hit.tile_id for hit in hits] == [tile_id for tile_id, _ in released], query
        assert [hit.score for hit in hits] == pytest.approx(
            [score for _, score in released], abs=2e-4
        )
    assert layer.path.read_bytes() == (LAYERS / layer.path.name).read_bytes()


def test_an_export_holds_the_same_tiles(backend, layer, tmp_path):
    written = export(backend, select(backend, [layer], Selection()), tmp_path / "copy.gpkg")
    assert backend.open_layer(written.path).columns == layer.columns
