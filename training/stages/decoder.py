"""Training a decoder by teacher forcing: with the loss of equation 8, or with cross-entropy."""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ...models.network.decoder import NeuralDecoder, Prompt
from ...models.network.network import Heads
from ..data.corpus import Corpus
from ..data.encoded_split import Split
from ..data.examples import MIXED_STYLE
from ..optim.loop import Stage, adamw
from ..optim.precision import mixed_precision
from ..optim.teacher_forcing import teacher_forcing
from ..recipe import DecoderTraining, Schedule
from .consensus import typical_sentences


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
    """Trains a decoder by teacher forcing, with the recipe's fixed weights on its losses."""

    def __init__(self, decoder: NeuralDecoder) -> None:
        super().__init__()
        self.decoder = decoder

    def weigh(self, terms: dict[str, Tensor], settings: DecoderTraining) -> dict[str, Tensor]:
        """Return the terms whose sum is minimised."""
        return weighted(terms, settings)

    def optimizers(self, settings: DecoderTraining) -> list[Optimizer]:
        """Build the optimisers of all that learns."""
        return paced_optimizers(self.decoder, settings, settings.pooled_pace)

    def fit(
        self,
        heads: Heads,
        train: Split,
        tune: Split | None,
        settings: DecoderTraining,
        stage: Stage,
    ) -> None:
        """Run or resume the stage. `tune` serves early stopping."""
        decoder, corpus = self.decoder, train.corpus
        decoder.scale_regions.fit(train.views.sample().regions)
        if settings.start_from_heads:
            layer = heads.trunk[1].state_dict()
            decoder.project_pooled.load_state_dict({name: it / 2 for name, it in layer.items()})
        forcing = TeacherForcing(decoder, heads, train, settings)
        choice = settings.choice_weight > 0

        @mixed_precision(forcing.chances, settings.half)
        def losses(_progress: float) -> dict[str, Tensor]:
            return self.weigh(forcing.terms(settings.batch), settings)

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

        check = (lambda: tuning_loss(tune)) if tune else None
        stage.fit(self, self.optimizers(settings), losses, len(corpus.sentences), check)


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
