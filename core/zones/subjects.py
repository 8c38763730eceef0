"""What can be summed and checked: a layer's themes, tags and collections."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..errors import MAX_QUOTED, QueryError
from ..layer.style import THEME_COLOURS
from ..layer.tile_layer import TileLayer
from ..search.blocks import factorize
from ..text import stems

THEME, TAG, COLLECTION = "theme", "tag", "collection"


class Subject(NamedTuple):
    """A thing that a tile shows or does not. As text, it is what names it to any front end."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def label(self) -> str:
        """Its name as people read it."""
        return self.name.replace("_", " ") if self.kind == TAG else self.name

    @property
    def question(self) -> str:
        """What a quick check asks of each tile."""
        if self.kind == THEME:
            return f"Is “{self.label}” the main thing in this tile?"
        return f"Does this tile show “{self.label}”?"


NO_THEME, NO_CAPTION = Subject(THEME, "no theme"), Subject(THEME, "no caption")


class Subjects:
    """A layer's subjects, and the chance of each in each tile, as the verdicts leave it."""

    def __init__(self, layer: TileLayer, collections: Mapping[str, np.ndarray]) -> None:
        """Take each collection's chances, by its name."""
        self._layer, self._collections = layer, collections
        codes, themes = factorize(layer.columns["theme"])
        themes = [theme or NO_THEME.name for theme in themes]
        codes[~layer.index.has_caption] = len(themes)
        themes.append(NO_CAPTION.name)
        shown = (themes[code] for code in np.unique(codes))
        others = NO_THEME.name, NO_CAPTION.name
        names = [*sorted({*THEME_COLOURS, *shown}.difference(others)), *others]
        self.themes = [Subject(THEME, name) for name in names]
        self.tags = [Subject(TAG, tag.name) for tag in layer.tag_set.tags]
        self.collections = [Subject(COLLECTION, name) for name in collections]
        numbers = [names.index(theme if theme in names else NO_THEME.name) for theme in themes]
        self._theme_numbers = np.array(numbers, dtype=np.int32)[codes]

    def chances(self, subject: Subject) -> np.ndarray:
        """Return the chance that each tile shows `subject`. A theme's is 0 or 1."""
        if subject.kind == TAG:
            return self._layer.chances.of_all([self._layer.tag_set.numbers[subject.name]])
        if subject.kind == COLLECTION:
            return self._collections[subject.name]
        return np.asarray(self._theme_numbers == self.themes.index(subject), dtype=np.float32)

    def find(self, text: str) -> Subject:
        """Return the collection, or else the tag or theme, that `text` names. Raises `QueryError`.

        A prefix such as `theme:` settles which is meant.
        """
        known = [*self.collections, *self.tags, *self.themes[:-2]]
        if exact := [subject for subject in known if text in (str(subject), subject.name)]:
            return exact[0]
        kind, _, name = text.partition(":")
        if (kind := kind.strip().lower()) in (THEME, TAG, COLLECTION):
            known = [subject for subject in known if subject.kind == kind]
        else:
            name = text
        numbers, wanted = self._layer.tag_set.meant(name), stems(name)
        meant = [self.tags[numbers[0]]] if len(numbers) == 1 else []
        named = [subject for subject in known if wanted and stems(subject.name) == wanted]
        if found := named or [subject for subject in meant if subject in known]:
            return found[0]
        raise QueryError(
            f'{self._layer.path.name} has no tag, theme or collection "{text[:MAX_QUOTED]}". '
            "Name one that it has, or make a collection of that name first."
        )
