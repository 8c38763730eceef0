"""Tags and plain captions for images that another data set lists: `relabelled.json`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .caption_files import read_entries
from .examples import Example

RELABELLED_FILE = "relabelled.json"


def relabelled(folder: Path, examples: Sequence[Example]) -> list[Example]:
    """Return a tagged copy of each example that a subfolder's list names, in the same split.

    The lists give paths from `folder`.
    """
    entries = {
        folder / entry.image: entry
        for file in sorted(folder.glob(f"*/{RELABELLED_FILE}"))
        for entry in read_entries(file)[1]
    }
    return [
        replace(example, dataset="relabelled", captions=e.captions, tags=e.tags, maybe=e.maybe)
        for example in examples
        if (e := entries.get(example.path))
    ]
