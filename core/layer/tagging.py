"""A tile's tags and theme, as the model's answers and the analyst's verdict make them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..tags import CERTAIN, TagSet, split_tags
from ..text import DENIAL
from ..toolkit import Value
from .changes import change_fields, reviewed_change, tells_of_change
from .record import Record
from .schema import ACCEPTED, REJECTED, UNFAMILIAR

# Where the model has no tags, the first of these words in a correction gives its theme.
_THEME_WORDS = {
    "bare": "bare bareland beach desert dune mountain quarry quarries rock sand soil",
    "commercial": "church commercial downtown mall office school shop skyscraper",
    "farmland": "crop cropland farm farmland field greenhouse orchard vineyard",
    "forest": "forest tree wood woodland",
    "grassland": "grass grassland lawn meadow pasture",
    "industrial": "factory factories industrial refinery solar tank warehouse",
    "recreation": "baseball football golf park pitch playground resort soccer stadium tennis",
    "residential": "apartment home house housing residential suburb town village",
    "transport": "airport bridge highway motorway parking railway road runway station street",
    "water": "canal creek harbor harbour lake marina pond port reservoir river sea stream water",
}
THEME_OF_WORD = {word: theme for theme, words in _THEME_WORDS.items() for word in words.split()}
THEME_WORD = rf"\b({'|'.join(THEME_OF_WORD)})(?:e?s)?\b"


@dataclass(frozen=True)
class Tagging:
    """What a tile is taken to show."""

    tags: str | None
    theme: str | None
    chances: bytes  # See `pack_chances`.
    change: Mapping[str, Value] = field(default_factory=dict)  # A change layer's own fields.


def tagging_of(tile: Record, tag_set: TagSet) -> Tagging:
    """Return what follows from the tile's `caption` and `review`, and from the model's answers."""
    tagging = _under_verdict(tile, tag_set)
    if not tells_of_change(tag_set):
        return tagging
    return replace(tagging, change=change_fields(tagging.tags, tagging.chances))


def _under_verdict(tile: Record, tag_set: TagSet) -> Tagging:
    no_chances = bytes(len(tag_set))
    if tile.review == REJECTED:
        return Tagging(None, None, no_chances)
    by_model = Tagging(tile.model_tags, tile.model_theme, tile.tag_chances or no_chances)
    if tile.caption == tile.model_caption and tile.review != ACCEPTED:
        return by_model
    if tells_of_change(tag_set):
        return Tagging(*reviewed_change(tile, tag_set))
    if tile.review == ACCEPTED and tile.caption and tile.model_theme != UNFAMILIAR:
        return _with_named(tile.caption, by_model, tag_set)
    return _with_named(tile.caption or "", Tagging(None, None, no_chances), tag_set)


def untagged_theme(tile: Record, model_theme: str | None) -> str | None:
    """Return the theme of a tile whose model has no tags. Its layer stores only the model's."""
    if tile.review == REJECTED or not tile.caption:
        return None
    if tile.caption == tile.model_caption:
        return model_theme
    word = re.search(THEME_WORD, re.sub(DENIAL, "", tile.caption.lower()))
    return THEME_OF_WORD[word[1]] if word else None


def _with_named(caption: str, others: Tagging, tag_set: TagSet) -> Tagging:
    """Make the tags that `caption` names certain, and put them before the `others`."""
    named = tag_set.with_broader(tag_set.named(re.sub(DENIAL, "", caption)))
    if not named:
        return others
    names = [tag_set.tags[number].name for number in named] + split_tags(others.tags)
    chances = (CERTAIN if number in named else old for number, old in enumerate(others.chances))
    return Tagging(",".join(dict.fromkeys(names)), tag_set.tags[named[0]].theme, bytes(chances))
