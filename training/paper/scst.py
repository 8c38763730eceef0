"""Self-critical training (Rennie et al. 2017): rewards a sample's CIDEr over the greedy one's."""

from __future__ import annotations

import torch
from torch import Tensor

from ...models.folder import BOS_ID, EOS_ID
from ...models.network.decoder import NeuralDecoder
from ...models.network.heads import SceneHeads, TagHeads
from ..data.encoded_split import EncodedSplit
from ..optim.loop import Stage, adamw

SAMPLES = 4  # For each image, beside its greedy caption.


def train_scst(
    decoder: NeuralDecoder,
    heads: SceneHeads | TagHeads,
    train: EncodedSplit,
    max_words: int,
    stage: Stage,
) -> None:
    """Run or resume the stage, on a softmax decoder that teacher forcing has trained."""
    corpus = train.corpus
    decoder.dropout.p = decoder.feature_dropout.p = 0.0

    def losses(_progress: float) -> dict[str, Tensor]:
        rows = corpus.draw(corpus.sentences, stage.schedule.batch)
        images = corpus.sentence_image[rows]
        features = train.views.draw(images)
        regions, hidden, cell = decoder.start(features, train.prompt(rows, features, heads))
        words, log_probs = _roll_out(decoder, regions, hidden, cell, max_words)
        rewards = corpus.rewards(images, words.tolist())
        return {"policy": policy_loss(rewards, log_probs) / max_words}

    optimizer = adamw(list(decoder.parameters()), stage.schedule)
    stage.fit(decoder, [optimizer], losses, len(corpus.examples))


def policy_loss(rewards: Tensor, log_probs: Tensor) -> Tensor:
    """Compute REINFORCE on (batch, 1 + samples) captions. The first, greedy one is the baseline."""
    return -((rewards[:, 1:] - rewards[:, :1]) * log_probs[:, 1:]).mean()


def _roll_out(
    decoder: NeuralDecoder, regions: Tensor, hidden: Tensor, cell: Tensor, max_words: int
) -> tuple[Tensor, Tensor]:
    """Return (batch, 1 + SAMPLES, length) word ids, greedy first, and their log probabilities."""
    hidden, cell = hidden.repeat(1, 1 + SAMPLES, 1), cell.repeat(1, 1 + SAMPLES, 1)
    words = torch.full((*hidden.shape[:2], 1), BOS_ID, device=hidden.device)
    total = hidden.new_zeros(hidden.shape[:2])
    while words.size(2) <= max_words and not (ended := words[:, :, -1] == EOS_ID).all():
        hidden, cell = decoder.advance(regions, words, hidden, cell)
        distribution = torch.distributions.Categorical(logits=decoder.predict(hidden))
        word = distribution.sample()
        word[:, 0] = distribution.logits[:, 0].argmax(-1)
        total = total + distribution.log_prob(word) * ~ended
        words = torch.cat([words, word.masked_fill(ended, EOS_ID)[..., None]], dim=2)
    return words, total
