"""Tile layers of release 0.1.0 (commit c284a81) open whole, for good.

That release made `layers/MODEL.gpkg` from twelve generated tiles. It was captioned at 256 px and
corrected, captioned again at 224 px, and then given a verdict of each kind. `layers/MODEL.json`
holds the matches that it found for some queries.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from made import NORTH, WEST, FakeCaptioner, FakeTagger, column, edit, ground, write_raster
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.inventory import Inventory
from tilescribe.core.layer.reviews import Verdict
from tilescribe.core.layer.selection import Selection
from tilescribe.core.layer.settings import read_settings

LAYERS = Path(__file__).with_name("layers")


def verdicts(store):
    inventory = Inventory(store)
    return [*filter(None, map(inventory.verdict, inventory.made))]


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
    assert verdicts(backend.open_store(layer.path)) == [
        Verdict("the water of a river is next to the land", "accepted"),
        Verdict("greenhouses near Zürich", "corrected"),
        Verdict("a quarry", "corrected"),
        Verdict(None, "rejected"),
    ]
    assert [*layer.settings.earlier_reviews.values()] == [Verdict("an older verdict", "corrected")]


def test_search_finds_what_the_release_found_and_changes_nothing(backend, layer):
    assert not {"motorway", "creek"} & {*layer.index.captions.words()}  # They match by meaning.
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


@pytest.fixture(params=["tags", "Tags"])
def own_field(request, store):
    """Puts into `store` a released layer with a user's field whose name format 2 has taken."""
    shutil.copy(LAYERS / "efficientnet.gpkg", store.path)
    edit(store, f"ALTER TABLE tiles ADD COLUMN {request.param} TEXT")
    edit(store, f"UPDATE tiles SET {request.param} = 'mine' WHERE fid = 1")
    return request.param


@pytest.fixture
def same_ground(tmp_path):
    return write_raster(tmp_path / "drawn.tif", ground(672, 896))


def test_a_users_field_called_tags_stays_theirs(backend, store, own_field, tmp_path):
    hits = select(backend, [backend.open_layer(store.path)], Selection())
    assert (hits[0].tags, hits[0].record.tags) == ([], None)
    copy = backend.open_layer(export(backend, hits, tmp_path / "copy.gpkg").path)
    assert copy.record(0).user_fields == hits[0].record.user_fields == {own_field: "mine"}


def test_its_own_model_resumes_it_in_format_1(caption, store, own_field, same_ground):
    edit(store, "DELETE FROM tiles WHERE fid = 8")
    model = FakeCaptioner()
    name, weights = read_settings(store).model.split()
    model.info = replace(model.info, name=name, weights_hash=weights)
    assert len(caption(same_ground, IfExists.RESUME, model).chips) == 1
    assert read_settings(store).format == 1
    assert column(store, own_field) == ["mine"] + [None] * 11


@pytest.mark.parametrize("if_exists", [IfExists.RESUME, IfExists.OVERWRITE])
def test_a_new_model_migrates_it_to_format_2(caption, store, own_field, same_ground, if_exists):
    texts = [verdict.caption for verdict in verdicts(store)]
    done = caption(same_ground, if_exists, FakeTagger(name="efficientnet"))
    assert f"Your field {own_field} is now {own_field}_2" in done.notices[-2]
    assert "reviews of 1 earlier tile fit no tile" in done.notices[-1]  # That of the 256 px run.
    assert read_settings(store).format == 2
    assert column(store, f"{own_field}_2") == ["mine"] + [None] * 11
    assert [verdict.caption for verdict in verdicts(store)] == texts
    accepted = column(store, "review").index("accepted")  # "the water of a river is next to..."
    assert column(store, "tags")[accepted].startswith("water,river,")
