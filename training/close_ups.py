"""Small squares of the training images, with captions of their own.

A benchmark's image is centred on its subject, and is often five times as wide as a real tile. A
part of it that kept the whole's captions would teach that trees are a villa, and water a bridge.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .data.examples import MIXED_STYLE, Example
from .recipe import read_toml


def close_ups(examples: Sequence[Example]) -> list[Example]:
    """Return the listed squares of the examples that are not held out, in their images' splits."""
    wholes = {
        example.path.stem: example
        for example in examples
        if example.dataset == "rsicd" and example.split in ("train", "tune")
    }
    found = []
    for group in read_toml(Path(__file__).with_suffix(".toml"))["groups"]:
        told = {"label": group["label"], "captions": tuple(group["captions"])}
        for name, *numbers in (square.split("/") for square in group["squares"].split()):
            if name in wholes:
                left, top, side = map(int, numbers)
                box = left, top, left + side, top + side
                found.append(replace(wholes[name], dataset=MIXED_STYLE, box=box, **told))
    return found
