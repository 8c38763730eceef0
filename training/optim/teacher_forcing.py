"""Runs a decoder along reference captions, and computes its losses on them."""

from __future__ import annotations

from torch import Tensor, nn

from ...models.network.decoder import NeuralDecoder, Prompt
from ...models.network.encoder import Features
from .losses import caption_losses, word_choice_loss
from .padding import PAD

TERMS = ("token", "sentence", "image")


def longest_first(sentences: Tensor) -> Tensor:
    """The order in which `predictions` returns the sentences."""
    return (sentences != PAD).sum(1).argsort(descending=True, stable=True)


def predictions(
    decoder: nn.Module, features: Features, prompt: Prompt, sentences: Tensor
) -> tuple[Tensor, Tensor, Features]:
    """What follows each word of the sentences, the right words, and the images: longest first."""
    order = longest_first(sentences)
    features = Features(*(part[order] for part in features))
    going = [count for count in (sentences[:, 1:] != PAD).sum(0).tolist() if count]
    sentences = sentences[order, : len(going) + 1]
    predicted = decoder(features, Prompt(*(it[order] for it in prompt)), sentences[:, :-1], going)
    return predicted, sentences[:, 1:], features


def teacher_forcing(
    decoder: NeuralDecoder, features: Features, prompt: Prompt, sentences: Tensor, choice: bool
) -> dict[str, Tensor]:
    """The unweighted terms of the loss on one batch. `choice` adds that costly term."""
    predicted, targets, features = predictions(decoder, features, prompt, sentences)
    mask, vectors = targets != PAD, decoder.word_vectors
    if decoder.softmax:
        return {"token": nn.functional.cross_entropy(predicted[mask], targets[mask])}
    terms = dict(zip(TERMS, caption_losses(predicted, vectors[targets], mask, features.image)))
    if choice:
        terms["choice"] = word_choice_loss(predicted[mask], vectors, targets[mask])
    return terms
