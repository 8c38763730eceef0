import json
import subprocess

import numpy as np
import pytest
from made import ground
from PIL import Image
from tilescribe.core.errors import TrainingError
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.origins import Origin, cut_tile, cut_tiles

SCENE = ground(240, 240).transpose(1, 2, 0)
QUARTERS = ["nw.png", "ne.png", "sw.png", "se.png"]


@pytest.fixture
def origin(tmp_path):
    """A window across four images, which a later commit has deleted."""
    (clone := tmp_path / "owner" / "name").mkdir(parents=True)
    for number, name in enumerate(QUARTERS):
        top, left = 120 * (number // 2), 120 * (number % 2)
        Image.fromarray(SCENE[top : top + 120, left : left + 120]).save(clone / name)
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in ("init -q", "add .", "commit -qm add", "rm -qr .", "commit -qm delete"):
        subprocess.run([*git, *arguments.split()], check=True)
    return {
        "repository": "owner/name",
        "commit": "HEAD~",
        "files": QUARTERS,
        "window": [10, 4, 224],
    }


def listing(folder, origin):
    tile = {"filename": "a.jpg", "split": "test", "sentences": ["a field"], "origin": origin}
    (folder / "dataset_grid.json").write_text(json.dumps({"images": [tile]}))
    return folder / "dataset_grid.json"


def test_a_tile_is_its_window_at_its_commit(origin, tmp_path):
    assert np.array_equal(cut_tile(Origin(**origin), tmp_path), SCENE[4:228, 10:234])


def test_the_output_is_a_data_set(origin, tmp_path):
    cut_tiles(listing(tmp_path, origin), tmp_path, tmp_path / "grid")
    (example,) = read_examples(tmp_path / "grid")
    assert (example.split, example.captions) == ("test", ("a field",))
    assert abs(np.asarray(Image.open(example.path), dtype=int) - SCENE[4:228, 10:234]).mean() < 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"repository": "owner/other"}, "no clone of owner/other"),
        ({"commit": "HEAD"}, "no HEAD:nw"),
    ],
)
def test_what_is_missing_is_named(origin, tmp_path, change, cause):
    with pytest.raises(TrainingError, match=cause):
        cut_tiles(listing(tmp_path, origin | change), tmp_path, tmp_path / "grid")
