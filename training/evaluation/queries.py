"""Scores search by queries as analysts type them, on a tile layer of labelled images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import msgspec
import numpy as np

from ...api.context import current_backend
from ...core.errors import TrainingError
from ...core.jobs.select import select
from ...core.layer.hits import Hits
from ...core.layer.selection import Selection
from ...core.layer.tile_layer import TileLayer
from ..data.datasets import read_examples
from ..data.examples import Example
from ..recipe import read_toml
from .evaluate import by_dataset
from .mosaic import caption_mosaic

TOP = 10


class TypedQuery(msgspec.Struct, forbid_unknown_fields=True):
    """A query, and the tags or the class that a right tile has."""

    kind: Literal["single", "pair", "negation", "synonym", "language", "absent", "scene"]
    text: str
    shows: list[str] = []
    any_of: list[str] = msgspec.field(default_factory=list, name="any")
    lacks: list[str] = []
    language: str = "en"  # Search is not told of it.
    scene: str = ""

    def holds(self, present: set[str], absent: set[str]) -> bool:
        """Tell whether a tile with these tags, and without those, satisfies the query."""
        has_one = not self.any_of or not present.isdisjoint(self.any_of)
        return has_one and present.issuperset(self.shows) and absent.issuperset(self.lacks)


def evaluate_queries(model: str, data: Path, split: str, file: Path) -> dict[str, Any]:
    """Caption one data set's split as a raster, and score the file's queries on it."""
    try:
        queries = msgspec.convert(read_toml(file).get("queries"), list[TypedQuery])
    except msgspec.ValidationError as error:
        raise TrainingError(f"{file} is no list of queries ({error}). Correct it.") from error
    (dataset, examples), *others = by_dataset(read_examples(data), split).items()
    if others:
        raise TrainingError(f"{data} holds several data sets. Give the folder of one.")
    with TemporaryDirectory() as folder:
        scores = score_queries(*caption_mosaic(examples, model, Path(folder)), queries)
    return {"dataset": dataset, "split": split, "images": len(examples), **scores}


def score_queries(
    layer: TileLayer, examples: Sequence[Example], queries: Sequence[TypedQuery]
) -> dict[str, Any]:
    """Score each kind of query that there is. `examples` has one for each tile."""
    judge = _Judge(layer, examples)
    named = {name for query in queries for name in (*query.shows, *query.any_of, *query.lacks)}
    if unknown := named - layer.tag_set.numbers.keys():
        raise TrainingError(f"The model has no tag {min(unknown)}. Correct the queries.")
    scorers: dict[tuple[str, ...], Callable[[list[TypedQuery]], dict[str, Any]]] = {
        ("single",): judge.matches,
        ("pair", "negation"): judge.matches,
        ("synonym", "language"): judge.agreement,
        ("absent",): judge.absence,
        ("scene",): judge.ranking,
    }
    scores = {
        " and ".join(kinds): {"queries": len(chosen), **scorer(chosen)}
        for kinds, scorer in scorers.items()
        if (chosen := [query for query in queries if query.kind in kinds])
    }
    return scores | ({"unseen_tags": judge.unseen_tags()} if named else {})


class _Judge:
    def __init__(self, layer: TileLayer, examples: Sequence[Example]) -> None:
        self._layer, self._examples = layer, examples
        self._english = {tag.name: tag.synonyms[0] for tag in layer.tag_set.tags}

    def matches(self, queries: Sequence[TypedQuery]) -> dict[str, Any]:
        """Return the mean precision and F1, and the counts beside those that search expected."""
        precisions, f1s, told, true = [], [], np.zeros(2), np.zeros(2)
        for query in queries:
            surely, possibly = self._truth(query)
            judged = {self._layer.address: np.array(self._layer.fids)[surely == possibly]}
            hits = self._find(query.text, fids=judged)  # A doubtful tile counts neither way.
            right = surely[hits.positions].sum()
            precisions += [right / len(hits)] if hits else []
            f1s.append(2 * right / max(1, len(hits) + surely.sum()))
            if hits.expected:
                told += hits.expected
                true += right, surely.sum() - right
        return {
            "precision": _mean(precisions),
            "f1": _mean(f1s),
            "expected_right_and_missed": told.round().tolist(),
            "true_right_and_missed": true.round().tolist(),
        }

    def agreement(self, queries: Sequence[TypedQuery]) -> dict[str, Any]:
        """Return the share of queries that match just what the tags' English names do."""
        differing = [
            query.text
            for query in queries
            if {*self._find(query.text).positions} != {*self._find(self._plain(query)).positions}
        ]
        return {"same_matches": round(1 - len(differing) / len(queries), 3), "differ": differing}

    def absence(self, queries: Sequence[TypedQuery]) -> dict[str, Any]:
        """List the queries for absent things that match something."""
        return {"matched": [query.text for query in queries if self._find(query.text)]}

    def ranking(self, queries: Sequence[TypedQuery]) -> dict[str, Any]:
        """Return the share of the best tiles that are of the right class."""
        scenes = np.array([example.label for example in self._examples])
        best = [scenes[self._find(q.text, top=TOP).positions] == q.scene for q in queries]
        return {f"precision@{TOP}": _mean([right.mean() for right in best])}

    def unseen_tags(self) -> dict[str, int]:
        """Count the false matches of each tag that no tile shows."""
        false_matches = {}
        for name, text in self._english.items():
            surely, possibly = self._truth(TypedQuery("single", text, [name]))
            if not surely.any():
                false_matches[name] = int((~possibly[self._find(text).positions]).sum())
        return false_matches

    def _find(self, text: str, **options: Any) -> Hits:
        return select(current_backend(), [self._layer], Selection(text, **options))

    def _truth(self, query: TypedQuery) -> tuple[np.ndarray, np.ndarray]:
        """Flag the tiles that surely satisfy a query, and those that do if doubts go its way."""
        labels = [({*e.tags}, {*e.tags, *e.maybe}) for e in self._examples]
        surely = [query.holds(sure, self._english.keys() - likely) for sure, likely in labels]
        possibly = [query.holds(likely, self._english.keys() - sure) for sure, likely in labels]
        return np.array(surely), np.array(possibly)

    def _plain(self, query: TypedQuery) -> str:
        choices = " or ".join(self._english[name] for name in query.any_of)
        wanted = " and ".join([*(self._english[name] for name in query.shows), f"({choices})"])
        return wanted + "".join(f" -{self._english[name]}" for name in query.lacks)


def _mean(values: Sequence[float]) -> float | None:
    return round(float(np.mean(values)), 3) if values else None
