"""Names the user's fields in a run's layer: those that it has, and those of their features."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..layer.attributes import unique_name
from ..layer.inventory import Inventory
from ..toolkit import Value

_GEOPACKAGES_OWN = ("fid", "geom", "rowid")


@dataclass(frozen=True)
class Columns:
    """The user's fields from now on, and what that changes in a layer that is there."""

    kinds: dict[str, type]  # All of them, by their names in the layer.
    copied: dict[str, str]  # For each field of the features, its name in the layer.
    renamed: dict[str, str]  # Those of the layer whose names TileScribe now uses.
    dropped: list[str]  # Those that only served the earlier run's features.

    @classmethod
    def arrange(
        cls,
        own: Collection[str],
        given: Mapping[str, type],
        old: Inventory | None,
        waiting: Mapping[str, Mapping[str, Value]],
    ) -> Columns:
        """Fit the `given` fields of the features beside our `own`, and those of the `old` layer.

        `waiting` has the values that the user set in that layer, whose fields must stay.
        """
        kinds = dict(old.user_fields) if old else {}
        before = old.settings.features.fields if old and old.settings.features else {}
        copied = {
            field: before[field]
            for field, kind in given.items()
            if field in before and kinds.get(before[field]) is kind
        }
        dropped = []
        if old and not old.drawn:
            needed = {*own, *copied.values(), *(name for row in waiting.values() for name in row)}
            earlier = [*old.settings.fields, *filter(kinds.__contains__, before.values())]
            dropped = [name for name in earlier if name not in needed]
        kinds = {name: kind for name, kind in kinds.items() if name not in dropped}
        renamed = _renamed(kinds, own)
        kinds = {renamed.get(name, name): kind for name, kind in kinds.items()}
        for field, kind in given.items():
            if field not in copied:
                # A field that the user added to the layer is shared, if it is the same in all else.
                is_shared = kinds.get(field) is kind and field not in copied.values()
                taken = [*own, *_GEOPACKAGES_OWN, *kinds]
                if unique_name(field, taken) != field:  # Its new name must not be a later field's.
                    taken += given
                copied[field] = field if is_shared else unique_name(field, taken)
                kinds[copied[field]] = kind
        return cls(kinds, {field: copied[field] for field in given}, renamed, dropped)

    @property
    def notices(self) -> list[str]:
        """What to tell the user of the names that have changed."""
        causes = (self.renamed, "TileScribe uses that name"), (self.copied, "that name is taken")
        return [
            f"Your field {name} is now {new}, since {cause}."
            for names, cause in causes
            for name, new in names.items()
            if name != new
        ]


def _renamed(fields: Collection[str], own: Collection[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for name in fields:
        others = (other for other in fields if other != name)
        if (new := unique_name(name, [*own, *others, *names.values()])) != name:
            names[name] = new
    return names
