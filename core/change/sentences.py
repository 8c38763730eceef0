"""Puts a tile's change into words."""

from __future__ import annotations

from collections.abc import Sequence

from ..layer.changes import NO_CHANGE
from ..tags import Tag

MAX_THINGS = 2  # On each side of a sentence.
_NOUNS = {  # For the tags whose names do not read well alone.
    "airport": "an airport",
    "bare": "bare ground",
    "baseball": "a baseball field",
    "blue_roof": "blue roofs",
    "commercial": "commercial buildings",
    "construction": "a construction site",
    "court": "sports courts",
    "crops": "farmland",
    "flood": "floodwater",
    "golf": "a golf course",
    "greenhouse": "greenhouses",
    "industrial": "industrial buildings",
    "informal": "informal housing",
    "orchard": "an orchard",
    "parking": "a parking lot",
    "pitch": "a sports field",
    "pool": "a swimming pool",
    "red_roof": "red roofs",
    "solar": "solar panels",
    "tanks": "storage tanks",
    "turbine": "a wind turbine",
    **{name: f"a {name}" for name in ("beach", "cemetery", "park", "pond", "quarry", "river")},
    **{name: f"a {name}" for name in ("highway", "junction", "road", "roundabout", "track")},
    **{name: f"a {name}" for name in ("bridge", "pier", "railway")},
}


def tell_change(gained: Sequence[Tag], lost: Sequence[Tag], kept: Sequence[Tag]) -> str:
    """Return a sentence such as "houses where there was farmland". Each list has its best first."""
    now, then, setting = map(_nouns, (gained, lost, kept))
    if now and then:
        verb = "were" if then[0].endswith("s") and not then[0].endswith("ss") else "was"
        return f"{_joined(now)} where there {verb} {_joined(then)}"
    if now:
        return _joined([*map(_as_new, now)]) + _joined(setting, ", among ")
    if then:
        return f"{_joined(then)} gone{_joined(setting, ', leaving ')}"
    return f"a change{_joined(setting, ' among ')}"


def tell_no_change(caption: str | None) -> str:
    """Return the sentence for a tile that is as it was, with its later `caption`."""
    return f"{NO_CHANGE}: {caption}" if caption else NO_CHANGE


def _nouns(tags: Sequence[Tag]) -> list[str]:
    """Name the first few things. Houses need no "buildings" or "red roofs" beside them."""
    things = [tag for tag in tags if not tag.coloured] or tags
    implied = {tag.kind_of for tag in things}
    names = [tag.name for tag in things if tag.name not in implied][:MAX_THINGS]
    return [_NOUNS.get(name, name.replace("_", " ")) for name in names]


def _as_new(noun: str) -> str:
    article, _, rest = noun.partition(" ")
    return f"a new {rest}" if article in ("a", "an") else f"new {noun}"


def _joined(nouns: Sequence[str], lead: str = "") -> str:
    return lead + " and ".join(nouns) if nouns else ""
