import pytest

pytestmark = pytest.mark.slow


def test_teaching_with_no_reviews_is_refused(tilescribe, raster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tilescribe("caption", raster, "-o", "tiles.gpkg")
    tilescribe("export", "tiles.gpkg", "-o", "chips.json")
    status, _, errors = tilescribe("train", "finetune", "--data", "chips.json", "-o", "model")
    assert (status, errors[:27]) == (1, "Error: No tile is reviewed.")
    assert not (tmp_path / "model").exists()
