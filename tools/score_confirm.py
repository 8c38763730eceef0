"""Shows what confirming the hits gains: `score_confirm.py DATA SPLIT`, with DATA of tagged tiles.

The default model captions the tiles as one raster. For each tag that five tiles show, its matches
are then confirmed. A tile whose label is in doubt counts neither way.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tilescribe
from tilescribe.models.folder import DEFAULT_MODEL
from tilescribe.training.calibration.calibrate import MIN_POSITIVES
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import Example
from tilescribe.training.evaluation.mosaic import caption_mosaic


def matches(path: Path, query: str) -> set[int]:
    """Return the positions of a query's matches."""
    return set(tilescribe.search(path, query).positions.tolist())


def scores(found: dict[str, set[int]], examples: Sequence[Example]) -> dict[str, float]:
    """Average the precision and the recall over the tags. One with no match has no precision."""
    precisions, recalls, false = [], [], 0
    for tag, positions in found.items():
        right = [tag in examples[at].tags for at in positions if tag not in examples[at].maybe]
        precisions += [np.mean(right)] if right else []
        recalls.append(sum(right) / sum(tag in example.tags for example in examples))
        false += right.count(False)
    return {
        "precision": round(float(np.mean(precisions)), 3),
        "recall": round(float(np.mean(recalls)), 3),
        "false matches": false,
    }


def main(data: str, split: str) -> None:
    """Print the scores of the first matches, and of those that are upheld."""
    chosen = [example for example in read_examples(Path(data)) if example.split == split]
    with TemporaryDirectory() as folder:
        layer, examples = caption_mosaic(chosen, DEFAULT_MODEL, Path(folder))
        queries = {
            tag.name: tag.synonyms[0]
            for tag in layer.tag_set.tags
            if sum(tag.name in example.tags for example in examples) >= MIN_POSITIVES
        }
        first = {tag: matches(layer.path, query) for tag, query in queries.items()}
        tile_ids = [layer.columns["tile_id"][at] for at in set().union(*first.values())]
        summary = tilescribe.confirm(layer.path, tile_ids=tile_ids)
        upheld = {tag: first[tag] & matches(layer.path, query) for tag, query in queries.items()}
    spent = {"tags": len(queries), "tiles": summary.count, "seconds": round(summary.seconds)}
    print(
        json.dumps({"before": scores(first, examples), "after": scores(upheld, examples), **spent})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
