"""Runs a decoder along reference captions, and computes its losses on them."""

from __future__ import annotations

from torch import Tensor, nn

from ...models.network.decoder import NeuralDecoder, Prompt
from ...models.network.encoder import Features
from .losses import caption_losses, word_choice_loss
from .padding import PAD

TERMS = ("token", "sentence", "image")


def longest_first(sentences: Tensor) -> Tensor:
    """Return the indices that sort (batch, length) sentences by falling length."""
    return (sentences != PAD).sum(1).argsort(descending=True, stable=True)


def predict_next_words(
    decoder: nn.Module, features: Features, prompt: Prompt, sentences: Tensor
) -> tuple[Tensor, Tensor, Features]:
    """Return the predictions, their target ids and the features, all sorted `longest_first`."""
    order = longest_first(sentences)
    features = features.take(order)
    batch_sizes = [count for count in (sentences[:, 1:] != PAD).sum(0).tolist() if count]
    sentences = sentences[order, : len(batch_sizes) + 1]
    predicted = decoder(features, prompt.take(order), sentences[:, :-1], batch_sizes)
    return predicted, sentences[:, 1:], features


def teacher_forcing_losses(
    decoder: NeuralDecoder, features: Features, prompt: Prompt, sentences: Tensor, choice: bool
) -> dict[str, Tensor]:
    """Compute the unweighted loss terms of one batch. `choice` adds `word_choice_loss`."""
    predicted, targets, features = predict_next_words(decoder, features, prompt, sentences)
    mask, vectors = targets != PAD, decoder.word_vectors
    if decoder.softmax:
        return {"token": nn.functional.cross_entropy(predicted[mask], targets[mask])}
    terms = dict(zip(TERMS, caption_losses(predicted, vectors[targets], mask, features.image)))
    if choice:
        terms["choice"] = word_choice_loss(predicted[mask], vectors, targets[mask])
    return terms
