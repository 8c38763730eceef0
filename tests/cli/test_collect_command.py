"""`tilescribe collect`, on a layer of release 0.1.0."""

import json
import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).parents[1] / "release" / "layers" / "efficientnet.gpkg"


@pytest.fixture
def layer(tmp_path):
    return shutil.copy(RELEASED, tmp_path / "town.gpkg")


def test_marked_tiles_are_saved_exported_and_no_longer_offered(tilescribe, layer, tmp_path):
    def offered(*arguments):
        status, out, errors = tilescribe("collect", layer, "roads", "--json", *arguments)
        assert status == 0
        return [json.loads(line)["tile_id"] for line in out.splitlines()], errors

    first, second = offered("--query", "highway", "--top", 2)[0]
    others, errors = offered("--yes", first, "--no", second)
    assert "roads: 1 found, 1 marked no." in errors
    assert (len(others), {first, second} & set(others)) == (9, set())  # And one is rejected.
    assert offered()[0] == others
    output = tmp_path / "roads.geojson"
    assert tilescribe("export", layer, "-o", output, "--collection", "roads")[0] == 0
    (feature,) = json.loads(output.read_text())["features"]
    assert feature["properties"]["tile_id"] == first


def test_a_collection_is_deleted_only_when_nothing_else_is_asked(tilescribe, layer):
    tilescribe("collect", layer, "roads")
    assert tilescribe("collect", layer, "roads", "--delete", "--query", "road")[0] == 2
    assert tilescribe("collect", layer, "roads", "--delete")[0] == 0
    status, _, errors = tilescribe("collect", layer, "roads", "--delete")
    assert (status, "has no collection called roads" in errors) == (1, True)
