"""The tags in `tags.toml`, and what tagged images teach of them."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from ...core.errors import TrainingError
from ...core.tags import Tag, TagSet
from ...models.network.heads import QUESTIONS
from ..recipe import read_toml
from .examples import Example

TEACHER_SHARE = 0.15  # Of a labelled image's targets, since labels are sometimes wrong.


def read_tags() -> TagSet:
    """Return the tags that new models learn."""
    table = read_toml(Path(__file__).with_suffix(".toml"))
    return TagSet([Tag(name, **row) for name, row in table.items()])


def tagged_by_captions(examples: Sequence[Example], tags: TagSet) -> list[Example]:
    """Return a tagged copy of each example whose captions name a tag. The first is the main one."""
    named = (tags.with_broader(tags.named(" and ".join(example.captions))) for example in examples)
    return [
        replace(example, tags=tuple(tags.tags[number].name for number in numbers))
        for example, numbers in zip(examples, named)
        if numbers
    ]


@dataclass(frozen=True)
class TagTargets:
    """What the tag heads should answer, for each image."""

    values: Tensor  # (images, QUESTIONS, tags) chances
    known: Tensor  # Of the same shape: 1 where a value counts, and else 0.
    is_labelled: Tensor  # (images,)

    @classmethod
    def of(cls, examples: Sequence[Example], tags: TagSet, device: str = "cpu") -> TagTargets:
        """Read the labels. Nothing is known of an image without any."""
        values, known = torch.zeros(2, len(examples), QUESTIONS, len(tags))
        for example, (present, main, named), counts in zip(examples, values, known):
            if not example.tags:
                continue
            if unknown := {*example.tags, *example.maybe} - tags.numbers.keys():
                raise TrainingError(
                    f"{example.path.name} has the tag {min(unknown)}. "
                    f"Choose from {', '.join(tags.numbers)}."
                )
            shown = [tags.numbers[name] for name in example.tags]
            present[shown] = main[shown[0]] = 1
            named[tags.named(max(example.captions, key=len))] = 1
            counts.fill_(1)[0, [tags.numbers[name] for name in example.maybe]] = 0
        is_labelled = torch.tensor([bool(example.tags) for example in examples])
        return cls(values.to(device), known.to(device), is_labelled.to(device))

    @cached_property
    def frequencies(self) -> Tensor:
        """The share of the labelled images that show each tag."""
        return self.values[self.is_labelled, 0].mean(0)

    @property
    def digest(self) -> int:
        """A checksum, which goes into the names of checkpoints."""
        return zlib.crc32((self.values - self.known).cpu().numpy().tobytes())

    def take(self, images: Tensor) -> TagTargets:
        """Return the targets of some images."""
        return TagTargets(self.values[images], self.known[images], self.is_labelled[images])

    def completed_by(self, images: Tensor, guesses: Tensor) -> TagTargets:
        """Return these targets with a teacher's `guesses` for what is left open in `images`."""
        values = guesses.lerp(self.values[images], (1 - TEACHER_SHARE) * self.known[images])
        return replace(
            self,
            values=self.values.index_copy(0, images, values),
            known=self.known.index_fill(0, images, 1),
        )

    def sampling_weights(self, labelled_share: float) -> Tensor:
        """Return how often to draw each image. Those with a rare tag are drawn more often."""
        rarity = (self.values[:, 0] / (self.frequencies + 0.005).sqrt()).amax(1).clamp(1.5, 6)
        rarity = rarity * self.known.flatten(1).amax(1)
        labelled, others = rarity * self.is_labelled, rarity * ~self.is_labelled
        return (others / others.sum().clamp(min=1)).lerp(labelled / labelled.sum(), labelled_share)
