"""What the analyst added to a layer, kept for the run that replaces it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..errors import StoreError
from ..tags import TagSet
from ..toolkit import Value
from .attributes import unique_name
from .record import Record
from .reviews import Verdict, carry_over, ground_key, read_verdicts
from .schema import FIELDS
from .settings import RunSettings, read_settings
from .store import Store


@dataclass(frozen=True)
class Annotations:
    """Verdicts and the values of the user's own fields, by each tile's `ground_key`.

    They wait in the new layer's settings until their tiles are made, so a stopped run loses none.
    """

    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    fields: Mapping[str, type] = field(default_factory=dict)
    values: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)  # Bytes are in hex.

    @classmethod
    def waiting_in(cls, store: Store) -> Annotations:
        """Return those that an unfinished run has still to apply."""
        settings = read_settings(store)
        return cls(settings.earlier_reviews, _user_fields(store, settings), settings.earlier_values)

    @classmethod
    def all_in(cls, store: Store) -> Annotations:
        """Return those on the layer's tiles, and those still waiting. Another file has none."""
        try:
            waiting = cls.waiting_in(store)
        except StoreError:
            return cls()
        values = dict(waiting.values)
        if waiting.fields:
            table = store.read(["tile_id", *waiting.fields])
            for position in range(len(table)):
                tile = table.record(position, ["tile_id"])
                values[ground_key(tile)] = _to_json(tile.user_fields)
        values = {key: row for key, row in values.items() if row}
        return cls({**waiting.verdicts, **read_verdicts(store)}, waiting.fields, values)

    @property
    def new_names(self) -> dict[str, str]:
        """Each field's name in a new layer: another, if a later format has taken its own."""
        names: dict[str, str] = {}
        for name in self.fields:
            others = (other for other in self.fields if other != name)
            names[name] = unique_name(name, [*FIELDS, *others, *names.values()])
        return names

    def migrated(self) -> Annotations:
        """Return the same, with the fields under their `new_names`."""
        names = self.new_names
        values = {
            key: {names[name]: value for name, value in row.items() if name in names}
            for key, row in self.values.items()
        }
        fields = {names[name]: kind for name, kind in self.fields.items()}
        return Annotations(self.verdicts, fields, values)

    def applied_to(self, tile: Record, tag_set: TagSet) -> Record:
        """Return a new tile with the verdict and the values that its ground had."""
        if not (self.verdicts or self.values):
            return tile
        key = ground_key(tile)
        values = {
            name: bytes.fromhex(str(value)) if self.fields[name] is bytes else value
            for name, value in self.values.get(key, {}).items()
            if name in self.fields
        }
        return replace(carry_over(tile, self.verdicts.get(key), tag_set), user_fields=values)


def drawn_tiles(store: Store, new_names: Mapping[str, str], tag_set: TagSet) -> list[Record]:
    """Return the tiles that the user drew, which no run makes again, ready for a new layer."""
    own = ["tile_id", "source", "caption", "review", "theme"]
    table, tiles = store.read([*own, *new_names]), []
    for position, tile_id in enumerate(table.columns["tile_id"]):
        if not tile_id:
            tile = table.record(position, own)
            tile = carry_over(tile, Verdict(tile.caption, tile.review), tag_set)
            values = {new_names[name]: value for name, value in tile.user_fields.items()}
            tiles.append(replace(tile, user_fields=values))
    return tiles


def _user_fields(store: Store, settings: RunSettings) -> dict[str, type]:
    return {name: kind for name, kind in store.fields().items() if name not in settings.fields}


def _to_json(values: Mapping[str, Value]) -> dict[str, Value]:
    return {
        name: value.hex() if isinstance(value, bytes) else value
        for name, value in values.items()
        if value is not None
    }
