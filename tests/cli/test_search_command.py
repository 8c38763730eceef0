"""What `tilescribe search` prints, and where."""

import json

import pytest
from made import FakeTagger


@pytest.fixture
def layer(caption, store, raster):
    caption(raster, captioner=FakeTagger())
    return store.path


def test_it_says_how_it_understood_the_query(tilescribe, layer):
    _, out, errors = tilescribe("search", layer, "Häuser ohne Fluss")
    assert out == "0.80  scene.tif/0.5002m/0/1  houses among trees\n"
    assert errors.splitlines()[-3:] == [
        "Understood as: houses and no river (from German, by a model-made translation).",
        "About 1 expected to be right, and 0 probably missed.",
        "1 of 4 tiles.",
    ]


def test_the_closest_are_no_results_until_they_are_asked_for(tilescribe, layer):
    status, out, errors = tilescribe("search", layer, "river with houses")
    assert (status, out) == (0, "")
    assert "No tile is known to show this. The closest:\n  0.16  scene.tif" in errors
    assert "--top" in errors
    _, out, errors = tilescribe("search", layer, "river with houses", "--top", 1, "--json")
    assert json.loads(out)["match"] is False
    assert "only the closest" in errors


def test_with_no_query_it_says_what_the_layer_holds(tilescribe, layer):
    assert json.loads(tilescribe("search", layer, "--json")[1])["counts"]["trees"] == 2
    assert tilescribe("search", layer, layer)[1].startswith("        2  trees\n")
    assert "Nothing ranks" in tilescribe("search", layer, "--top", 3)[2]


def test_the_environments_language_decides(tilescribe, layer, monkeypatch):
    for language, understood in (("pl_PL.UTF-8", "crops"), ("C", "pole")):
        monkeypatch.setenv("LANGUAGE", language)
        assert f'Understood as: "{understood}"' in tilescribe("search", layer, "pole")[2]


@pytest.mark.slow
def test_an_image_finds_its_own_tile(tilescribe, raster, tmp_path):
    tilescribe("caption", raster, "-o", layer := tmp_path / "real.gpkg")
    box, heat = "500112,4999776,500224,4999888", tmp_path / "heat.tif"
    out = tilescribe("search", layer, "--box", box, "--heat-map", heat)[1]
    assert out.startswith("1.00  scene.tif/0.5002m/1/1")
    assert heat.exists()
    assert tilescribe("search", layer, "dam", "--image", raster, "--top", 2)[1].count("\n") == 2
