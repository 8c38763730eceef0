"""Search and verdicts in a layer whose model has tags."""

from functools import partial

import numpy as np
import pytest
from made import SEEN, FakeTagger, edit
from tilescribe.core.jobs.review import review
from tilescribe.core.jobs.select import select
from tilescribe.core.jobs.summarize import area_by_theme
from tilescribe.core.layer import reviews
from tilescribe.core.layer.hits import Hit
from tilescribe.core.layer.selection import Selection
from tilescribe.core.layer.tile_layer import TileLayer
from tilescribe.core.search.query_table import QueryTable, to_int8

RIVER, HOUSES, FLATS, HAZE = SEEN
ONLY_FLATS = "UPDATE tiles SET embedding = x'007f00' WHERE fid = 3"  # The others lie along 1, 0, 2.


@pytest.fixture
def layer(backend, caption, store, raster):
    caption(raster, captioner=FakeTagger())
    return backend.open_layer(store.path)


@pytest.fixture
def find(backend, layer):
    def find(query, layer=layer, **selection):
        hits = select(backend, [layer], Selection(query, **selection))
        return {hit.caption: hit.score for hit in hits}

    return find


def give(judge, layer, position):
    review([hit := Hit(layer, position)], judge, save=lambda *_: None)
    return hit


def with_meanings(store, **meanings):
    table = QueryTable(list(meanings), *to_int8(np.array(list(meanings.values()), dtype=float)))
    return TileLayer(store, lambda _: table)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("Creeks", {RIVER: 0.8}),
        ("woods", {HOUSES: 0.8, RIVER: 0.6}),
        ("homes near the trees", {HOUSES: 0.64}),
        ("river trees", {}),
        ("river water", {RIVER: 0.8}),
        ("blocks of flats", {FLATS: 0.6}),
        ("creek OR homes", {RIVER: 0.8, HOUSES: 0.8}),
        ("creek -homes", {RIVER: 0.64}),
        ("-trees", {FLATS: 1}),
        ("-block of flats -cloud", {RIVER: 1, HOUSES: 1}),
        ('"houses among trees"', {HOUSES: 1}),
        ("cloud", {HAZE: 0.8}),
        ("tall", {FLATS: 1}),
        ("haze", {}),
        ("tall trees", {}),
    ],
)
def test_the_score_is_the_chance_and_needs_no_model(find, query, found):
    assert find(query) == found


def test_top_ranks_every_tile_and_an_unfamiliar_one_gets_nothing(find):
    assert find("trees", top=9) == {HOUSES: 0.8, RIVER: 0.6, FLATS: 0, HAZE: 0}


def test_a_word_that_is_no_tag_only_ranks_the_closest(backend, layer, store):
    edit(store, ONLY_FLATS)
    layer = with_meanings(store, dragon=[0, 1, 0])
    hits = select(backend, [layer], Selection("dragons", cut=0.01))
    assert (len(hits), hits.expected) == (0, None)
    assert (hits.closest[0].caption, hits.closest[0].is_match) == (FLATS, False)
    (best,) = select(backend, [layer], Selection("dragon", top=1))
    assert (best.caption, best.is_match, best.score < 0.5) == (FLATS, False, True)
    assert select(backend, [layer], Selection("dragon", cut=0))[0] == best
    assert best.why == 'ranked by the meaning of "dragon"'


def test_a_known_phrase_is_not_the_tag_within_it(backend, layer, store):
    layer = with_meanings(store, water_tower=[0, 1, 0])
    hits = select(backend, [layer], Selection("creek water towers creak"))
    assert hits.understood == 'river and "water towers" and "creak"'
    assert hits.notices == ['The model does not know "creak".']
    assert hits.suggestion == "creek water towers creek"


def test_the_chances_say_how_many_are_right_and_how_many_were_missed(backend, layer):
    hits = select(backend, [layer], Selection("houses"))
    assert hits.expected == pytest.approx((0.8, 0.2 + 0.4))
    assert select(backend, [layer], Selection("block of flats")).expected is None


def test_each_hit_says_why(backend, layer):
    (hit,) = select(backend, [layer], Selection('(cloud or homes) "among", without a creek'))
    assert hit.why == 'houses 80%, caption says "among", no river'


@pytest.mark.parametrize(
    ("text", "query", "is_found"),
    [
        ("a dam, with no church", "dams", True),
        ("a dam, with no church", "church", False),
        ("a large new home", "large houses", True),
        ("a large dam near a home", "large houses", False),
        ("Eine große Talsperre", "TALSPERRE", True),
        ("a dam", "Talsperre", True),
        ("zwei Quarries bei Zürich", "zurich quarry", True),
        ("大きな工場です", "工場", True),
        ("a damp lawn", "dam", False),
    ],
)
def test_a_word_of_a_correction_is_a_match(layer, find, text, query, is_found):
    give(partial(reviews.correct, text=text), layer, 0)
    assert find(query) == ({text: 1} if is_found else {})


def test_words_and_examples_mix(backend, layer, store, find):
    edit(store, ONLY_FLATS)
    layer = backend.open_layer(store.path)
    assert find("trees", layer, like=(Hit(layer, 0),)) == {HOUSES: 0.8, RIVER: 0.6}
    assert find("trees", layer, like=(Hit(layer, 2),)) == {}


def test_accepting_makes_the_captions_tags_certain_and_leaves_the_others(layer, find):
    hit = give(reviews.accept, layer, 0)
    assert hit.tags == ["river", "water", "trees"]
    assert [hit.tag_chances[name] for name in (*hit.tags, "houses")] == [1, 1, 0.6, 0.2]
    assert find("river trees") == {RIVER: 0.6}


@pytest.mark.parametrize(
    ("text", "tags", "theme"),
    [
        ("Homes by a canal", ["houses", "river", "water"], "residential"),
        ("not a river but woods, with no houses", ["trees"], "forest"),
        ("a dam", [], None),
    ],
)
def test_a_correction_alone_gives_the_tags_and_the_theme(layer, find, text, tags, theme):
    hit = give(partial(reviews.correct, text=text), layer, 0)
    assert (hit.tags, hit.record.theme) == (tags, theme)
    assert {name for name, chance in hit.tag_chances.items() if chance} == set(tags)
    assert find("creek") == ({text: 1} if "river" in tags else {})


def test_a_rejection_leaves_nothing_and_can_be_undone(layer, find):
    hit = give(reviews.reject, layer, 0)
    assert (hit.tags, hit.record.theme, max(hit.tag_chances.values())) == ([], None, 0)
    give(reviews.accept, layer, 0)
    assert (hit.record.theme, find("trees")[RIVER]) == ("water", 0.6)


def test_an_unfamiliar_tile_matches_only_what_the_analyst_vouches_for(layer, find):
    give(reviews.accept, layer, 3)
    assert HAZE not in find("trees")
    give(partial(reviews.correct, text="cloud over woods"), layer, 3)
    assert find("trees")["cloud over woods"] == 1


def test_edits_in_the_attribute_table_count(backend, layer, store):
    edit(store, "UPDATE tiles SET caption = 'woods' WHERE fid = 1")
    edit(store, "UPDATE tiles SET tags = NULL, theme = NULL WHERE fid = 2")  # An undone rejection.
    edit(store, "UPDATE tiles SET caption = NULL WHERE fid > 2")
    hits = select(backend, [layer := backend.open_layer(store.path)], Selection())
    assert [hit.tags for hit in hits] == [["trees"], ["houses", "trees"], [], []]
    assert set(area_by_theme(hits)[layer]) == {"forest", "residential", "no caption"}


def test_layers_of_one_space_rank_together_whatever_their_model(
    backend, caption, layer, store, raster
):
    caption(raster, captioner=FakeTagger({"a brook": {"river": 0.6}}, name="other"))
    layers = [backend.open_layer(store.path), layer]
    assert [hit.score for hit in select(backend, layers, Selection("creek"))] == [0.8] + [0.6] * 4
    assert len(select(backend, layers, Selection(like=(Hit(layer, 0),)))) == 8
