"""An analyst's verdict on a caption. The model's own text is never changed."""

from __future__ import annotations

from typing import Any

from ..errors import TileScribeError
from ..geometry import Bounds
from .store import Store

ACCEPTED, CORRECTED, REJECTED = "accepted", "corrected", "rejected"
BACKGROUND_TILES = 200  # How many unreviewed tiles teaching looks at, beside the reviewed ones.

Verdict = dict[str, Any]  # New values of the fields `caption` and `review`.


def accept(caption: str | None, model_caption: str | None) -> Verdict:
    """The text is right as it stands. For a rejected tile, that brings the model's text back."""
    text = caption or model_caption
    return correct(text, model_caption) if text else {"caption": None, "review": None}


def correct(text: str, model_caption: str | None) -> Verdict:
    """The analyst's text takes the model's place."""
    text = " ".join(text.split())
    if not text:
        raise TileScribeError("The caption is empty. Type a sentence, or reject the tile.")
    return {"caption": text, "review": ACCEPTED if text == model_caption else CORRECTED}


def reject() -> Verdict:
    """The text is wrong, so the tile has no caption and no search finds it."""
    return {"caption": None, "review": REJECTED}


def ground_key(tile_id: str, bounds: Bounds) -> str:
    """Names a tile across runs. The id alone would not tell a 224 px grid from a 256 px one."""
    return " ".join([tile_id, *(f"{edge:.9g}" for edge in bounds)])


def verdict_of(caption: str | None, model_caption: str | None, review: str | None) -> str | None:
    """A tile's review. An edit made in the attribute table counts as one."""
    if review or caption == model_caption:
        return review or None
    return CORRECTED if caption else REJECTED


def read_verdicts(store: Store) -> dict[str, Verdict]:
    """Every review by its `ground_key`, with edits made in the attribute table."""
    names = ["tile_id", "bounds", "caption", "model_caption", "review"]
    columns = store.read(names)
    return {
        ground_key(tile_id or "", bounds): {"caption": caption, "review": verdict}
        for tile_id, bounds, caption, model_caption, review in zip(*map(columns.get, names))
        if (verdict := verdict_of(caption, model_caption, review))
    }


def carry_over(verdict: Verdict, model_caption: str | None) -> Verdict:
    """The verdict in a new run, where the model may say something else."""
    return correct(verdict["caption"], model_caption) if verdict["caption"] else verdict
