"""How queries are read, by the default model's tags."""

from functools import partial

import numpy as np
import pytest
from tilescribe.core.errors import QueryError
from tilescribe.core.layer.small_table import SmallTable
from tilescribe.core.search.blocks import Answers
from tilescribe.core.search.captions import Captions
from tilescribe.core.search.chances import TagChances
from tilescribe.core.search.glossary import ENGLISH, LANGUAGES, glossary
from tilescribe.core.search.index import SearchIndex
from tilescribe.core.search.query import Query
from tilescribe.core.search.spelling import suggestion, unknown_words
from tilescribe.core.search.things import read_things
from tilescribe.core.search.translation import Vocabulary
from tilescribe.core.tags import TagSet
from tilescribe.models.folder import ModelFolder


@pytest.fixture(scope="module")
def index():
    model = ModelFolder.find()
    answers = Answers([], nothing := np.empty(0, dtype=bool), nothing, [])
    return SearchIndex(
        has_caption=nothing,
        chances=TagChances(TagSet(model.spec.tags), answers, ()),
        captions=Captions([], SmallTable([], {"model_caption": []}, np.empty((0, 4)), {})),
        embeddings=None,
        neighbours=None,
        table=model.query_table(),
    )


@pytest.fixture(scope="module")
def read(index):
    def read(text, language=ENGLISH):
        query = Query.parse(text, Vocabulary([index]), language)
        return str(query.condition(partial(read_things, index)))

    return read


@pytest.mark.parametrize(
    ("text", "understood"),
    [
        ("show me all the car parks", "parking"),
        ("cars in the park", "cars and park"),
        ("houses trees", "houses and trees"),
        ("houses trees OR river", "(houses and trees) or river"),
        ("river OR pond -bridge", "(river or pond) and no bridge"),
        ("road -parking lot", "road and no parking"),
        ("river, pond or beach", "river or pond or beach"),
        ("river, pond, or beach", "river or pond or beach"),
        ("houses, trees, no cars", "houses and trees and no cars"),
        ("(river or pond) and houses", "(river or pond) and houses"),
        ("houses with a pool or a tennis court", "houses and (pool or court)"),
        ("houses with a pool or flats with cars", "(houses and pool) or (apartments and cars)"),
        ("houses with a pool or near water", "houses and (pool or within 50 m of water)"),
        ("ROAD WITHOUT HOUSES OR TREES", "road and no (houses or trees)"),
        ("road without houses and trees", "road and no houses and no trees"),
        ("road without houses but with trees", "road and no houses and trees"),
        ("trees AND NOT houses AND road", "trees and no houses and road"),
        ("neither trees nor grass", "no trees and no grass"),
        ("houses without", "houses"),
        ("river or pond near houses", "(river or pond) and within 50 m of houses"),
        ("houses with water nearby", "houses and within 50 m of water"),
        ("parking within 200m of the railway", "parking and within 200 m of railway"),
        ("parking 1.5 km from a railway", "parking and within 1,500 m of railway"),
        ("parking within 1,000 feet of rails", "parking and within 305 m of railway"),
        ("houses not near water", "houses and not within 50 m of water"),
        ("houses more than 300 m from a road", "houses and not within 300 m of road"),
        ("baseball field", "baseball"),
        ("wind turbines near a water tower", 'turbine and within 50 m of "water tower"'),
        ("red cars", 'cars and "red cars"'),
        ("flat fields", 'crops and "flat fields"'),
        ("a stadium", '"stadium"'),
        ("STRASSE OHNE HAEUSER", "road and no houses"),
        ("Parkplatz im Umkreis von 1,5 km von Bahn", "parking and within 1,500 m of railway"),
        ("maisons près de l'eau", "houses and within 50 m of water"),
        ("maisons avec toit rouge", "houses and red roof"),
        ("grandes maisons blanches", 'houses and "large white house"'),
        ("arboles y hierba", "trees and grass"),
        ("carros no estacionamento", "cars and parking"),
        ("bos of water", "forest or water"),
        ("droga bez domów", "road and no houses"),
        ("Дома у воды", "houses and within 50 m of water"),
        ("家のない道路", "no houses and road"),
        ("木と家のない道路", "no trees and no houses and road"),
        ("プールのある家", "pool and houses"),
        ("鉄道から２００ｍ以内の駐車場", "within 200 m of railway and parking"),
        ("没有房屋的道路", "no houses and road"),
        ("靠近水的房屋", "within 50 m of water and houses"),
        ("距离铁路200米以外的停车场", "not within 200 m of railway and parking"),
        ("Wasser and maisons", "water and houses"),
    ],
)
def test_a_query_means_what_it_says(read, text, understood):
    assert read(text) == understood


@pytest.mark.parametrize(
    ("word", "language", "understood"),
    [
        ("pole", "en", '"pole"'),
        ("pole", "pl", "crops"),
        ("mare", "fr", "pond"),
        ("mare", "it", '"sea"'),
        ("lake", "en", "pond"),
        ("most", "en", "bridge"),
        ("Wasser", "sv", "water"),
    ],
)
def test_the_users_language_decides_what_a_word_means(read, word, language, understood):
    assert read(word, language) == understood


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_tag_can_be_searched_in_every_language(index, read, language):
    spellings = {meaning: name for name, meaning in reversed(glossary(language).things.items())}
    for tag in index.tag_set.tags:
        assert read(spellings[tag.synonyms[0]].upper(), language) == tag.name.replace("_", " ")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("brige", "bridge"),
        ("Forrest or rivr", "forest or river"),
        ("Wassser", "Wasser"),
        ("raod with a swiming pool", "road with a swimming pool"),
        ("horse", ""),
    ],
)
def test_a_misspelling_gets_a_suggestion(index, text, meant):
    query = Query.parse(text, Vocabulary([index]))
    assert suggestion(query, unknown_words(query, [index]), [index]) == meant


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("houses within 200 of water", "no unit"),
        ("houses within 101 km of water", "up to 100 km"),
        ("(" * 11 + "houses", "brackets"),
        (" near ".join(["houses"] * 22), "21 distances"),
        ("without", "no word"),
    ],
)
def test_what_cannot_be_read_is_refused(read, text, cause):
    with pytest.raises(QueryError, match=cause):
        read(text)
