"""Sorts what a tile layer holds into what a run can make again, and what only the user could."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..files import stamp_of
from ..geometry import Bounds
from ..toolkit import Value
from .carried import Annotations, annotation_key, label_of, twin_marks, without
from .origins import copied_fields, in_place
from .record import Record
from .reviews import Verdict, review_of
from .settings import RunSettings, read_settings
from .store import Store

_FIELDS = ("tile_id", "source", "status", "caption", "model_caption", "review")


class Inventory:
    """A tile layer, read without the model's answers. A position is a feature's place in it."""

    def __init__(self, store: Store, settings: RunSettings | None = None) -> None:
        """Read the layer. Raises `StoreError`, since what cannot be read must not be replaced."""
        self.settings = settings or read_settings(store)
        self.stamp = stamp_of(store.path)
        own = self.settings.fields
        self.user_fields = {name: kind for name, kind in store.fields().items() if name not in own}
        self._fields = (*_FIELDS, "checksums") if self.settings.features else _FIELDS
        self.table = store.read([*self._fields, *self.user_fields])
        self.made = sorted(self._find_made())
        self.drawn = sorted(set(range(len(self.table))).difference(self.made))  # The user's own.

    @property
    def holds_users_work(self) -> bool:
        """Whether the layer has any verdict, field or feature of the user's."""
        waiting = self.settings.earlier_reviews
        return bool(waiting or self.user_fields or self.drawn or any(map(self.verdict, self.made)))

    def record(self, position: int) -> Record:
        """Return one feature."""
        return self.table.record(position, self._fields)

    def verdict(self, position: int) -> Verdict | None:
        """Return a feature's verdict, if it has one."""
        columns = self.table.columns
        caption, model_caption = columns["caption"][position], columns["model_caption"][position]
        review = review_of(caption, model_caption, columns["review"][position])
        return Verdict(caption, review) if review else None

    def settled(self) -> RunSettings:
        """Return the settings, less the waiting annotations that have found their tiles."""
        waiting, applied = Annotations(self.settings, self.user_fields), set()
        for position in self.made if waiting else ():
            for key in waiting.waiting_for(tile := self.record(position)):
                # Release 0.1.0 applied a verdict only to a tile of the same id.
                label, images = label_of(key), self.settings.earlier_images
                if label in images or label == tile.tile_id or self.verdict(position):
                    applied.add(key)
        return without(self.settings, applied)

    def set_aside(self, positions: Iterable[int]) -> RunSettings:
        """Return the settings with these tiles' annotations waiting, so that the tiles can go."""
        settled = self.settled()
        reviews, values = dict(settled.earlier_reviews), dict(settled.earlier_values)
        images, labels = dict(settled.earlier_images), {}
        marks = twin_marks(self.table, self.made) if settled.features else {}
        for position in filter(self._is_annotated, positions):
            if (name := self.table.columns["source"][position]) not in labels:
                image = settled.source(name, self._bounds(position)).imagery
                labels[name] = f"{image.name} {zlib.crc32(ascii(image).encode()):08x}"
                images[labels[name]] = image
            key = annotation_key(labels[name], self.record(position), marks.get(position, ""))
            if verdict := self.verdict(position):
                reviews[key] = verdict
            if row := self._values(position):
                values[key] = row
        return replace(
            settled, earlier_reviews=reviews, earlier_values=values, earlier_images=images
        )

    def _find_made(self) -> Iterator[int]:
        """Yield the tiles that a run made, and that the user has not moved, reshaped or copied."""
        firsts: dict[str, int] = {}
        for position in in_place(self.table, self.settings):
            first = firsts.setdefault(self.table.columns["tile_id"][position], position)
            if first == position or self._is_plain_copy(position, first):
                yield position

    def _is_plain_copy(self, position: int, first: int) -> bool:
        return self._bounds(position) == self._bounds(first) and not self._is_annotated(position)

    def _is_annotated(self, position: int) -> bool:
        return bool(self.verdict(position) or self._values(position))

    def _values(self, position: int) -> dict[str, Value]:
        """Return the values that the user has set, with bytes in hex so that JSON takes them."""
        is_edited = (
            copied_fields(self.record(position), self.settings) if self.settings.features else {}
        )
        return {
            name: value.hex() if isinstance(value, bytes) else value
            for name in self.user_fields
            if is_edited.get(name, (value := self.table.columns[name][position]) is not None)
        }

    def _bounds(self, position: int) -> Bounds:
        return Bounds(*self.table.bounds[position].tolist())
