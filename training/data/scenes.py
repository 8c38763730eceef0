"""The kinds of scene in `scenes.toml`, and the data sets' classes that show each."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ...core.errors import TrainingError
from ...models.folder import Scene
from ..recipe import read_toml
from .examples import Example


def read_scenes(leave_out: str = "") -> tuple[list[Scene], dict[str, int]]:
    """Return the kinds of scene, and the index of the kind for each data set's class."""
    table = read_toml(Path(__file__).with_suffix(".toml"))
    table.pop(leave_out, None)
    scenes = [Scene(name, row["theme"], row["words"]) for name, row in table.items()]
    return scenes, {label: i for i, row in enumerate(table.values()) for label in row["classes"]}


def without_scene(examples: Sequence[Example], name: str) -> list[Example]:
    """Return the examples that neither show the kind of scene `name` nor mention it."""
    scenes, kinds = read_scenes()
    if name not in (names := [scene.name for scene in scenes]):
        raise TrainingError(f"There is no kind of scene {name}. Choose from {', '.join(names)}.")
    kind = names.index(name)
    mention = re.compile("|".join(scenes[kind].words), re.I)
    return [
        example
        for example in examples
        if kinds.get(example.label) != kind and not mention.search(" ".join(example.captions))
    ]
