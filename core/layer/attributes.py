"""The fields that go with tiles when they leave their layer, in a file or as map features."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import chain, count

from ..toolkit import Feature, Value
from .record import Record
from .schema import FIELDS
from .tile_layer import TileLayer


class Attributes:
    """TileScribe's fields, the score if there is one, and then the user's own."""

    def __init__(
        self, layer: TileLayer, *, scored: bool, binary: bool = False, reserved: Iterable[str] = ()
    ) -> None:
        """Choose the fields. Only with `binary` do they include the embedding and other bytes.

        A user's field is renamed if its name is ours, or one of those `reserved` by the format.
        """

        def kept(fields: Mapping[str, type]) -> dict[str, type]:
            return {name: kind for name, kind in fields.items() if binary or kind is not bytes}

        self._scored, self._own_names = scored, list(kept(FIELDS))
        self.fields = kept(FIELDS) | ({"score": float} if scored else {})
        self._user_names: dict[str, str] = {}
        reserved = list(reserved)
        for name, kind in kept(layer.user_fields).items():
            self._user_names[name] = unique_name(name, [*self.fields, *reserved])
            self.fields[self._user_names[name]] = kind

    @property
    def renamed(self) -> dict[str, str]:
        """The new name of each of the user's fields that could not keep its own."""
        return {old: new for old, new in self._user_names.items() if old != new}

    def feature(self, tile: Record, score: float | None) -> Feature:
        """Return a tile's footprint, and a value for each of `fields`."""
        values: dict[str, Value] = {name: getattr(tile, name) for name in self._own_names}
        if self._scored:
            values["score"] = score
        values.update((new, tile.user_fields[old]) for old, new in self._user_names.items())
        return Feature(tile.footprint, values)


def unique_name(name: str, taken: Iterable[str], max_bytes: int = 255) -> str:
    """Return `name`, shortened to fit and numbered if it is `taken` in any letter case."""
    taken = {other.casefold() for other in taken}
    candidates = (
        cut_to_bytes(name, max_bytes - len(suffix)) + suffix
        for suffix in chain([""], (f"_{number}" for number in count(2)))
    )
    return next(candidate for candidate in candidates if candidate.casefold() not in taken)


def cut_to_bytes(text: str, max_bytes: int) -> str:
    """Shorten `text` to fit in so many bytes of UTF-8, without splitting a character."""
    return text.encode()[:max_bytes].decode(errors="ignore")
