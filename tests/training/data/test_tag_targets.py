"""Tagged data: how it is read, and what it teaches."""

import json
from pathlib import Path

import pytest
import torch
from tilescribe.core.errors import TrainingError
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import Example
from tilescribe.training.data.tags import TagTargets, read_tags, tagged_by_captions

TAGS, LABELS = read_tags(), Path(__file__).parents[3] / "labels"


def example(*captions, tags=(), maybe=()):
    return Example("", "train", Path("a.png"), "", captions, tags=tags, maybe=maybe)


def flagged(row):
    return {TAGS.tags[number].name for number in row.nonzero()[:, 0]}


TAGGED = example(
    "a pond", "a pond beside a barn", tags=("pond", "water", "buildings"), maybe=("cars",)
)


def test_labels_say_what_is_there_what_is_main_and_what_the_full_caption_names():
    targets = TagTargets.of([TAGGED, example()], TAGS)
    wanted = [{"pond", "water", "buildings"}, {"pond"}, {"pond", "buildings"}]
    assert [*map(flagged, targets.values[0])] == wanted
    assert flagged(1 - targets.known[0, 0]) == {"cars"}
    assert targets.sampling_weights(0.5).tolist() == [0.5, 0]


def test_the_teacher_fills_in_what_the_labels_leave_open():
    labels = TagTargets.of([TAGGED, example(), example()], TAGS)
    targets = labels.completed_by(torch.arange(2), torch.full_like(labels.values[:2], 0.4))
    present = targets.values[:2, 0, [TAGS.numbers[name] for name in ("pond", "cars", "snow")]]
    assert present.flatten().tolist() == pytest.approx([0.91, 0.4, 0.06, 0.4, 0.4, 0.4])
    assert targets.sampling_weights(0.75).tolist() == pytest.approx([0.75, 0.25, 0])


def test_an_unknown_tag_is_explained():
    with pytest.raises(TrainingError, match=r"a.png has the tag lava. Choose from forest"):
        TagTargets.of([example("lava", tags=("lava",))], TAGS)


def test_captions_supply_tags_where_there_are_none():
    examples = [example("a wide river", "some red", "roofs"), example("nothing much")]
    assert [e.tags for e in tagged_by_captions(examples, TAGS)] == [("river", "buildings", "water")]


def test_a_relabelled_image_keeps_its_split(dataset):
    row = {"sentences": [{"raw": "a pond"}], "tags": ["pond"], "split": "train"}
    images = [row | {"filename": f"rsicd/images/{path.name}"} for path in dataset.glob("*/*.png")]
    (dataset / "relabelled.json").write_text(json.dumps({"images": images}))
    examples = read_examples(dataset.parent)
    copies, originals = ([(e.path, e.split) for e in examples if bool(e.tags) == x] for x in (1, 0))
    assert copies == originals
    assert {split for _, split in copies} == {"train", "tune", "test"}


def test_every_label_is_a_tag_and_every_tag_finds_itself():
    rows = [
        row for file in LABELS.glob("*.json") for row in json.loads(file.read_bytes())["images"]
    ]
    used = {name for row in rows for name in (*row.get("tags", ()), *row.get("maybe", ()))}
    assert used == {*TAGS.numbers}
    for name, number in TAGS.numbers.items():
        assert TAGS.meant(name) == [number]


def test_no_file_of_a_held_out_tile_is_trained_on():
    files = {"train": set(), "held out": set()}
    for listing in ("grid", "more", "unlabelled"):
        for row in json.loads((LABELS / f"dataset_{listing}.json").read_bytes())["images"]:
            side, origin = "train" if row["split"] == "train" else "held out", row["origin"]
            files[side] |= {(origin["repository"], file) for file in origin["files"]}
    assert files["held out"]
    assert not files["train"] & files["held out"]
