import json

import pytest
from made import edit
from tilescribe.core.errors import TrainingError
from tilescribe.core.jobs import teach as job
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection


@pytest.fixture
def lesson(backend, caption, store, raster):
    """Returns the images that the training would be given."""
    caption(raster)

    def lesson():
        hits = select(backend, [backend.open_layer(store.path)], Selection())
        return job.teach(backend, hits, lambda chips: json.loads(chips.read_bytes())["images"])

    return lesson


def test_a_layer_with_no_reviews_is_refused(lesson, store):
    edit(store, "UPDATE tiles SET caption = NULL, review = 'rejected' WHERE fid = 1")
    with pytest.raises(TrainingError, match="No tile is reviewed"):
        lesson()


def test_all_reviewed_tiles_go_with_a_sample_of_the_others(lesson, store, monkeypatch):
    monkeypatch.setattr(job, "BACKGROUND_TILES", 1)
    edit(store, "UPDATE tiles SET caption = 'typed in the table' WHERE fid = 1")
    edit(store, "UPDATE tiles SET caption = NULL, review = 'rejected' WHERE fid = 2")
    first, other = lesson()
    assert (first["sentences"][0]["raw"], first["review"]) == ("typed in the table", "corrected")
    assert other["review"] is None
    assert other["filename"] in ("tile_3.png", "tile_4.png")
