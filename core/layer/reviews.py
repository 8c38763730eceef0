"""An analyst's verdict on a caption. The model's own answers are never changed."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..errors import TileScribeError
from ..tags import TagSet
from .record import Record
from .schema import ACCEPTED, CORRECTED, REJECTED
from .tagging import tagging_of

BACKGROUND_TILES = 200  # How many unreviewed tiles teaching looks at, beside the reviewed ones.


@dataclass(frozen=True)
class Verdict:
    """New values for a tile's `caption` and `review`."""

    caption: str | None
    review: str | None


def accept(tile: Record) -> Verdict:
    """Mark the caption as right. For a rejected tile, that brings the model's text back."""
    if tile.caption and tile.review == ACCEPTED:  # It may be an earlier model's caption.
        return Verdict(tile.caption, ACCEPTED)
    text = tile.caption or tile.model_caption
    return correct(tile, text) if text else Verdict(None, None)


def correct(tile: Record, text: str) -> Verdict:
    """Put the analyst's text in the place of the model's."""
    text = " ".join(text.split())
    if not text:
        raise TileScribeError("The caption is empty. Type a sentence, or reject the tile.")
    return Verdict(text, ACCEPTED if text == tile.model_caption else CORRECTED)


def reject(_tile: Record) -> Verdict:
    """Mark the caption as wrong, so that the tile has none and no search finds it."""
    return Verdict(None, REJECTED)


def review_of(caption: str | None, model_caption: str | None, review: str | None) -> str | None:
    """Return a tile's review. An edit made in the attribute table counts as one."""
    if model_caption and not caption:
        return REJECTED
    if review or caption == model_caption:
        return review or None
    return CORRECTED if caption else REJECTED


def with_verdict(tile: Record, verdict: Verdict, tag_set: TagSet) -> Record:
    """Return the tile under a verdict. If the model has tags, they and the theme follow it."""
    tile = replace(tile, caption=verdict.caption, review=verdict.review)
    if not tag_set:
        return tile
    tagging = tagging_of(tile, tag_set)
    return replace(tile, tags=tagging.tags, theme=tagging.theme)


def carry_over(tile: Record, earlier: Verdict | None, tag_set: TagSet) -> Record:
    """Apply an earlier run's verdict to a new tile, of which the model may say something else.

    An accepted caption does not become a correction if that would wipe the model's other tags.
    """
    if earlier is None:
        return tile
    stands = earlier.review == REJECTED or (tag_set and earlier.review == ACCEPTED)
    if earlier.caption and earlier.caption.strip() and not stands:
        earlier = correct(tile, earlier.caption)
    return with_verdict(tile, earlier, tag_set)
