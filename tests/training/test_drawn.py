"""Drawn tiles: what they are painted over, and that they are the same every time."""

from dataclasses import replace

import numpy as np
import pytest
from made import tinted
from PIL import Image
from tilescribe.core.errors import TrainingError
from tilescribe.training.data.examples import Example, load_pixels
from tilescribe.training.data.scenes import read_scenes
from tilescribe.training.data.word_vectors import WordVectors
from tilescribe.training.drawn import DRAWINGS, GROUNDS, drawn_tiles
from tilescribe.training.drawn.canvas import Canvas


@pytest.fixture
def grounds(tmp_path):
    """One green image for each kind of ground."""
    examples = []
    for number, (label, *_) in enumerate(GROUNDS.values()):
        tinted((0.2, 1, 0.2), number).save(path := tmp_path / f"{label}_{number}.png")
        examples.append(Example("rsicd", "train", path, label, ("ground",)))
    return examples


def blank_canvas(seed):
    return Canvas(np.random.default_rng(seed), lambda _kind: np.full((224, 224, 3), 100.0))


@pytest.mark.slow
def test_every_drawing_is_varied_and_its_captions_name_it(grounds, tmp_path):
    tiles = drawn_tiles(grounds, 3, tmp_path)
    assert len({tile.tobytes() for tile in load_pixels(tiles, 32)}) == 3 * len(DRAWINGS)
    scenes, kinds = read_scenes()
    for tile in tiles:
        assert (tile.dataset, tile.split) == ("mixed", "train")
        for caption in tile.captions:
            assert set(caption.split()) & set(scenes[kinds[tile.label]].words), caption


@pytest.mark.slow
def test_tiles_come_out_the_same_and_owe_nothing_to_held_out_images(grounds, tmp_path):
    Image.new("RGB", (224, 224), "red").save(red := tmp_path / "red.png")
    splits = ("tune", "val", "test")
    held_out = [replace(it, split=split, path=red) for it in grounds for split in splits]
    first = drawn_tiles(grounds, 1, tmp_path / "first")
    second = drawn_tiles(held_out + grounds, 1, tmp_path / "second")
    assert [tile.key for tile in first] == [tile.key for tile in second]


@pytest.mark.slow
def test_other_ground_does_not_reuse_old_tiles(grounds, tmp_path):
    before = drawn_tiles(grounds, 1, tmp_path)[-1].key
    for example in grounds:
        tinted((1, 0.2, 0.2), 0).save(example.path)
    assert drawn_tiles([replace(it) for it in grounds], 1, tmp_path)[-1].key != before


def test_missing_ground_is_named_unless_nothing_is_drawn(grounds, tmp_path):
    with pytest.raises(TrainingError, match=r"bareland.*set drawn to 0"):
        drawn_tiles(grounds[1:], 1, tmp_path)
    assert drawn_tiles([], 0, tmp_path) == []


@pytest.mark.parametrize("seed", range(3))
def test_a_box_lies_at_its_place_in_metres(seed):
    canvas = blank_canvas(seed)
    canvas.box(2 + 4j, 16 + 10j, (200, 200, 200))
    canvas.weather_in(0)
    places = canvas.places[canvas.pixels[..., 0] > 150]
    assert places.mean() == pytest.approx(10 + 9j, abs=0.6)
    assert len(places) * (canvas.metres / 224) ** 2 == pytest.approx(160, rel=0.07)


@pytest.mark.slow
def test_glove_has_every_word(data, grounds, tmp_path):
    glove = WordVectors.read(next((data / "glove").glob("*.gz")))
    tiles = drawn_tiles(grounds, 1, tmp_path)
    assert {w for tile in tiles for it in tile.captions for w in it.split()} <= glove.index.keys()
