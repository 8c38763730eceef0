"""Data sets and their splits."""

from collections import Counter

import numpy as np
import pytest
from made import FakeCaptioner, ground, write_raster
from tilescribe.cli.main import main
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels


@pytest.mark.parametrize(
    ("name", "layout"), [("chips", "rsicd"), ("chips", "coco"), ("ucm.json", "coco")]
)
def test_an_export_is_training_data(caption, store, tmp_path, name, layout):
    caption(write_raster(tmp_path / "scene.tif", ground()), captioner=FakeCaptioner(["a quarry"]))
    main(["export", str(store.path), "-o", str(tmp_path / name), "--format", layout])
    examples = read_examples(tmp_path / name)
    assert [(example.split, example.captions) for example in examples] == [
        ("train", ("a quarry",))
    ] * 4
    assert np.array_equal(load_pixels(examples, 224)[0], ground()[:, :224, :224].transpose(1, 2, 0))


@pytest.mark.slow
def test_reported_splits_are_never_trained_or_tuned_on(data):
    paths = {}
    for example in read_examples(data):
        paths.setdefault((example.dataset, example.split), set()).add(example.path)
    used = set().union(*(it for (_, split), it in paths.items() if split in ("train", "tune")))
    assert not used & (paths["rsicd", "val"] | paths["rsicd", "test"] | paths["ucm", "test"])
    assert len(paths["ucm", "train"]) == 1680 - 11


def test_a_tenth_of_each_class_leaves_train_for_tune_in_any_order(tmp_path):
    rows = [f"{label}_{n}.png,a {label},train" for label in ("river", "forest") for n in range(20)]
    rows += [f"river_{n}.png,a river,val" for n in range(20, 40)]
    for row in rows:
        (tmp_path / row.split(",")[0]).touch()
    found = []
    for order in (rows, rows[::-1]):
        (tmp_path / "list.csv").write_text("\n".join(["image,caption,split", *order]))
        found.append(set(read_examples(tmp_path)))
    assert found[0] == found[1]
    assert Counter((example.label, example.split) for example in found[0]) == {
        ("river", "train"): 18,
        ("river", "tune"): 2,
        ("river", "val"): 20,
        ("forest", "train"): 18,
        ("forest", "tune"): 2,
    }
