"""The training split, turned into the tensors that the stages draw their batches from."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from ..core.errors import TrainingError
from ..models.folder import BOS, BOS_ID, EOS, EOS_ID
from .datasets import Example, load_pixels, read_scenes
from .recipe import Recipe
from .words import Speller, WordVectors

IMAGE_PX = 224
PAD = -1
MIXED_STYLE = "mixed"  # Leaves the choice of wording to the decoder.


class Corpus:
    """Images, mended captions and the vocabulary, on the training device."""

    def __init__(
        self, examples: Sequence[Example], glove: WordVectors, recipe: Recipe, device: str
    ) -> None:
        self.examples, self.glove, self.device = examples, glove, device
        speller = Speller((text for example in examples for text in example.captions), glove)
        captions = [
            (image, words)
            for image, example in enumerate(examples)
            for words in map(speller.mend, example.captions)
            if any(word in glove.index for word in words)
        ]
        counts = Counter(word for _, words in captions for word in words if word in glove.index)
        frequent = sorted(w for w, count in counts.items() if count >= recipe.min_word_count)
        self.vocabulary = [BOS, EOS, *frequent]
        self.styles = [MIXED_STYLE, *sorted({example.dataset for example in examples})]
        self.scenes, kinds = read_scenes()

        # For each image: its kind of scene (PAD where unknown) and its data set's style.
        self.scene = self._tensor([kinds.get(example.label, PAD) for example in examples])
        self.style = self._tensor([self.styles.index(example.dataset) for example in examples])

        # Every caption as rows of GloVe, for the encoder and the search head.
        self.bag_image = self._tensor([image for image, _ in captions])
        self.bags = self._padded(
            [[glove.index[word] for word in words if word in glove.index] for _, words in captions]
        )

        # The captions that the decoder can say whole, so that it learns no gap and no cut.
        ids = {word: i for i, word in enumerate(self.vocabulary)}
        whole = [
            (image, [BOS_ID, *(ids[word] for word in words), EOS_ID])
            for image, words in captions
            if len(words) <= recipe.decoding.max_words and all(word in ids for word in words)
        ]
        if not whole:
            raise TrainingError(
                f"No training caption uses only words seen {recipe.min_word_count} times. "
                "Add captions, or lower the recipe's min_word_count."
            )
        self.sentence_image = self._tensor([image for image, _ in whole])
        self.sentences = self._padded([sentence for _, sentence in whole])

    @cached_property
    def digest(self) -> str:
        """A short name for the images, by which checkpoints and caches know them again."""
        files = [(example.path.name, example.path.stat().st_size) for example in self.examples]
        return f"{zlib.crc32(repr(files).encode()):08x}"

    @cached_property
    def pixels(self) -> Tensor:
        """All images as (count, 3, IMAGE_PX, IMAGE_PX) bytes."""
        images = torch.from_numpy(load_pixels(self.examples, IMAGE_PX))
        return images.to(self.device).permute(0, 3, 1, 2)

    @cached_property
    def glove_vectors(self) -> Tensor:
        """The vector of every GloVe word."""
        return torch.from_numpy(self.glove.vectors).to(self.device)

    def word_vectors(self) -> Tensor:
        """The vocabulary's vectors. That of BOS is zero."""
        rows = [self.glove.index[word] for word in self.vocabulary[1:]]
        return F.pad(self.glove_vectors[rows], (0, 0, 1, 0))

    def word_pairs(self, min_count: int) -> Tensor:
        """Which word follows which often enough, as a square table of flags."""
        first, second, words = self.sentences[:, :-1], self.sentences[:, 1:], len(self.vocabulary)
        pairs = (first * words + second)[second != PAD]
        return pairs.bincount(minlength=words**2).view(words, words) >= min_count

    def draw(self, table: Tensor, count: int) -> Tensor:
        """Random row numbers of `table`."""
        return torch.randint(len(table), (count,), device=self.device)

    def _tensor(self, values: list[int]) -> Tensor:
        return torch.tensor(values, device=self.device)

    def _padded(self, rows: list[list[int]]) -> Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], True, PAD).to(self.device)
