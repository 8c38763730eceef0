"""Trains the scene heads on frozen features, with a tower that maps words into their space."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...models.network.heads import SceneHeads
from ..data.corpus import Corpus
from ..data.views import Views
from ..optim.loop import Stage, adamw
from ..optim.losses import contrastive_loss, scene_loss
from ..optim.padding import PAD
from ..optim.precision import mixed_precision
from ..recipe import HeadsTraining

NEIGHBOURS = 8
SWAP_SHARE = 0.15
WORD_NOISE = 0.4


class SearchTowers(nn.Module):
    """The image heads, and the network that maps a GloVe vector into their search space.

    A query is the sum of its words' rows, so a row's length is the word's weight.
    """

    def __init__(self, heads: SceneHeads, word_dim: int) -> None:
        super().__init__()
        self.heads, self.gain = heads, word_dim**0.5
        self.words = nn.Sequential(
            nn.Linear(word_dim, 1024),
            nn.SiLU(),
            nn.Dropout(0.1),
            nn.Linear(1024, heads.search.out_features),
        )

    def rows(self, vectors: Tensor) -> Tensor:
        """Map (words, word_dim) unit GloVe vectors to (words, embedding_dim) query rows."""
        vectors = vectors * self.gain
        if self.training:
            vectors = vectors + WORD_NOISE * torch.randn_like(vectors)
        return self.words(vectors)


def train_scene_heads(
    towers: SearchTowers, corpus: Corpus, views: Views, settings: HeadsTraining, stage: Stage
) -> None:
    """Run or resume the stage."""
    towers.heads.scale.fit(views.subsample().pooled)
    towers.heads.set_dropout(settings.feature_dropout, settings.dropout)
    stop, neighbours = corpus.is_stop_word, _unseen_neighbours(corpus)
    weights = caption_sampling_weights(corpus, settings)

    def query(bags: Tensor, keep: Tensor) -> Tensor:
        # Swapping in near words that no caption uses teaches synonyms such as "marina".
        swapped = neighbours[bags, torch.randint_like(bags, neighbours.size(1))]
        bags = torch.where(torch.rand_like(bags, dtype=torch.float) < SWAP_SHARE, swapped, bags)
        distinct, places = bags[keep].unique(return_inverse=True)  # Each word is mapped once.
        rows = towers.rows(corpus.glove_vectors[distinct]).float()[places]
        summed = rows.new_zeros(len(bags), rows.size(1)).index_add(0, keep.nonzero()[:, 0], rows)
        return F.normalize(summed, dim=-1)

    @mixed_precision(weights, settings.half)
    def losses(_progress: float) -> dict[str, Tensor]:
        images = corpus.draw(corpus.scene, stage.schedule.batch // 2)
        logits, _ = towers.heads(views.pooled(images))
        rows = weights.multinomial(stage.schedule.batch, replacement=True)
        bags = corpus.bags[rows]
        _, embeddings = towers.heads(views.pooled(corpus.bag_image[rows], settings.unaltered_share))
        content = (bags != PAD) & ~stop[bags]
        # People type a word or two, so each caption also yields a query that short.
        priority = torch.rand_like(bags, dtype=torch.float) + content
        picks = priority.topk(min(2, bags.size(1))).indices
        keep = content.gather(1, picks)
        keep[::2, 1:] = False
        caption, keywords = (
            contrastive_loss(embeddings, queries, settings.temperature, settings.query_share)
            for queries in (query(bags, content), query(bags.gather(1, picks), keep))
        )
        return {
            "scene": scene_loss(logits, corpus.scene[images]),
            "caption": caption,
            "keywords": settings.keyword_weight * keywords,
        }

    stage.fit(towers, [adamw(list(towers.parameters()), stage.schedule)], losses, len(corpus.bags))


def caption_sampling_weights(corpus: Corpus, settings: HeadsTraining) -> Tensor:
    """Return the relative weight with which the search loss draws each caption."""
    _, sentence, repeats = corpus.bags.unique(dim=0, return_inverse=True, return_counts=True)
    return repeats[sentence].float() ** -settings.rarity


def style_priors(corpus: Corpus) -> Tensor:
    """Return what each style adds to the scene logits.

    A data set's style favours the kinds of scene that the data set has. The mixed style, which has
    no images of its own, favours none.
    """
    known = corpus.scene != PAD
    counts = torch.full((len(corpus.styles), len(corpus.scenes)), 0.5, device=corpus.device)
    counts.index_put_((corpus.style[known], corpus.scene[known]), counts.new_ones(()), True)
    return (counts / counts.sum(0)).log().log_softmax(1)


def _unseen_neighbours(corpus: Corpus) -> Tensor:
    """Return (GloVe words, NEIGHBOURS) ids: near words that captions rarely or never use."""
    vectors = corpus.glove_vectors
    used = corpus.bags[corpus.bags != PAD].unique()
    similarity = vectors[used] @ vectors.t()
    similarity[:, [corpus.glove.index[word] for word in corpus.vocabulary[1:]]] = -1
    nearest = similarity.topk(min(NEIGHBOURS, len(vectors)))
    table = torch.zeros(
        len(vectors), nearest.indices.size(1), dtype=torch.long, device=corpus.device
    )
    table[used] = torch.where(nearest.values > 0.45, nearest.indices, used[:, None])
    return table
