"""Captioned images, turned into the tensors that the stages draw their batches from."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import torch
from torch import Tensor
from torch.nn import functional as F

from ...core.errors import TrainingError
from ...core.tags import TagSet
from ...core.text import COLOURS, STOP_WORDS
from ...models.folder import BOS, EOS, EOS_ID, GREY_STYLE, PLAIN_STYLE
from ...models.inference.readers import named_scenes
from ..optim.losses import masked_mean
from ..optim.padding import PAD, pad_rows
from ..recipe import Recipe
from .cider import Cider, Sentence
from .examples import IMAGE_PX, MIXED_STYLE, Example, load_pixels
from .scenes import read_scenes
from .sentences import sentence_table, word_pairs
from .spelling import SpellingCorrector
from .tags import read_tags
from .word_vectors import WordVectors

FILLER = "tile"  # A tagged caption that speaks of the tile itself says nothing of the ground.


class Corpus:
    """Images, corrected captions and the vocabulary, on the training device."""

    def __init__(
        self,
        examples: Sequence[Example],
        glove: WordVectors,
        recipe: Recipe,
        device: str,
        like: Corpus | None = None,
    ) -> None:
        """Index the examples. A held-out split takes its vocabulary and styles from `like`."""
        self.examples, self.glove, self.device = examples, glove, device
        corrector = SpellingCorrector(
            (text for example in examples for text in example.captions), glove
        )
        captions = [
            (image, words)
            for image, example in enumerate(examples)
            for words in map(corrector.correct, example.captions)
            if any(word in glove.index for word in words)
        ]
        counts = Counter(word for _, words in captions for word in words if word in glove.index)
        frequent = sorted(w for w, count in counts.items() if count >= recipe.min_word_count)
        self.vocabulary: list[str] = like.vocabulary if like else [BOS, EOS, *frequent]
        has_tags = recipe.architecture.tags
        self.tags = read_tags() if has_tags else TagSet([])
        self.scenes, kinds = ([], {}) if has_tags else read_scenes(recipe.leave_out)
        own = [PLAIN_STYLE, GREY_STYLE] if has_tags else [MIXED_STYLE]
        styles = [
            own[0] if (has_tags and example.tags) or not example.captions else example.dataset
            for example in examples
        ]
        self.styles: list[str] = like.styles if like else [*own, *sorted({*styles} - {*own})]

        # For each image: its kind of scene (PAD where unknown), and its style.
        self.scene = self._tensor([kinds.get(example.label, PAD) for example in examples])
        self.style = self._tensor([*map(self.styles.index, styles)])

        # The captions that the decoder can write in full: short enough, with no unknown word.
        ids = {word: i for i, word in enumerate(self.vocabulary)}
        self._writable = [
            (image, words)
            for image, words in captions
            if len(words) <= recipe.decoding.max_words and all(word in ids for word in words)
            if not (styles[image] == PLAIN_STYLE and FILLER in words)
        ]
        if not self._writable:
            raise TrainingError(
                f"No {examples[0].split} caption uses only words seen {recipe.min_word_count} "
                "times in training. Add captions, or lower the recipe's min_word_count."
            )
        self.sentence_image = self._tensor([image for image, _ in self._writable])
        self.sentences = sentence_table([words for _, words in self._writable], ids).to(device)

        # Every caption as rows of GloVe, for the encoder and the search head.
        self.bag_image = self._tensor([image for image, _ in captions])
        self.bags = pad_rows(
            [[glove.index[word] for word in words if word in glove.index] for _, words in captions]
        ).to(device)

    @cached_property
    def digest(self) -> str:
        """A checksum of the images, which goes into the names of checkpoints."""
        return f"{zlib.crc32(repr([example.key for example in self.examples]).encode()):08x}"

    @cached_property
    def pixels(self) -> Tensor:
        """All images as (count, 3, IMAGE_PX, IMAGE_PX) bytes."""
        images = torch.from_numpy(load_pixels(self.examples, IMAGE_PX))
        return images.to(self.device).permute(0, 3, 1, 2)

    @cached_property
    def glove_vectors(self) -> Tensor:
        """The (GloVe words, word_dim) unit vectors."""
        return torch.from_numpy(self.glove.vectors).to(self.device)

    @cached_property
    def is_stop_word(self) -> Tensor:
        """For each GloVe word: whether search ignores it."""
        return self._tensor([word in STOP_WORDS for word in self.glove.words])

    @cached_property
    def main_things(self) -> Tensor:
        """For each image: its main tag or its kind of scene, or else PAD."""
        mains = (example.tags[0] if example.tags else "" for example in self.examples)
        return self._tensor([self.tags.numbers.get(m, PAD) for m in mains]).maximum(self.scene)

    @cached_property
    def is_plain(self) -> Tensor:
        """For each sentence: whether it is a tagged image's, and so follows a plan."""
        plain = self._tensor([style == PLAIN_STYLE for style in self.styles])
        return plain[self.style[self.sentence_image]]

    @cached_property
    def is_colourless(self) -> Tensor:
        """For each sentence: whether it could be said of a grey image."""
        return self._tensor([COLOURS.isdisjoint(words) for words in self.texts])

    @cached_property
    def plans(self) -> Tensor:
        """For each sentence: (2, tags) flags of the first tag that it names, and of them all."""
        flags = torch.zeros(len(self.texts), 2, len(self.tags), dtype=torch.bool)
        for row in self.is_plain.nonzero()[:, 0].tolist():
            named = self.tags.named(" ".join(self.texts[row]))
            flags[row, 0, named[:1]] = flags[row, 1, named] = True
        return flags.to(self.device)

    @cached_property
    def names_scene(self) -> Tensor:
        """For each sentence: whether it names its image's kind of scene."""
        named = torch.tensor(named_scenes([words for _, words in self._writable], self.scenes))
        kinds = self.scene[self.sentence_image]
        return named.to(self.device).gather(1, kinds.clamp(min=0)[:, None])[:, 0] & (kinds != PAD)

    @cached_property
    def texts(self) -> list[Sentence]:
        """For each sentence: its words."""
        return [tuple(words) for _, words in self._writable]

    @cached_property
    def plain_texts(self) -> list[list[str]]:
        """The words of the tagged images' sentences."""
        return [words for _, words in compress(self._writable, self.is_plain.tolist())]

    @cached_property
    def cider(self) -> Cider:
        """The scorer of a tuple of words against an image's sentences."""
        references: list[list[Sentence]] = [[] for _ in self.examples]
        for image, words in self._writable:
            references[image].append(tuple(words))
        return Cider(references)

    @cached_property
    def consensus(self) -> Tensor:
        """For each sentence: its CIDEr against all those of its image."""
        scores = [self.cider(image, tuple(words)) for image, words in self._writable]
        return torch.tensor(scores, device=self.device)

    def rewards(self, images: Tensor, captions: Sequence[Sequence[Sequence[int]]]) -> Tensor:
        """Return the (images, candidates) CIDEr of candidate captions, given as word ids."""

        def score(image: int, ids: Sequence[int]) -> float:
            return self.cider(image, tuple(self.vocabulary[i] for i in ids if i > EOS_ID))

        scores = [
            [score(image, ids) for ids in candidates]
            for image, candidates in zip(images.tolist(), captions)
        ]
        return torch.tensor(scores, device=self.device)

    def word_vectors(self) -> Tensor:
        """Return the (vocabulary, word_dim) GloVe vectors. That of BOS is zero."""
        rows = [self.glove.index[word] for word in self.vocabulary[1:]]
        return F.pad(self.glove_vectors[rows], (0, 0, 1, 0))

    def mean_word_vectors(self, rows: Tensor | slice) -> Tensor:
        """Return the (rows, word_dim) unit mean of the GloVe vectors in those rows of `bags`."""
        bags = self.bags[rows]
        return F.normalize(masked_mean(self.glove_vectors[bags], bags != PAD), dim=-1)

    def draw_bags(self, images: Tensor) -> Tensor:
        """Draw a row of `bags` for each of `images`, or PAD for one that has no caption."""
        first, end = (torch.searchsorted(self.bag_image, images, right=r) for r in (False, True))
        rows = first + (torch.rand_like(first, dtype=torch.float) * (end - first)).long()
        return torch.where(end > first, rows, PAD)

    def allowed_word_pairs(self, min_count: int) -> Tensor:
        """Flag the (word, next word) pairs seen `min_count` times, except the likes of "a old"."""
        pairs = word_pairs(self.sentences, len(self.vocabulary)) >= min_count
        for article, initials in (("a", "aeio"), ("an", "bcdfgjklmnpqrstvwxyz")):
            if article in self.vocabulary:
                wrong = [i for i, word in enumerate(self.vocabulary) if word[0] in initials]
                pairs[self.vocabulary.index(article), wrong] = False
        return pairs

    def draw(self, table: Tensor, count: int) -> Tensor:
        """Draw `count` random row numbers of `table`."""
        return torch.randint(len(table), (count,), device=self.device)

    def _tensor(self, values: list[int]) -> Tensor:
        return torch.tensor(values, device=self.device)
