"""Training the decoder by teacher forcing, with the loss of equation 8."""

from __future__ import annotations

import torch
from torch import Tensor

from ..models.decoder import Decoder
from .corpus import MIXED_STYLE, PAD, Corpus
from .loop import Stage, adamw
from .losses import caption_losses
from .recipe import DecoderTraining
from .views import Views


def train_decoder(
    decoder: Decoder, corpus: Corpus, views: Views, settings: DecoderTraining, stage: Stage
) -> None:
    """Run or resume the stage."""
    decoder.word_vectors.copy_(corpus.word_vectors())
    decoder.scale_regions.fit(views.sample().regions)
    decoder.scale_pooled.fit(views.sample().pooled)
    decoder.dropout.p, decoder.feature_dropout.p = settings.dropout, settings.feature_dropout

    def losses(_progress: float) -> dict[str, Tensor]:
        rows = corpus.draw(corpus.sentences, settings.batch)
        rows = rows[(corpus.sentences[rows] != PAD).sum(1).argsort(descending=True, stable=True)]
        images, sentences = corpus.sentence_image[rows], corpus.sentences[rows]
        going = [count for count in (sentences[:, 1:] != PAD).sum(0).tolist() if count]
        sentences = sentences[:, : len(going) + 1]
        mixed = torch.rand(len(rows), device=rows.device) < settings.mixed_style_share
        style = torch.where(mixed, corpus.styles.index(MIXED_STYLE), corpus.style[images])
        features, targets = views.draw(images), sentences[:, 1:]
        token, sentence, image = caption_losses(
            decoder(features, style, sentences[:, :-1], going),
            decoder.word_vectors[targets],
            targets != PAD,
            features.image,
        )
        return {
            "token": settings.token_weight * token,
            "sentence": settings.sentence_weight * sentence,
            "image": settings.image_weight * image,
        }

    stage.fit(decoder, [adamw(list(decoder.parameters()), settings)], losses)
