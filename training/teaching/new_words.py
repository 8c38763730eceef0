"""What an analyst's captions add to a model: words, kinds of scene, and room in its network."""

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
from ...models.folder import ModelFolder, ModelSpec, Scene
from ...models.network.network import Network
from ..data.examples import Example
from ..data.word_vectors import WordVectors

MOST_WORDS = 40
MIN_CAPTIONS = 3  # A word in fewer captions names no kind of scene.
_VAGUE_WORDS = tokens(
    "many some several few lots large small big two three near next beside between around under "
    "over along across among area piece part field row green white"
)


@dataclass(frozen=True)
class Lesson:
    """The captions, as typed but in lower case, and the image of each."""

    captions: list[list[str]]
    images: list[int]

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Lesson:
        """Nothing is mended here: an unknown word is what there is to learn."""
        lesson = cls([], [])
        for image, example in enumerate(examples):
            for text in example.captions:
                words = [word for word, _ in groupby(tokens(text))]
                if len(words) > MOST_WORDS:
                    raise TrainingError(
                        f"A caption of {example.path.name} has {len(words)} words. "
                        f"Shorten it to {MOST_WORDS} or fewer."
                    )
                if words:
                    lesson.captions.append(words)
                    lesson.images.append(image)
        if not lesson.captions:
            raise TrainingError("No caption has a word in it. Describe each image in a sentence.")
        return lesson

    def new_kinds(self, spec: ModelSpec, usual: Collection[str]) -> list[list[str]]:
        """For each new kind of scene: the words that name it.

        These are the fewest words that cover the captions, among those that name no known kind
        and that the model does not `usual`ly say.
        """
        known = [*STOP_WORDS, *_VAGUE_WORDS, *usual, *(w for s in spec.scenes for w in s.words)]
        stems = set(map(singular, known))
        left = [[it for it in map(singular, words) if it not in stems] for words in self.captions]
        said, kinds = sorted({word for words in self.captions for word in words}), []
        while counts := Counter(stem for words in left for stem in dict.fromkeys(reversed(words))):
            stem, count = counts.most_common(1)[0]  # In a tie, the later word is likelier a noun.
            if count < MIN_CAPTIONS:
                break
            forms = [word for word in said if singular(word) == stem]
            kinds.append(list(dict.fromkeys([*forms, stem])))
            left = [words for words in left if stem not in words]
        return kinds

    def widen(self, spec: ModelSpec, scenes: Sequence[Scene]) -> ModelSpec:
        """The model's settings, with all that these captions need."""
        added = sorted({word for words in self.captions for word in words} - set(spec.vocabulary))
        vocabulary, rules = [*spec.vocabulary, *added], spec.decoding
        short = {vocabulary.index(it[-1]) for it in self.captions if len(it) < rules.min_words}
        rules = replace(
            rules,
            max_words=max(rules.max_words, *map(len, self.captions)),
            early_endings=sorted({*rules.early_endings, *short}),
        )
        return replace(spec, vocabulary=vocabulary, scenes=[*spec.scenes, *scenes], decoding=rules)


def grown(base: Network, spec: ModelSpec, glove: WordVectors | None) -> Network:
    """A network for the widened `spec` that starts out saying what `base` says."""
    network = Network(spec)
    network.decoder.may_follow.fill_(False)
    known = base.state_dict()
    for name, tensor in network.state_dict().items():
        tensor[tuple(map(slice, known[name].shape))] = known[name]
    priors, kinds = network.heads.priors, base.heads.scene.out_features
    priors[:, kinds:] = priors[:, :kinds].median(1, keepdim=True)[0]
    words, dim = base.decoder.word_vectors.shape
    if glove and glove.vectors.shape[1] != dim:
        raise TrainingError(f"This model needs word vectors of {dim} numbers. Give those, or none.")
    for row, word in enumerate(spec.vocabulary[words:], words):
        network.decoder.word_vectors[row] = _vector(word, dim, glove)
    return network


def _vector(word: str, dim: int, glove: WordVectors | None) -> Tensor:
    """The decoder only has to tell words apart, so one that GloVe lacks gets a random direction."""
    if glove and word in glove.index:
        return torch.from_numpy(glove.vectors[glove.index[word]])
    direction = np.random.default_rng(zlib.crc32(word.encode())).normal(size=dim)
    return F.normalize(torch.from_numpy(direction), dim=0)


def what_is_new(model: ModelFolder, base: str) -> str:
    """A sentence on what fine-tuning added to the model `base`."""
    before, after = ModelFolder.find(base).spec, model.spec
    kinds = ", ".join(scene.name for scene in after.scenes[len(before.scenes) :])
    words = ", ".join(after.vocabulary[len(before.vocabulary) :])
    return f"New kinds of scene: {kinds or 'none'}. New words: {words or 'none'}."
