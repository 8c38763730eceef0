"""Training a decoder by teacher forcing: with the loss of equation 8, or with cross-entropy."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..models.decoder import NeuralDecoder, Prompt
from ..models.encoder import Features
from ..models.network import Heads
from .corpus import MIXED_STYLE, PAD, Corpus
from .gradnorm import GradNorm
from .loop import Stage, adamw
from .losses import caption_losses, word_choice_loss
from .recipe import DecoderTraining
from .views import Views

TERMS = ("token", "sentence", "image")


@dataclass(frozen=True)
class Split:
    """Captions, and the features of their images."""

    corpus: Corpus
    views: Views

    def prompt(self, images: Tensor, features: Features, heads: Heads) -> Prompt:
        """Each image's own style and kind of scene. The head guesses a kind that is unknown."""
        with torch.no_grad():
            guess, known = heads.eval()(features.pooled)[0].argmax(1), self.corpus.scene[images]
        return Prompt(self.corpus.style[images], torch.where(known == PAD, guess, known))


def predictions(
    decoder: nn.Module, features: Features, prompt: Prompt, sentences: Tensor
) -> tuple[Tensor, Tensor, Features]:
    """What follows each word of the sentences, the right words, and the images: longest first."""
    order = (sentences != PAD).sum(1).argsort(descending=True, stable=True)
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


def weighted(terms: dict[str, Tensor], settings: DecoderTraining) -> dict[str, Tensor]:
    """The terms that are switched on, each times its weight."""
    weights = {name: getattr(settings, f"{name}_weight") for name in terms}
    return {name: weight * terms[name] for name, weight in weights.items() if weight}


class DecoderLearner(nn.Module):
    """A decoder, and GradNorm's weights for the terms of its loss."""

    def __init__(self, decoder: NeuralDecoder) -> None:
        super().__init__()
        self.decoder, self.balance = decoder, GradNorm(len(TERMS))

    def fit(
        self,
        heads: Heads,
        train: Split,
        tune: Split | None,
        settings: DecoderTraining,
        stage: Stage,
    ) -> None:
        """Run or resume the stage. With `gradnorm`, the weights of the terms learn too."""
        decoder, corpus = self.decoder, train.corpus
        decoder.scale_regions.fit(train.views.sample().regions)
        decoder.dropout.p, decoder.feature_dropout.p = settings.dropout, settings.feature_dropout
        chances, choice = _chances(corpus, settings), settings.choice_weight > 0

        def losses(_progress: float) -> dict[str, Tensor]:
            rows = chances.multinomial(settings.batch, replacement=True)
            images = corpus.sentence_image[rows]
            features = train.views.draw(images)
            prompt = _varied(train.prompt(images, features, heads), corpus, rows, settings)
            terms = teacher_forcing(decoder, features, prompt, corpus.sentences[rows], choice)
            return self._balanced(terms) if settings.gradnorm else weighted(terms, settings)

        def tuning_loss(split: Split) -> float:
            total = 0.0
            for rows in torch.arange(len(split.corpus.sentences)).split(256):
                images = split.corpus.sentence_image[rows]
                features = split.views.take(images)
                prompt = split.prompt(images, features, heads)
                sentences = split.corpus.sentences[rows]
                terms = teacher_forcing(decoder, features, prompt, sentences, choice)
                total += len(rows) * float(sum(weighted(terms, settings).values()))
            return total / len(split.corpus.sentences)

        optimizers = [adamw(list(decoder.parameters()), settings), self.balance.optimizer()]
        check = (lambda: tuning_loss(tune)) if tune else None
        stage.fit(self, optimizers, losses, len(corpus.sentences), check)

    def _balanced(self, terms: dict[str, Tensor]) -> dict[str, Tensor]:
        losses, weights = [terms[name] for name in TERMS], self.balance.rescaled()
        imbalance = self.balance(losses, self.decoder.output.weight)
        return {**dict(zip(TERMS, weights * torch.stack(losses))), "gradnorm": imbalance}


def _chances(corpus: Corpus, settings: DecoderTraining) -> Tensor:
    """How often to draw each sentence."""
    style = corpus.style[corpus.sentence_image]
    return style.bincount()[style].float() ** -settings.balance_datasets


def _varied(prompt: Prompt, corpus: Corpus, rows: Tensor, settings: DecoderTraining) -> Prompt:
    """Move some captions into the mixed style, and give some of the others a wrong hint."""
    luck = torch.rand(2, len(rows), device=rows.device)
    mixed = (luck[0] < settings.mixed_style_share) & corpus.names_scene[rows]
    misled = (luck[1] < settings.wrong_hint_share) & ~mixed
    return Prompt(
        torch.where(mixed, corpus.styles.index(MIXED_STYLE), prompt.style),
        torch.where(misled, prompt.scene.roll(1), prompt.scene),
    )
