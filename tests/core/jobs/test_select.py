"""Search over a made layer whose meanings are the axes water, houses and trees."""

from dataclasses import replace

import numpy as np
import pytest
from made import NORTH, UTM, WEST, settings
from tilescribe.core.errors import QueryError
from tilescribe.core.geometry import WGS84, Area, Bounds
from tilescribe.core.jobs.review import review
from tilescribe.core.jobs.select import select
from tilescribe.core.layer import reviews
from tilescribe.core.layer.hits import Hit
from tilescribe.core.layer.record import Record
from tilescribe.core.layer.selection import Selection
from tilescribe.core.layer.tile_layer import TileLayer
from tilescribe.core.search.query_table import Cosines, QueryTable, to_int8

WATER, HOUSES, TREES, OTHER = np.eye(4)
MEANINGS = {
    **dict.fromkeys(["river", "pond", "creek"], WATER),
    **dict.fromkeys(["house", "home"], HOUSES),
    **dict.fromkeys(["tree", "forest", "woodland"], TREES),
    **dict.fromkeys(["airport", "quarry"], OTHER),
}
TABLE = QueryTable(list(MEANINGS), *to_int8(np.array(list(MEANINGS.values()))))
TILES = {
    "a river": WATER,
    "a pond near green trees": WATER + TREES,
    "many houses": HOUSES,
    "trees and green grass": TREES,
}
RIVER, POND, TOWN, WOOD = TILES


def square(number):
    return Bounds(WEST + 100 * number, NORTH - 100, WEST + 100 * number + 100, NORTH)


@pytest.fixture
def layer(backend, store, raster):
    store.create(backend.open_source(raster).info.crs_wkt, settings().to_json())
    records = [
        Record(
            square(number),
            tile_id=str(number),
            caption=text,
            model_caption=text,
            embedding=to_int8(meaning)[0].tobytes(),
        )
        for number, (text, meaning) in enumerate(TILES.items())
    ]
    store.append([*records, Record(square(9), status="failed")])
    return TileLayer(store, lambda _: TABLE)


@pytest.fixture
def find(backend, layer):
    def find(*query, **selection):
        return [hit.caption for hit in select(backend, [layer], Selection(*query, **selection))]

    return find


def give(judge, layer, position):
    review([Hit(layer, position)], judge, save=lambda *_: None)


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
def test_queries(find, query, found):
    assert find(query) == found


def test_an_empty_selection_lists_every_tile_in_order(find):
    assert find() == [*TILES, None]


def test_only_in_format_1_are_houses_found_where_captions_say_residential(layer, find):
    give(lambda tile: reviews.correct(tile, "a residential area"), layer, 0)
    assert find("houses") == [TOWN]
    layer.settings = replace(layer.settings, format=1)
    assert set(find("houses")) == {TOWN, "a residential area"}
    assert find("-houses") == [POND, WOOD]


def test_top_returns_poor_matches_but_never_a_failed_tile(find):
    assert find("forest", top=1) == [WOOD]
    assert find("forest", top=9) == [WOOD, POND, RIVER, TOWN]


def test_every_filter_applies_before_the_top_is_taken(layer, find):
    assert find("river", top=1) == [RIVER]
    assert find("river", top=1, tile_ids=("1", "2")) == [POND]
    assert find("river", top=1, fids={layer.path: [2, 3]}) == [POND]
    assert find("river", top=1, area=Area.of([square(1).polygon, square(2).polygon])) == [POND]


def test_an_empty_filter_lets_nothing_through(layer, find):
    assert find(tile_ids=()) == find(fids={}) == find("river", fids={layer.path: []}) == []


def test_named_tiles_keep_their_order_and_must_exist(find):
    assert find(tile_ids=("3", "0")) == [WOOD, RIVER]
    with pytest.raises(QueryError, match="There is no tile 7"):
        find(tile_ids=("0", "7"))


def test_an_area_in_another_crs_is_moved_to_the_layers(backend, find):
    inside = Bounds(WEST + 120, NORTH - 60, WEST + 250, NORTH - 40).polygon
    area = Area.of([inside], UTM).in_crs(WGS84, backend.toolkit.reproject)
    assert area.bounds.centre == pytest.approx((15.002, 45.153), abs=1e-3)
    assert find(area=area) == [POND, TOWN]


def test_an_area_that_misses_the_layer_is_pointed_out(backend, layer):
    def notices(bounds):
        return select(
            backend, [layer], Selection("airport", area=Area.of([bounds.polygon]))
        ).notices

    assert "touches no tile" in notices(Bounds(15, 45, 16, 46))[0]
    assert not notices(square(1))


@pytest.mark.parametrize(
    ("selection", "cause"),
    [
        ({"top": 3}, "Nothing ranks the tiles"),
        ({"query": "river", "top": 0}, "1 or more"),
        ({"query": "river", "top": 1.5}, "1 or more"),
        ({"query": "river", "cut": 50}, "from 0 to 1"),
        ({"unlike": ("0",)}, "no example"),
        ({"area": Area.of([])}, "no polygons"),
        *(({"query": text}, "no word to look for") for text in ("", "the", '"" OR -', "?!")),
    ],
)
def test_a_selection_that_makes_no_sense_is_refused(find, selection, cause):
    with pytest.raises(QueryError, match=cause):
        find(**selection)


def test_an_unknown_word_is_named_and_a_typo_gets_a_suggestion(backend, layer):
    hits = select(backend, [layer], Selection("Huoses -forset zzz"))
    assert hits.notices == ['The model does not know "huoses", "forset", "zzz".']
    assert hits.suggestion == "houses -forest zzz"


def test_without_the_model_words_still_match(backend, layer, store):
    hits = select(backend, [TileLayer(store, lambda _: None)], Selection("river"))
    assert [hit.caption for hit in hits] == [RIVER]
    assert "only caption words count" in hits.notices[0]


def test_a_correction_overrules_the_embedding(layer, find):
    give(lambda tile: reviews.correct(tile, "  an old   quarry "), layer, 0)
    give(reviews.reject, layer, 1)
    assert (find("river"), find("quarry")) == ([], ["an old quarry"])
    give(reviews.accept, layer, 1)
    assert find("river") == [POND]
    assert layer.columns["review"][:2] == ["corrected", "accepted"]


def test_a_verdict_that_cannot_be_saved_changes_nothing(layer, find):
    def refuse(*_):
        raise QueryError

    with pytest.raises(QueryError):
        review([Hit(layer, 0)], reviews.reject, refuse)
    assert find("river") == [RIVER, POND]


def test_more_like_this_with_a_counter_example(layer, find):
    assert find(like=("1",)) == [POND, RIVER, WOOD]
    assert find(like=(Hit(layer, 1),), unlike=("3",)) == [POND, RIVER]


def test_a_table_sets_the_scale_of_scores_in_its_space(backend, layer, store):
    rows = to_int8(np.array([WATER]))
    table = QueryTable(["creek"], *rows, Cosines(full_meaning=0.8, unrelated=0.6))
    layers = [TileLayer(store, lambda _: table)]
    by_meaning = select(backend, layers, Selection("creek", top=2))[1]
    by_example = select(backend, layers, Selection(like=("0",), cut=0.2))[1]
    assert by_meaning.score == pytest.approx(0.8 * 0.5**0.5 / 0.8, abs=1e-3)
    assert by_example.score == pytest.approx((0.5**0.5 - 0.6) / 0.4, abs=1e-3)


def test_several_layers_are_ranked_together(backend, layer, store):
    other = TileLayer(store, lambda _: TABLE)
    give(reviews.reject, layer, 0)
    hits = select(backend, [layer, other], Selection("river"))
    assert [(hit.layer, hit.caption) for hit in hits] == [
        (other, RIVER),
        (layer, POND),
        (other, POND),
    ]
    assert hits.total == 10


def test_examples_are_not_compared_with_another_models_layer(backend, layer, store):
    other = TileLayer(store, lambda _: None)
    other.settings = replace(other.settings, embedding_space="another")
    hits = select(backend, [layer, other], Selection(like=("2",)))
    assert [(hit.layer, hit.caption) for hit in hits] == [(layer, TOWN)]
    assert "made by another model" in hits.notices[0]
