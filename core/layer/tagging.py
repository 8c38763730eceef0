"""A tile's tags and theme, as the model's answers and the analyst's verdict make them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..tags import CERTAIN, TagSet, split_tags
from .record import Record
from .schema import ACCEPTED, UNFAMILIAR

# What a caption says is absent, as in "grass, with no trees" or "not a river but a road".
_DENIAL = re.compile(
    r"\b(no|not|without)\b.*?(?=[,;.]|\b(but|just|only|beside|near)\b|$)", re.IGNORECASE
)


@dataclass(frozen=True)
class Tagging:
    """What a tile is taken to show."""

    tags: str | None
    theme: str | None
    chances: bytes  # See `pack_chances`.


def tagging_of(tile: Record, tag_set: TagSet) -> Tagging:
    """Return what follows from the tile's `caption` and `review`, and from the model's answers."""
    no_chances = bytes(len(tag_set))
    by_model = Tagging(tile.model_tags, tile.model_theme, tile.tag_chances or no_chances)
    if tile.caption == tile.model_caption and tile.review != ACCEPTED:
        return by_model
    if tile.review == ACCEPTED and tile.caption and tile.model_theme != UNFAMILIAR:
        return _with_named(tile.caption, by_model, tag_set)
    return _with_named(tile.caption or "", Tagging(None, None, no_chances), tag_set)


def _with_named(caption: str, others: Tagging, tag_set: TagSet) -> Tagging:
    """Make the tags that `caption` names certain, and put them before the `others`."""
    named = tag_set.with_broader(tag_set.named(_DENIAL.sub("", caption)))
    if not named:
        return others
    names = [tag_set.tags[number].name for number in named] + split_tags(others.tags)
    chances = (CERTAIN if number in named else old for number, old in enumerate(others.chances))
    return Tagging(",".join(dict.fromkeys(names)), tag_set.tags[named[0]].theme, bytes(chances))
