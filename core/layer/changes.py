"""A change layer: a tile layer of the later date whose tags also say what is new and what is lost.

Each tag, such as `houses`, gains the two tags `new_houses` and `lost_houses`. So search, sums and
exports need to know nothing of change.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..tags import CERTAIN, Tag, TagSet, split_tags
from ..toolkit import Value
from .record import Record

CHANGED, UNCHANGED = "changed", "unchanged"
NEW, LOST, KEPT = "new_", "lost_", ""  # What goes before a tag's name.
NO_CHANGE = "no change"
CHANGE_FIELDS: dict[str, type] = {
    "change": float,
    "gained": str,
    "lost": str,
    "compared": str,
    "before_caption": str,
    "after_caption": str,
}

_WORDINGS = {
    NEW: ("new {}", "gained {}", "added {}", "{} gained", "{} added", "{} built"),
    LOST: (
        *("lost {}", "removed {}", "demolished {}", "cleared {}", "felled {}"),
        *("{} lost", "{} removed", "{} gone", "{} loss", "loss of {}"),
    ),
}
_OTHER_SYNONYMS = {"new_buildings": ["built"], "lost_forest": ["deforestation"]}

_SAYS_UNCHANGED = re.compile(r"\W*(no change|(nothing|not)( has)? changed|unchanged|(the )?same)\b")
_NOW_THEN = re.compile(r"\b(?:where there (?:was|were|used to be)|instead of|in place of)\b")
_THEN_NOW = re.compile(r"\b(?:replaced (?:by|with)|became|(?:turned|changed) (?:in)?to|now)\b")
_SETTING = re.compile(r"\b(?:among|beside|near|leaving|still)\b")
_CLAUSE_END = re.compile(r",|\band (?=(?:a )?new\b|lost\b|no\b)")
_LOSS = re.compile(
    r"\b(?:lost|loss|gone|removed|demolished|cleared|felled|cut down|fewer|less|no (longer|more))\b"
)
_DENIAL = re.compile(r"\b(?:no|not|without)\b.*")


def change_tags(tags: Sequence[Tag]) -> tuple[Tag, ...]:
    """Return a model's tags, then each as new, then each as lost, `unchanged` and `changed`."""
    return (
        *tags,
        *(_reworded(tag, prefix) for prefix in (NEW, LOST) for tag in tags),
        Tag(UNCHANGED, "", [UNCHANGED, NO_CHANGE], calibrated=False),
        Tag(CHANGED, "", [CHANGED, "change", "different"], calibrated=False),
    )


def tells_of_change(tag_set: TagSet) -> bool:
    """Tell whether these are the tags of a change layer."""
    return [tag.name for tag in tag_set.tags[-2:]] == [UNCHANGED, CHANGED]


def change_fields(tags: str | None, chances: bytes) -> dict[str, Value]:
    """Return the fields that follow from a tile's tags. A rejected tile has no `change`."""
    names = split_tags(tags)
    gained, lost = (
        ",".join(name.removeprefix(prefix) for name in names if name.startswith(prefix))
        for prefix in (NEW, LOST)
    )
    change = round(chances[-1] / CERTAIN, 3) if names and chances else None
    return {"change": change, "gained": gained, "lost": lost}


def reviewed_change(tile: Record, tag_set: TagSet) -> tuple[str, str | None, bytes]:
    """Return the tags, theme and chances of a tile whose sentence was accepted or corrected."""
    if tile.caption == tile.model_caption and tile.tag_chances:
        names, theme, chances = split_tags(tile.model_tags), tile.model_theme, tile.tag_chances
        certain = {name for name in names if name.startswith((NEW, LOST, CHANGED, UNCHANGED))}
    else:
        names, chances = _read_sentence(tile.caption or "", tag_set), bytes(len(tag_set))
        themes = (tag.theme for name in names for tag in _plain(tag_set) if tag.name == name)
        theme, certain = next(themes, None), set(names)
    settled = (
        CERTAIN if tag.name in certain else 0 if tag.name in (CHANGED, UNCHANGED) else chance
        for tag, chance in zip(tag_set.tags, chances)
    )
    return ",".join(names), theme, bytes(settled)


def _plain(tag_set: TagSet) -> Sequence[Tag]:
    return tag_set.tags[: len(tag_set) // 3]


def _reworded(tag: Tag, prefix: str) -> Tag:
    wordings, name = _WORDINGS[prefix], prefix + tag.name
    synonyms = [wording.format(phrase) for wording in wordings for phrase in tag.synonyms]
    return Tag(
        name,
        tag.theme,
        synonyms + _OTHER_SYNONYMS.get(name, []),
        [wordings[0].format(phrase) for phrase in tag.narrower],
        tag.kind_of and prefix + tag.kind_of,
        calibrated=False,
    )


def _read_sentence(sentence: str, tag_set: TagSet) -> list[str]:
    """Return the names of the tags that an analyst's sentence about a change makes certain."""
    plain = TagSet(_plain(tag_set))
    is_same = _SAYS_UNCHANGED.match(sentence := sentence.casefold())
    said: dict[str, list[str]] = {NEW: [], LOST: [], KEPT: []}
    for prefix, text in [(KEPT, sentence[is_same.end() :])] if is_same else _clauses(sentence):
        numbers = plain.with_broader(plain.named(_DENIAL.sub("", _LOSS.sub("", text))))
        said[prefix] += [plain.tags[number].name for number in numbers]
    names = [prefix + name for prefix in (NEW, LOST) for name in said[prefix]]
    names += [UNCHANGED if is_same else CHANGED, *said[NEW], *said[KEPT]]
    return list(dict.fromkeys(names))


def _clauses(sentence: str) -> Iterator[tuple[str, str]]:
    """Yield the parts of a sentence, each after what it says of its things: new, lost or kept."""
    for statement in re.split(r"[;.]|\bbut\b", sentence):
        change, *setting = _SETTING.split(statement)
        yield KEPT, " ".join(setting)
        if len(sides := _NOW_THEN.split(change, 1)) == 2:
            yield from zip((NEW, LOST), sides)
        elif len(sides := _THEN_NOW.split(change, 1)) == 2:
            yield from zip((LOST, NEW), sides)
        else:
            for clause in _CLAUSE_END.split(change):
                yield LOST if _LOSS.search(clause) else NEW, clause
