"""Fits the retrieval and template captioners."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional as F

from ...core.text import STOP_WORDS, singular
from ...models.folder import EOS_ID
from ...models.network.baselines.whole_caption import Retrieval, Template
from ..data.encoded_split import EncodedSplit
from ..optim.loop import Stage, adamw
from ..optim.padding import PAD


def fill_retrieval(decoder: Retrieval, train: EncodedSplit) -> None:
    """Keep each image's features, and its caption that agrees best with its others."""
    corpus = train.corpus
    order = corpus.consensus.argsort(stable=True)
    best = dict(zip(corpus.sentence_image[order].tolist(), order.tolist()))
    images, sentences = list(best), corpus.sentences[list(best.values()), 1:]
    pooled = decoder.scale_pooled(train.views.take(slice(None)).pooled)
    decoder.keys[images] = F.normalize(pooled[images])
    decoder.captions[images, : sentences.size(1)] = sentences.clamp(min=EOS_ID)


def train_template(decoder: Template, train: EncodedSplit, stage: Stage) -> None:
    """Train the word detector. Plural nouns may fill a thing's slot, and scene names a place's."""
    corpus = train.corpus
    naming = {word for scene in corpus.scenes for word in scene.words}
    for number, word in enumerate(corpus.vocabulary):
        plural = singular(word) != word and word not in STOP_WORDS
        decoder.things[number], decoder.places[number] = plural, word in naming and not plural

    def losses(_progress: float) -> dict[str, Tensor]:
        rows = corpus.draw(corpus.sentences, stage.schedule.batch)
        pooled = decoder.scale_pooled(train.views.pooled(corpus.sentence_image[rows]))
        scores = decoder.detect(F.dropout(pooled, 0.2)).log_softmax(1)
        words = corpus.sentences[rows, 1:]
        return {"words": -scores.gather(1, words.clamp(min=0))[words != PAD].mean()}

    optimizer = adamw(list(decoder.parameters()), stage.schedule)
    stage.fit(decoder, [optimizer], losses, len(corpus.sentences))
