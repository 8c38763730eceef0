"""Trains the encoder's head into word space, where the backbone is frozen."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional as F

from ...models.network.encoder import Encoder
from ..data.corpus import Corpus
from ..data.views import Views
from ..optim.loop import Stage, adamw
from ..optim.losses import mean_word_loss


def train_word_head(encoder: Encoder, corpus: Corpus, views: Views, stage: Stage) -> None:
    """Run or resume the stage, which minimises equation 1."""

    def losses(_progress: float) -> dict[str, Tensor]:
        rows = corpus.draw(corpus.bags, stage.schedule.batch)
        image = F.normalize(encoder.head(views.pooled(corpus.bag_image[rows])), dim=-1)
        return {"caption": mean_word_loss(image, corpus.mean_word_vectors(rows))}

    optimizer = adamw(list(encoder.head.parameters()), stage.schedule)
    stage.fit(encoder.head, [optimizer], losses, len(corpus.bags))
