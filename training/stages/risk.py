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
from ..data.encoded_split import EncodedSplit
from ..optim.loop import Stage
from ..optim.padding import PAD, pad_rows
from ..optim.precision import mixed_precision
from ..optim.teacher_forcing import longest_first, predict_next_words
from ..recipe import DecoderTraining
from .decoder import CaptionSampler, decoder_optimizers, weighted

TEMPERATURE = 0.15  # Of a caption's cost, which is its words' cosine distances summed.
WEIGHT = 0.1  # Beside teacher forcing, which goes on so that the captions stay fluent.
UNALTERED_SHARE = 0.2


def train_risk(
    network: Network,
    decoder: NeuralDecoder,
    train: EncodedSplit,
    settings: DecoderTraining,
    stage: Stage,
) -> None:
    """Run or resume the stage, on the network's decoder, which `settings` has trained."""
    corpus, batch = train.corpus, stage.schedule.batch
    sampler = CaptionSampler(decoder, network.heads, train, settings)
    weights = sampler.weights * ~corpus.is_plain  # Those are judged by their tags, not by CIDEr.

    @mixed_precision(weights, settings.half)
    def losses(_progress: float) -> dict[str, Tensor]:
        decoder.train()  # First, so that autocast caches the weights with their gradients.
        terms = weighted(sampler.terms(2 * batch), settings)
        decoder.eval()  # The beams are those that a user would get.
        rows = weights.multinomial(batch, replacement=True)
        images = corpus.sentence_image[rows]
        features = train.views.draw(images, UNALTERED_SHARE)
        prompt = train.prompt(rows, features, network.heads)
        beams = search_beams(network, features, prompt)
        costs = beam_costs(network, features, prompt, beams)
        return terms | {"risk": WEIGHT * risk(costs, corpus.rewards(images, beams))}

    stage.fit(decoder, decoder_optimizers(decoder, stage.schedule, settings.pooled_pace), losses)


def risk(costs: Tensor, rewards: Tensor) -> Tensor:
    """Compute the expected shortfall from the best reward, over (images, beams) captions."""
    regrets = rewards.max(1, keepdim=True).values - rewards
    return ((-costs / TEMPERATURE).softmax(1) * regrets).sum(1).mean()


@torch.no_grad()
def search_beams(network: Network, features: Features, prompt: Prompt) -> list[list[list[int]]]:
    """Return the word ids of every beam of every image, from BOS to the full stop."""
    state, step = network.first_state(features, prompt), network.beam_step()
    for _ in range(network.decoding.max_words + 1):
        state = state.advance(step)
        if (state.words[:, :, -1] == EOS_ID).all():
            break
    return [
        [ids[: [*ids, EOS_ID].index(EOS_ID) + 1] for ids in beams] for beams in state.words.tolist()
    ]


def beam_costs(
    network: Network, features: Features, prompt: Prompt, beams: list[list[list[int]]]
) -> Tensor:
    """Recompute the (images, beams) word costs of the beam search, with gradients."""
    sentences = pad_rows([ids for image_beams in beams for ids in image_beams]).to(
        prompt.style.device
    )
    images = torch.arange(len(sentences), device=sentences.device) // len(beams[0])
    features, prompt = features.take(images), prompt.take(images)
    predicted, words, _ = predict_next_words(network.decoder, features, prompt, sentences)
    distances = 1 - (predicted.float() * network.decoder.word_vectors[words]).sum(-1)
    costs = (distances * (words != PAD)).sum(1)
    return costs[longest_first(sentences).argsort()].view(len(beams), -1)
