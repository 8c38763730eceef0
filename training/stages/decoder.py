"""Trains a decoder by teacher forcing: with the loss of equation 8, or with cross-entropy."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ...core.errors import TrainingError
from ...models.folder import GREY_STYLE, ModelFolder, ModelSpec
from ...models.inference.weights import load_weights
from ...models.network.decoder import NeuralDecoder
from ...models.network.heads import SceneHeads, TagHeads
from ...models.network.network import Network
from ..data.corpus import Corpus
from ..data.encoded_split import EncodedSplit
from ..data.examples import MIXED_STYLE
from ..optim.loop import Stage, adamw
from ..optim.precision import mixed_precision
from ..optim.teacher_forcing import teacher_forcing_losses
from ..recipe import DecoderTraining, Schedule
from .consensus import consensus_sentences

GREY_SHARE = 0.5  # Of the plain captions that name no colour, to be learnt in the grey style.


def weighted(terms: dict[str, Tensor], settings: DecoderTraining) -> dict[str, Tensor]:
    """Multiply each loss term by its weight in `settings`, and drop those of weight 0."""
    weights = {name: getattr(settings, f"{name}_weight") for name in terms}
    return {name: weight * terms[name] for name, weight in weights.items() if weight}


def copy_decoder(model: ModelFolder, network: Network, spec: ModelSpec) -> None:
    """Start from a finished model's decoder. It predicts vectors, so its vocabulary may differ."""
    weights, parameters = load_weights(model), dict(network.decoder.named_parameters("decoder"))
    fits = all(np.shape(weights.get(name, ())) == own.shape for name, own in parameters.items())
    if not fits or model.spec.styles != spec.styles:
        raise TrainingError(
            f"{model.spec.name} has another architecture, or learnt from other data sets. "
            "Train with the same, or drop decoder_from."
        )
    for name, parameter in parameters.items():
        parameter.data.copy_(torch.tensor(weights[name]))


def decoder_optimizers(
    decoder: NeuralDecoder, schedule: Schedule, pooled_rate_factor: float
) -> list[Optimizer]:
    """Build two AdamWs, so that the layer that makes the initial state has its own rate.

    Adam moves all of that layer's many, correlated inputs together. At the rate that suits an
    LSTM, the state grows until its tanh is saturated.
    """
    slow = list(decoder.project_pooled.parameters())
    others = [
        parameter
        for parameter in decoder.parameters()
        if all(parameter is not other for other in slow)
    ]
    slower = replace(schedule, learning_rate=pooled_rate_factor * schedule.learning_rate)
    return [adamw(others, schedule), adamw(slow, slower)]


class CaptionSampler:
    """Draws batches of training captions, in varied styles and views, and computes their losses."""

    def __init__(
        self,
        decoder: NeuralDecoder,
        heads: SceneHeads | TagHeads,
        train: EncodedSplit,
        settings: DecoderTraining,
    ) -> None:
        self._decoder, self._heads, self._train, self._settings = decoder, heads, train, settings
        self.weights = _sampling_weights(train.corpus, settings)
        if settings.typical_share:
            share = settings.regression_share
            self._consensus = consensus_sentences(train.corpus, train.views, heads, share)
        decoder.dropout.p, decoder.feature_dropout.p = settings.dropout, settings.feature_dropout

    def terms(self, batch: int) -> dict[str, Tensor]:
        """Draw `batch` captions, and return their unweighted loss terms."""
        train, corpus, settings = self._train, self._train.corpus, self._settings
        rows = self.weights.multinomial(batch, replacement=True)
        images = corpus.sentence_image[rows]
        # The default style's captions are said of any image, and a benchmark's of its own.
        style = _draw_styles(corpus, rows, settings)
        in_benchmark = (style == corpus.style[images]) & ~corpus.is_plain[rows]
        features = train.views.draw(images, settings.unaltered_share * in_benchmark)
        prompt = train.prompt(rows, features, self._heads)._replace(style=style)
        if settings.typical_share:
            replaced = in_benchmark & _flip(rows, settings.typical_share)
            rows = torch.where(replaced, self._consensus[images], rows)
        choice = settings.choice_weight > 0
        return teacher_forcing_losses(
            self._decoder, features, prompt, corpus.sentences[rows], choice
        )


class DecoderLearner(nn.Module):
    """Trains a decoder by teacher forcing, with the recipe's fixed weights on its losses."""

    def __init__(self, decoder: NeuralDecoder) -> None:
        super().__init__()
        self.decoder = decoder

    def weigh(self, terms: dict[str, Tensor], settings: DecoderTraining) -> dict[str, Tensor]:
        """Return the terms whose sum is minimised."""
        return weighted(terms, settings)

    def optimizers(self, settings: DecoderTraining) -> list[Optimizer]:
        """Build the optimisers of all that learns."""
        return decoder_optimizers(self.decoder, settings, settings.pooled_pace)

    def fit(
        self,
        heads: SceneHeads | TagHeads,
        train: EncodedSplit,
        tune: EncodedSplit | None,
        settings: DecoderTraining,
        stage: Stage,
    ) -> None:
        """Run or resume the stage. `tune` serves early stopping."""
        decoder, corpus = self.decoder, train.corpus
        decoder.scale_regions.fit(train.views.subsample().regions)
        sampler = CaptionSampler(decoder, heads, train, settings)
        choice = settings.choice_weight > 0

        @mixed_precision(sampler.weights, settings.half)
        def losses(_progress: float) -> dict[str, Tensor]:
            return self.weigh(sampler.terms(settings.batch), settings)

        def tuning_loss(split: EncodedSplit) -> float:
            total = 0.0
            for rows in torch.arange(len(split.corpus.sentences)).split(256):
                images = split.corpus.sentence_image[rows]
                features = split.views.take(images)
                prompt = split.prompt(rows, features, heads)
                sentences = split.corpus.sentences[rows]
                terms = teacher_forcing_losses(decoder, features, prompt, sentences, choice)
                total += len(rows) * float(sum(weighted(terms, settings).values()))
            return total / len(split.corpus.sentences)

        check = (lambda: tuning_loss(tune)) if tune else None
        stage.fit(self, self.optimizers(settings), losses, len(corpus.sentences), check)


def _sampling_weights(corpus: Corpus, settings: DecoderTraining) -> Tensor:
    """Return each sentence's sampling weight."""
    style = corpus.style[corpus.sentence_image]
    weights = style.bincount()[style].float() ** -settings.balance_datasets
    plain, others = weights * corpus.is_plain, weights * ~corpus.is_plain
    if not (plain.any() and others.any()):
        return weights
    return (others / others.sum()).lerp(plain / plain.sum(), settings.plain_share)


def _draw_styles(corpus: Corpus, rows: Tensor, settings: DecoderTraining) -> Tensor:
    """Return the sentences' styles, with some moved into the grey style or the mixed one."""
    if corpus.tags:
        moved = corpus.is_plain[rows] & corpus.is_colourless[rows] & _flip(rows, GREY_SHARE)
    else:
        moved = corpus.names_scene[rows] & _flip(rows, settings.mixed_style_share)
    target = corpus.styles.index(GREY_STYLE if corpus.tags else MIXED_STYLE)
    return torch.where(moved, target, corpus.style[corpus.sentence_image[rows]])


def _flip(rows: Tensor, chance: float) -> Tensor:
    """Flip a weighted coin for each row."""
    return torch.rand(len(rows), device=rows.device) < chance
