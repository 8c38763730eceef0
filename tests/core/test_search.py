"""Search over a made layer whose meanings are the axes water, houses and trees."""

import json

import numpy as np
import pytest
from tilescribe.core.errors import QueryError
from tilescribe.core.geometry import Area, Bounds
from tilescribe.core.layer import reviews as review
from tilescribe.core.layer.store import Record
from tilescribe.core.search.index import TileIndex
from tilescribe.core.search.query_table import QueryTable, to_int8
from tilescribe.core.search.ranking import Hit, Scope, more_like, search

WATER, HOUSES, TREES, OTHER = np.eye(4)
MEANINGS = {
    **dict.fromkeys(["river", "pond", "creek"], WATER),
    **dict.fromkeys(["house", "home"], HOUSES),
    **dict.fromkeys(["tree", "forest", "woodland"], TREES),
    **dict.fromkeys(["airport", "quarry"], OTHER),
}
TILES = {
    "a river": WATER,
    "a pond near green trees": WATER + TREES,
    "many houses": HOUSES,
    "trees and green grass": TREES,
}
RIVER, POND, TOWN, WOOD = TILES


@pytest.fixture
def index(store):
    store.create("", json.dumps({"format": 1, "embedding_space": "axes"}))
    records = []
    for n, (text, meaning) in enumerate(TILES.items()):
        values = {"tile_id": str(n), "caption": text, "model_caption": text}
        records.append(
            Record(Bounds(n, 0, n + 1, 1), values | {"embedding": to_int8(meaning)[0].tobytes()})
        )
    store.append([*records, Record(Bounds(9, 0, 10, 1), {"status": "failed"})])
    table = QueryTable(list(MEANINGS), *to_int8(np.array(list(MEANINGS.values()))))
    return TileIndex(store, lambda _: table)


def captions(results):
    return [hit.record.values["caption"] for hit in results]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("river", [RIVER, POND]),
        ("  RIVERS! ", [RIVER, POND]),
        ("creek", [RIVER, POND]),
        ("woodlands", [WOOD, POND]),
        ("airport", []),
        ('"green tree"', [POND]),
        ("“green trees", [POND]),
        ("homes OR forest", [TOWN, WOOD, POND]),
        ("creek -woodland", [RIVER]),
        ('forest -"green grass"', [POND]),
        ("−river", [TOWN, WOOD]),
    ],
)
def test_queries(index, query, found):
    assert captions(search(query, Scope([index]))) == found


def test_houses_are_found_where_captions_say_residential(index):
    index.revise(0, review.correct("a residential area", RIVER))
    assert set(captions(search("houses", Scope([index])))) == {TOWN, "a residential area"}
    assert captions(search("-houses", Scope([index]))) == [POND, WOOD]


def test_top_returns_poor_matches_but_never_a_failed_tile(index):
    assert len(search("airport", Scope([index], top=2))) == 2
    assert len(search("airport", Scope([index], top=9))) == 4


def test_an_unknown_word_is_named_and_a_typo_gets_a_suggestion(index):
    results = search("Huoses -woodlnd zzz", Scope([index]))
    assert results.notices == ['The model does not know "huoses", "zzz", "woodlnd".']
    assert results.suggestion == "houses -woodland zzz"


@pytest.mark.parametrize("query", ["", "the", '"" OR -', "?!"])
def test_a_query_for_nothing_is_refused(index, query):
    with pytest.raises(QueryError, match="no word to look for"):
        search(query, Scope([index]))


def test_without_the_model_words_still_match(index, store):
    results = search("river", Scope([TileIndex(store, lambda _: None)]))
    assert captions(results) == [RIVER]
    assert "only caption words count" in results.notices[0]


def test_an_area_limits_the_hits(index):
    area = Area.of([[Bounds(1.2, 0.2, 2.5, 0.4).ring]])
    assert captions(search("river", Scope([index], {index: area}))) == [POND]


def test_a_correction_overrules_the_embedding(index):
    index.revise(0, review.correct("  an old   quarry ", RIVER))
    index.revise(1, review.reject())
    assert captions(search("river", Scope([index]))) == []
    assert captions(search("quarry", Scope([index]))) == ["an old quarry"]
    index.revise(1, review.accept(None, POND))
    assert captions(search("river", Scope([index]))) == [POND]


def test_more_like_this_with_a_counter_example(index):
    pond, wood = Hit(index, 1), Hit(index, 3)
    assert captions(more_like([pond], [], Scope([index]))) == [POND, RIVER, WOOD]
    assert captions(more_like([pond], [wood], Scope([index]))) == [POND, RIVER]
