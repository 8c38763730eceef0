"""Minimum-risk training (Shen et al. 2016): the decoder learns to prefer the best of its beams.

Teacher forcing only ever sees the right words so far, and knows nothing of how the beam search
adds costs up. Unlike self-critical training, this needs no softmax over words.
"""

from __future__ import annotations

import torch
from torch import Tensor

from ...models.folder import EOS_ID
from ...models.network.decoder import NeuralDecoder, Prompt
from ...models.network.encoder import Features
from ...models.network.network import Network
from ..data.encoded_split import Split
from ..optim.loop import Stage
from ..optim.padding import PAD, pad_rows
from ..optim.precision import mixed_precision
from ..optim.teacher_forcing import longest_first, predictions
from ..recipe import DecoderTraining
from .decoder import TeacherForcing, paced_optimizers, weighted

TEMPERATURE = 0.15  # Of a caption's cost, which is its words' cosine distances summed.
WEIGHT = 0.1  # Beside teacher forcing, which goes on so that the captions stay fluent.
UNALTERED_SHARE = 0.2


def train_risk(
    network: Network, decoder: NeuralDecoder, train: Split, settings: DecoderTraining, stage: Stage
) -> None:
    """Run or resume the stage, on the network's decoder, which `settings` has trained."""
    corpus, batch = train.corpus, stage.schedule.batch
    forcing = TeacherForcing(decoder, network.heads, train, settings)
    chances = forcing.chances * ~corpus.stock

    @mixed_precision(chances, settings.half)
    def losses(_progress: float) -> dict[str, Tensor]:
        decoder.train()  # First, so that autocast caches the weights with their gradients.
        terms = weighted(forcing.terms(2 * batch), settings)
        decoder.eval()  # The beams are those that a user would get.
        images = corpus.sentence_image[chances.multinomial(batch, replacement=True)]
        features = train.views.draw(images, UNALTERED_SHARE)
        prompt = train.prompt(images, features, network.heads)
        beams = search_beams(network, features, prompt)
        costs = beam_costs(network, features, prompt, beams)
        return terms | {"risk": WEIGHT * risk(costs, corpus.rewards(images, beams))}

    stage.fit(decoder, paced_optimizers(decoder, stage.schedule, settings.pooled_pace), losses)


def risk(costs: Tensor, rewards: Tensor) -> Tensor:
    """How far the expected reward falls short of the best, over (images, beams) captions."""
    regrets = rewards.max(1, keepdim=True).values - rewards
    return ((-costs / TEMPERATURE).softmax(1) * regrets).sum(1).mean()


@torch.no_grad()
def search_beams(network: Network, features: Features, prompt: Prompt) -> list[list[list[int]]]:
    """The word numbers of every beam of every image, from BOS to the full stop."""
    state, step = network.first_state(features, prompt), network.beam_step()
    for _ in range(network.decoding.max_words + 1):
        state = (*state[:2], *step(*state))
        if (state[2][:, :, -1] == EOS_ID).all():
            break
    return [[it[: [*it, EOS_ID].index(EOS_ID) + 1] for it in its] for its in state[2].tolist()]


def beam_costs(
    network: Network, features: Features, prompt: Prompt, beams: list[list[list[int]]]
) -> Tensor:
    """What the search paid for each beam's words, with gradients."""
    sentences = pad_rows([it for its in beams for it in its]).to(prompt.style.device)
    images = torch.arange(len(sentences), device=sentences.device) // len(beams[0])
    features, prompt = (
        Features(*(it[images] for it in features)),
        Prompt(*(it[images] for it in prompt)),
    )
    predicted, words, _ = predictions(network.decoder, features, prompt, sentences)
    distances = 1 - (predicted.float() * network.decoder.word_vectors[words]).sum(-1)
    costs = (distances * (words != PAD)).sum(1)
    return costs[longest_first(sentences).argsort()].view(len(beams), -1)
