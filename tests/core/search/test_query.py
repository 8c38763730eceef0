import random

import pytest
from made import FakeTagger
from tilescribe.core.errors import QueryError
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection
from tilescribe.core.search.query import MAX_CHARACTERS, MAX_WORDS, Query
from tilescribe.core.search.translation import Vocabulary

PIECES = [
    *["river", "Trees", "block of flats", "rivr", "the", "near", "no", "not", "OR", "or", "42"],
    *["with", "without", "and", "within", "200 m", "far from"],
    *["ohne", "Bäume", "のない", "的", "附近"],
    *" " * 12,
    *'""--|“”«−\'()*?%_\\{}<>.,',
    *"\0\n\t\x1b\u0301\u200b\u202e\udcfcßİǆﷺ½河🌲",
]


def test_any_text_finds_tiles_or_gives_one_line(backend, caption, raster, store):
    caption(raster, captioner=FakeTagger())
    layers, rng, refusals = [backend.open_layer(store.path)], random.Random(0), []
    for _ in range(150):
        text = "".join(rng.choices(PIECES, k=rng.randrange(12)))
        try:
            hits = select(backend, layers, Selection(query=text, top=4))
        except QueryError as error:
            refusals.append(str(error))
        else:
            assert all(0 <= hit.score <= 1 for hit in hits), ascii(text)
    assert 0 < len(refusals) < 75
    assert all(line.isprintable() for line in refusals)


@pytest.mark.parametrize(
    ("longest", "more", "limit"),
    [
        (" OR ".join(["river"] * MAX_WORDS), " -pond", "1,001 words, and the limit is 1,000"),
        ("x" * MAX_CHARACTERS, "x", "20,001 characters, and the limit is 20,000"),
    ],
    ids=["words", "characters"],
)
def test_a_query_past_a_limit_is_refused(longest, more, limit):
    assert Query.parse(longest, Vocabulary()).tokens
    with pytest.raises(QueryError, match=limit):
        Query.parse(longest + more, Vocabulary())
