from contextlib import nullcontext

import numpy as np
import pytest
from made import FakeCaptioner, FakeTagger, Recorder, column, edit, ground, write_raster
from tilescribe.core.captioning.captioner import Hardware
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.errors import Cancelled, ModelError, QueryError, RasterError
from tilescribe.core.jobs import confirm as job
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection

SHARPER = {"a wood": {"trees": 1.0}, "a house": {"houses": 0.8}}


@pytest.fixture
def first(caption, tmp_path):
    """Eight tiles. Those with trees are 1 and 5 at 60%, and 2 and 6 at 80%. 4 and 8 are cloud."""
    return caption(write_raster(tmp_path / "a.tif", ground(448, 896)), captioner=FakeTagger())


@pytest.fixture
def confirm(backend, store, monkeypatch):
    def confirm(selection, model=None, feedback=None):
        model = model or FakeTagger(SHARPER, name="sharper")
        monkeypatch.setattr(backend, "start_captioner", lambda *_: nullcontext(model))
        layers = [backend.open_layer(store.path)]
        return job.confirm(
            backend, layers, selection, model, Hardware(), {}, feedback or Recorder()
        )

    return confirm


def seen_again(store):
    return [fid for fid, name in enumerate(column(store, "model_name"), 1) if name != "fake"]


def test_the_second_model_answers_for_the_matches_alone(first, confirm, backend, store, tmp_path):
    model = FakeTagger(SHARPER, name="sharper")
    assert "It upholds 2 of 4 matches." in str(confirm(Selection("trees"), model))
    assert np.array_equal(model.chips, [first.chips[at] for at in (1, 5, 0, 4)])
    assert seen_again(store) == [1, 2, 5, 6]
    hits = select(backend, [backend.open_layer(store.path)], Selection("trees"))
    assert [(hit.fid, hit.score, hit.caption) for hit in hits] == [
        (1, 1, "a wood"),
        (2, 1, "a wood"),
    ]
    assert column(store, "theme")[4] == "residential"
    export(backend, hits, tmp_path / "report.html")
    assert "sharper looked again at 4 of" in (tmp_path / "report.html").read_text("utf-8")


def test_each_call_takes_the_best_that_it_has_not_seen(first, confirm, store, monkeypatch):
    monkeypatch.setattr(job, "BEST", 3)
    agreeing = FakeTagger({"a wood": {"trees": 1.0}}, name="sharper")
    summaries = [confirm(Selection("trees"), agreeing) for _ in range(3)]
    assert [(each.count, each.left) for each in summaries] == [(3, 1), (1, 0), (0, 0)]
    assert len(agreeing.chips) == 4


def test_the_closest_may_become_matches(first, confirm):
    summary = confirm(Selection("trees", top=8), FakeTagger({"a wood": {"trees": 1}}, name="b"))
    assert (summary.matched, summary.upheld, summary.found) == (4, 4, 2)


def test_a_verdict_stands_even_if_it_comes_meanwhile(first, confirm, store):
    edit(store, "UPDATE tiles SET review = 'accepted' WHERE fid = 2")
    feedback = Recorder()
    feedback.progress = lambda *_: edit(store, "UPDATE tiles SET caption = 'woods' WHERE fid = 5")
    confirm(Selection("trees"), feedback=feedback)
    assert seen_again(store) == [1, 6]
    assert [column(store, "caption")[at] for at in (1, 4)] == ["houses among trees", "woods"]


def test_finished_tiles_outlast_a_stop_and_a_resumed_run(first, confirm, caption, store, tmp_path):
    with pytest.raises(Cancelled):
        confirm(Selection("trees"), feedback=Recorder(stop_at=2))
    caption(tmp_path / "a.tif", IfExists.RESUME, FakeTagger())
    assert seen_again(store) == [2, 6]


def test_a_raster_smaller_than_a_tile_gives_the_same_chip(caption, confirm, tmp_path):
    run = caption(write_raster(tmp_path / "a.tif", ground(150, 180)), captioner=FakeTagger())
    confirm(Selection("river"), model := FakeTagger(name="sharper"))
    assert np.array_equal(model.chips, run.chips)


def test_what_cannot_be_confirmed_is_refused_and_nothing_changes(first, confirm, store, tmp_path):
    with pytest.raises(ModelError, match="does not share the tags"):
        confirm(Selection("trees"), FakeCaptioner())
    with pytest.raises(QueryError, match="Nothing says which tiles"):
        confirm(Selection())
    with pytest.raises(QueryError, match="no tiles to confirm"):
        confirm(Selection("cloud and river"))
    write_raster(tmp_path / "a.tif", ground(448, 896, seed=5))
    with pytest.raises(RasterError, match="another image"):
        confirm(Selection("trees"))
    assert seen_again(store) == []
