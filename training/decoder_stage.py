"""Training a decoder by teacher forcing: with the loss of equation 8, or with cross-entropy."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ..models.network.decoder import NeuralDecoder, Prompt
from ..models.network.encoder import Features
from ..models.network.network import Heads
from .corpus import PAD, Corpus
from .datasets import MIXED_STYLE
from .gradnorm import GradNorm
from .loop import Stage, adamw
from .losses import caption_losses, word_choice_loss
from .precision import mixed_precision
from .recipe import DecoderTraining, Schedule
from .typical import typical_sentences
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


def weighted(terms: dict[str, Tensor], settings: DecoderTraining) -> dict[str, Tensor]:
    """The terms that are switched on, each times its weight."""
    weights = {name: getattr(settings, f"{name}_weight") for name in terms}
    return {name: weight * terms[name] for name, weight in weights.items() if weight}


def paced_optimizers(decoder: NeuralDecoder, schedule: Schedule, pace: float) -> list[Optimizer]:
    """AdamW, at `pace` times the rate for the layer that makes the first state.

    Adam moves all of that layer's many, correlated inputs together. At the rate that suits an
    LSTM, the state grows until its tanh is saturated.
    """
    slow = list(decoder.project_pooled.parameters())
    others = [it for it in decoder.parameters() if all(it is not one for one in slow)]
    slower = replace(schedule, learning_rate=pace * schedule.learning_rate)
    return [adamw(others, schedule), adamw(slow, slower)]


class TeacherForcing:
    """Draws batches of the training captions, in varied styles and views, for their losses."""

    def __init__(
        self, decoder: NeuralDecoder, heads: Heads, train: Split, settings: DecoderTraining
    ) -> None:
        self._decoder, self._heads, self._train, self._settings = decoder, heads, train, settings
        self.chances = _chances(train.corpus, settings)
        if settings.typical_share:
            share = settings.regression_share
            self._typical = typical_sentences(train.corpus, train.views, heads, share)
        decoder.dropout.p, decoder.feature_dropout.p = settings.dropout, settings.feature_dropout

    def terms(self, batch: int) -> dict[str, Tensor]:
        """The unweighted terms of the loss on so many captions."""
        train, corpus, settings = self._train, self._train.corpus, self._settings
        rows = self.chances.multinomial(batch, replacement=True)
        images = corpus.sentence_image[rows]
        mixed = _into_mixed_style(corpus, rows, settings.mixed_style_share)
        swapped = mixed & (torch.rand(batch, device=rows.device) < settings.wrong_image_share)
        shown = torch.where(swapped, images.roll(1), images)
        features = train.views.draw(shown, settings.unaltered_share * ~mixed)
        prompt = _varied(train.prompt(images, features, self._heads), mixed, corpus, settings)
        if settings.typical_share:
            replaced = ~mixed & (torch.rand(batch, device=rows.device) < settings.typical_share)
            rows = torch.where(replaced, self._typical[images], rows)
        choice = settings.choice_weight > 0
        return teacher_forcing(self._decoder, features, prompt, corpus.sentences[rows], choice)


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
        if settings.start_from_heads:
            layer = heads.trunk[1].state_dict()
            decoder.project_pooled.load_state_dict({name: it / 2 for name, it in layer.items()})
        forcing = TeacherForcing(decoder, heads, train, settings)
        choice = settings.choice_weight > 0

        @mixed_precision(forcing.chances, settings.half)
        def losses(_progress: float) -> dict[str, Tensor]:
            terms = forcing.terms(settings.batch)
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

        optimizers = paced_optimizers(decoder, settings, settings.pooled_pace)
        optimizers.append(self.balance.optimizer())
        check = (lambda: tuning_loss(tune)) if tune else None
        stage.fit(self, optimizers, losses, len(corpus.sentences), check)

    def _balanced(self, terms: dict[str, Tensor]) -> dict[str, Tensor]:
        losses, weights = [terms[name] for name in TERMS], self.balance.rescaled()
        imbalance = self.balance(losses, self.decoder.output.weight)
        return {**dict(zip(TERMS, weights * torch.stack(losses))), "gradnorm": imbalance}


def _chances(corpus: Corpus, settings: DecoderTraining) -> Tensor:
    """How often to draw each sentence. Stock ones are quickly learnt, and get no boost."""
    style = corpus.style[corpus.sentence_image]
    chances = style.bincount()[style].float() ** -settings.balance_datasets
    return torch.where(corpus.stock, chances.min(), chances)


def _into_mixed_style(corpus: Corpus, rows: Tensor, share: float) -> Tensor:
    """Flag every stock sentence, and a share of the others that name their kind of scene."""
    lucky = torch.rand(len(rows), device=rows.device) < share
    return (lucky & corpus.names_scene[rows]) | corpus.stock[rows]


def _varied(prompt: Prompt, mixed: Tensor, corpus: Corpus, settings: DecoderTraining) -> Prompt:
    """Move some captions into the mixed style, and give some of the others a wrong hint."""
    misled = (torch.rand(len(mixed), device=mixed.device) < settings.wrong_hint_share) & ~mixed
    return Prompt(
        torch.where(mixed, corpus.styles.index(MIXED_STYLE), prompt.style),
        torch.where(misled, prompt.scene.roll(1), prompt.scene),
    )
