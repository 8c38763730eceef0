"""Finds each image's consensus caption: the best fit to similar images (Devlin et al. 2015).

An image's own captions are one draw from all that its labellers might have said. A decoder that
predicts vectors averages those draws, and the mean of several sentences is not the best of them.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from ...models.network.heads import SceneHeads, TagHeads
from ..data.corpus import Corpus
from ..data.views import Views

NEIGHBOURS, TEMPERATURE = 100, 0.1
SHARPNESS, RIDGE = 1.5, 0.3


@torch.no_grad()
def consensus_sentences(
    corpus: Corpus, views: Views, heads: SceneHeads | TagHeads, regression_share: float = 0.0
) -> Tensor:
    """Return, for each image, the row of `corpus.sentences` in its style with the best CIDEr.

    The expected CIDEr is estimated in two ways, which err differently: from the image's neighbours
    in the search space and, for `regression_share`, by a regression on the backbone's features.
    """
    images = torch.arange(len(corpus.examples), device=corpus.device)
    pooled = views.pooled(images, unaltered_share=1)
    embeddings, features = heads.eval().embed(pooled).cpu(), heads.scale(pooled).cpu()
    best, styles = torch.zeros(len(images), dtype=torch.long), corpus.style.cpu()
    for style in styles[corpus.sentence_image[~corpus.is_plain].cpu()].unique():
        members = (styles == style).nonzero()[:, 0]
        rows = (styles[corpus.sentence_image.cpu()] == style).nonzero()[:, 0]
        distinct = {corpus.texts[row]: row for row in rows.tolist()}
        weights = _neighbour_weights(embeddings[members])
        if regression_share:
            weights = weights.to_dense().lerp(_ridge_weights(features[members]), regression_share)
        tables = corpus.cider.against_all(list(distinct))
        expected = torch.cat([weights @ scores[members] for scores in tables], dim=1)
        best[members] = torch.tensor(list(distinct.values()))[expected.argmax(1)]
    return best.to(corpus.device)


def _neighbour_weights(embeddings: Tensor) -> Tensor:
    """Return sparse (images, images) softmax weights on each image's nearest neighbours."""
    similarity = embeddings @ embeddings.t()
    nearest, columns = similarity.topk(min(NEIGHBOURS, len(similarity)))
    return similarity.zero_().scatter(1, columns, (nearest / TEMPERATURE).softmax(1)).to_sparse()


def _ridge_weights(features: Tensor) -> Tensor:
    """Return the (images, images) weights of leave-one-out kernel ridge regression.

    With the image left in, half of its fit would be its own captions, whose noise this removes.
    """
    directions = F.normalize(features - features.mean(0))
    kernel = (SHARPNESS * (directions @ directions.t() - 1)).exp()
    fit = torch.linalg.solve(kernel + RIDGE * torch.eye(len(kernel)), kernel)
    others = 1 - fit.diagonal()
    return fit.fill_diagonal_(0) / others[:, None]
