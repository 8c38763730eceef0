"""Adds GradNorm, SCST, the paper's augmentations and the baselines to the trainer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...models.network.baselines.whole_caption import Retrieval, Template
from ...models.network.decoder import NeuralDecoder
from ..recipe import DecoderTraining
from ..stages.trainer import Trainer
from .augment import paper_augment
from .baselines import fill_retrieval, train_template
from .gradnorm import GradNormLearner
from .scst import train_scst


class PaperTrainer(Trainer):
    """Runs any recipe, including those that `uses_paper_methods`."""

    _paper_augment = staticmethod(paper_augment)
    loss_weights: Sequence[float] = ()  # The weights of `TERMS` that GradNorm found, if it ran.

    def _train_decoder(self, settings: DecoderTraining) -> None:
        decoder = self.network.decoder
        if isinstance(decoder, Retrieval):
            fill_retrieval(decoder, self.train)
        elif isinstance(decoder, Template):
            if not (stage := self._decoder_stage("template", settings)).restore(decoder):
                train_template(decoder, self.train, stage)
        elif isinstance(decoder, NeuralDecoder):
            if settings.gradnorm:
                settings = self._find_loss_weights(decoder, settings)
            super()._train_decoder(settings)
            if not (stage := self._stage("scst", self.recipe.scst)).restore(decoder):
                max_words = self.spec.decoding.max_words
                train_scst(decoder, self.network.heads, self.train, max_words, stage)

    def _find_loss_weights(
        self, decoder: NeuralDecoder, settings: DecoderTraining
    ) -> DecoderTraining:
        """Train once with GradNorm, reset the decoder, and return settings with those weights."""
        untrained = {name: tensor.clone() for name, tensor in decoder.state_dict().items()}
        self._teacher_force(learner := GradNormLearner(decoder), "gradnorm", settings)
        decoder.load_state_dict(untrained)
        self.loss_weights = [round(weight, 2) for weight in learner.balance.rescaled().tolist()]
        token, sentence, image = self.loss_weights
        return replace(
            settings,
            gradnorm=False,
            token_weight=token,
            sentence_weight=sentence,
            image_weight=image,
        )
