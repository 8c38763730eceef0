"""`summarize` and `check`, on the command line and in Python."""

import csv
import json

import pytest
import tilescribe as package
from made import FakeTagger


@pytest.fixture
def layer(caption, raster, store):
    caption(raster, captioner=FakeTagger())
    return store.path


def test_summarize_writes_a_row_for_each_zone(tilescribe, layer, tmp_path):
    zones = package.export(package.search(layer)[:2], tmp_path / "north.geojson").path
    status, printed, _ = tilescribe("summarize", layer, "--zones", zones, "-o", tmp_path / "a.csv")
    assert status == 0
    assert "2.5 ha, of which 100% is captioned" in printed
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        shares = [float(row["share_water"]) for row in csv.DictReader(file)]
    assert shares == [zone["share_water"] for zone in package.summarize(layer, zones=zones)]
    assert shares == pytest.approx([1, 0], abs=1e-3)
    assert package.summarize(layer).total["share_water"] == pytest.approx(0.25)
    status, _, error = tilescribe("summarize", layer, "--zones", "no.shp", "-o", tmp_path / "b.csv")
    assert (status, "There is no file no.shp" in error) == (1, True)


def test_a_check_lists_tiles_and_takes_their_answers(tilescribe, layer):
    _, printed, asked = tilescribe("check", layer, "woods")
    assert [line.split()[0] for line in printed.splitlines()[1:]] == ["A1", "A2", "A3", "A4"]
    assert "Does this tile show “trees”?" in asked
    _, printed, _ = tilescribe("check", layer, "trees", "--yes", "A1,A3", "--no", "A2", "--json")
    found = json.loads(printed)
    assert (found["tiles"]["low"], found["tiles"]["high"], found["judged"]) == (2, 3, 3)
    quick = package.check(layer, "trees", no=found["waiting"][0]["tile_id"])
    assert quick.result.share == pytest.approx((0.5, 0.5, 0.5))
