"""What a user's captions add to a model: words, tags or kinds of scene, and rows in its network."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...core.errors import TrainingError
from ...core.text import STOP_WORDS, singular, tokens
from ...models.folder import ModelFolder, ModelSpec
from ...models.network.network import Network
from ..data.examples import Example
from ..data.word_vectors import WordVectors

MAX_CAPTION_WORDS = 40
MIN_CAPTIONS = 3  # A word in fewer captions names nothing new.
_VAGUE_WORDS = tokens(
    "many some several few lots large small big two three near next beside between around under "
    "over along across among area piece part field row green white"
)


@dataclass(frozen=True)
class NewCaptions:
    """The captions, as typed but in lower case, and the image of each."""

    captions: list[list[str]]
    images: list[int]

    @classmethod
    def of(cls, examples: Sequence[Example]) -> NewCaptions:
        """Tokenize the captions. Spelling is kept, since unknown words are to be learnt."""
        new = cls([], [])
        for image, example in enumerate(examples):
            for text in example.captions:
                words = [word for word, _ in groupby(tokens(text))]
                if len(words) > MAX_CAPTION_WORDS:
                    raise TrainingError(
                        f"A caption of {example.path.name} has {len(words)} words. "
                        f"Shorten it to {MAX_CAPTION_WORDS} or fewer."
                    )
                if words:
                    new.captions.append(words)
                    new.images.append(image)
        if not new.captions:
            raise TrainingError("No caption has a word in it. Describe each image in a sentence.")
        return new

    def new_kinds(self, known_words: Collection[str]) -> list[list[str]]:
        """Return the words that name each new thing: the fewest that cover the captions."""
        stems = set(map(singular, [*STOP_WORDS, *_VAGUE_WORDS, *known_words]))
        uncovered = [
            [stem for stem in map(singular, words) if stem not in stems] for words in self.captions
        ]
        vocabulary, kinds = sorted({word for words in self.captions for word in words}), []
        while counts := Counter(
            stem for words in uncovered for stem in dict.fromkeys(reversed(words))
        ):
            stem, count = counts.most_common(1)[0]  # In a tie, the later word is likelier a noun.
            if count < MIN_CAPTIONS:
                break
            forms = [word for word in vocabulary if singular(word) == stem]
            kinds.append(list(dict.fromkeys([*forms, stem])))
            uncovered = [words for words in uncovered if stem not in words]
        return kinds

    def widen(self, spec: ModelSpec) -> ModelSpec:
        """Return `spec` with the new words, and length limits that fit them."""
        added = sorted({word for words in self.captions for word in words} - set(spec.vocabulary))
        vocabulary, rules = [*spec.vocabulary, *added], spec.decoding
        short = {
            vocabulary.index(words[-1]) for words in self.captions if len(words) < rules.min_words
        }
        rules = replace(
            rules,
            max_words=max(rules.max_words, *map(len, self.captions)),
            early_endings=sorted({*rules.early_endings, *short}),
        )
        return replace(spec, vocabulary=vocabulary, decoding=rules)


def grow_network(base: Network, spec: ModelSpec, glove: WordVectors | None) -> Network:
    """Build a network for the widened `spec`, which starts with the weights of `base`."""
    network = Network(spec)
    network.decoder.may_follow.fill_(False)
    known = base.state_dict()
    for name, tensor in network.state_dict().items():
        tensor[tuple(map(slice, known[name].shape))] = known[name]
    words, dim = base.decoder.word_vectors.shape
    if glove and glove.vectors.shape[1] != dim:
        raise TrainingError(f"This model needs word vectors of {dim} numbers. Give those, or none.")
    for row, word in enumerate(spec.vocabulary[words:], words):
        network.decoder.word_vectors[row] = _word_vector(word, dim, glove)
    return network


def _word_vector(word: str, dim: int, glove: WordVectors | None) -> Tensor:
    """Return a word's GloVe vector, or else a random direction, which suffices to tell it apart."""
    if glove and word in glove.index:
        return torch.from_numpy(glove.vectors[glove.index[word]])
    direction = np.random.default_rng(zlib.crc32(word.encode())).normal(size=dim)
    return F.normalize(torch.from_numpy(direction), dim=0)


def describe_additions(model: ModelFolder, base: str) -> str:
    """Return a line with the tags or kinds of scene, and the words, that were added to `base`."""
    before, after = ModelFolder.find(base).spec, model.spec
    added = after.tags[len(before.tags) :] or after.scenes[len(before.scenes) :]
    kinds = ", ".join(kind.name for kind in added) or "none"
    words = ", ".join(after.vocabulary[len(before.vocabulary) :]) or "none"
    return f"New {'tags' if after.tags else 'kinds of scene'}: {kinds}. New words: {words}."
