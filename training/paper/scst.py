"""Self-critical training (Rennie et al. 2017): reward a sample for the CIDEr it gains on greed."""

from __future__ import annotations

import torch
from torch import Tensor

from ...models.folder import BOS_ID, EOS_ID
from ...models.network.decoder import NeuralDecoder
from ...models.network.network import Heads
from ..data.encoded_split import Split
from ..optim.loop import Stage, adamw

SAMPLES = 4  # For each image, beside its greedy caption.


def train_scst(
    decoder: NeuralDecoder, heads: Heads, train: Split, max_words: int, stage: Stage
) -> None:
    """Run or resume the stage, on a softmax decoder that teacher forcing has trained."""
    corpus = train.corpus
    decoder.dropout.p = decoder.feature_dropout.p = 0.0

    def losses(_progress: float) -> dict[str, Tensor]:
        images = corpus.sentence_image[corpus.draw(corpus.sentences, stage.schedule.batch)]
        features = train.views.draw(images)
        state = decoder.start(features, train.prompt(images, features, heads))
        words, log_chance = _roll_out(decoder, *state, max_words=max_words)
        rewards = corpus.rewards(images, words.tolist())
        return {"policy": policy_loss(rewards, log_chance) / max_words}

    optimizer = adamw(list(decoder.parameters()), stage.schedule)
    stage.fit(decoder, [optimizer], losses, len(corpus.examples))


def policy_loss(rewards: Tensor, log_chances: Tensor) -> Tensor:
    """REINFORCE on (batch, 1 + samples) captions, of which the greedy first is the baseline."""
    return -((rewards[:, 1:] - rewards[:, :1]) * log_chances[:, 1:]).mean()


def _roll_out(decoder: NeuralDecoder, *state: Tensor, max_words: int) -> tuple[Tensor, Tensor]:
    """(batch, 1 + SAMPLES, length) captions, the greedy one first, and their log chances."""
    regions, hidden, cell = state[0], *(it.repeat(1, 1 + SAMPLES, 1) for it in state[1:])
    words = torch.full((*hidden.shape[:2], 1), BOS_ID, device=hidden.device)
    total = hidden.new_zeros(hidden.shape[:2])
    while words.size(2) <= max_words and not (ended := words[:, :, -1] == EOS_ID).all():
        hidden, cell = decoder.advance(regions, words, hidden, cell)
        chances = torch.distributions.Categorical(logits=decoder.predict(hidden))
        word = chances.sample()
        word[:, 0] = chances.logits[:, 0].argmax(-1)
        total = total + chances.log_prob(word) * ~ended
        words = torch.cat([words, word.masked_fill(ended, EOS_ID)[..., None]], dim=2)
    return words, total
