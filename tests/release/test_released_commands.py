"""The commands, flags and extras of release 0.1.0 (commit c284a81) stay, for good."""

from importlib.metadata import metadata

import pytest
from tilescribe.cli.main import tilescribe

FLAGS = {
    "caption": "-o --output --resolution --chip --bands --overlap --extent --area --max-tiles "
    "--model --runtime --device --scheduler --resume --overwrite",
    "describe": "--model --runtime --device",
    "search": "--top --cut --like --unlike --extent --area --json --model",
    "export": "-o --output --query --top --cut --tile --format --raster --model --overwrite",
    "train": "--data --glove --base -o --output --checkpoints --overwrite --device",
    "evaluate": "--model --data --split --download --skip --runtime --device",
    "reproduce": "--data --glove -o --output --checkpoints --full --download --skip --device",
    "report": "--data --split -o --output --model --checkpoints",
}


def options_of(command):
    return {flag: option for option in tilescribe.commands[command].params for flag in option.opts}


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_still_there(command):
    assert set(FLAGS[command].split()) <= set(options_of(command))


@pytest.mark.parametrize(
    ("command", "flag", "choices"),
    [
        ("caption", "--chip", {224, 256}),
        ("caption", "--device", {"auto", "cpu", "cuda", "mps"}),
        ("caption", "--runtime", {"onnx", "torch"}),
        ("export", "--format", {"html", "gpkg", "geojson", "csv", "shp", "kml", "rsicd", "coco"}),
    ],
)
def test_every_choice_is_still_there(command, flag, choices):
    assert choices <= set(options_of(command)[flag].type.choices)


def test_every_extra_is_still_there():
    extras = metadata("tilescribe").get_all("Provides-Extra")
    assert {"dask", "dinov2", "torch", "train"} <= set(extras)
