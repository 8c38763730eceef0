from pathlib import Path

import msgspec
import pytest
from made import FakeTagger
from tilescribe.training.data.examples import Example
from tilescribe.training.evaluation.queries import TypedQuery, score_queries
from tilescribe.training.recipe import read_toml

LABELS = Path(__file__).resolve().parents[3] / "labels"


def test_queries_are_judged_by_the_labels_and_doubts_count_neither_way(
    backend, caption, store, raster
):
    caption(raster, captioner=FakeTagger())
    labels = [(("river", "water"), ()), (("trees",), ()), (("trees",), ()), ((), ("trees",))]
    examples = [
        Example("grid", "test", Path("a"), "town" * (at == 1), (), tags=tags, maybe=maybe)
        for at, (tags, maybe) in enumerate(labels)
    ]
    queries = [
        TypedQuery("single", "woods", ["trees"]),
        TypedQuery("negation", "water without trees", ["water"], lacks=["trees"]),
        TypedQuery("synonym", "brook", ["river"]),
        TypedQuery("language", "Haus", ["trees"]),
        TypedQuery("absent", "dragon"),
        TypedQuery("absent", "tall"),
        TypedQuery("scene", "homes", scene="town"),
    ]
    scores = score_queries(backend.open_layer(store.path), examples, queries)
    assert (scores["single"]["precision"], scores["single"]["f1"]) == (0.5, 0.5)
    assert scores["single"]["true_right_and_missed"] == [1, 1]
    assert (scores["pair and negation"]["precision"], scores["pair and negation"]["f1"]) == (
        None,
        0,
    )
    assert scores["synonym and language"]["differ"] == ["Haus"]
    assert scores["absent"]["matched"] == ["tall"]
    assert scores["scene"]["precision@10"] == 0.25
    assert scores["unseen_tags"] == {"houses": 1, "flats": 1, "cloud": 1}


@pytest.mark.parametrize(("name", "count"), [("val", 100), ("test", 100), ("ucm", 62)])
def test_the_lists_of_queries_are_whole(name, count):
    listed = read_toml(LABELS / f"queries_{name}.toml")["queries"]
    assert len(msgspec.convert(listed, list[TypedQuery])) == count
