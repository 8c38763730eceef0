"""Training the small heads on frozen features, and the side of search that reads words."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core.search.query_table import QueryTable, to_int8
from ...core.text import STOP_WORDS
from ...models.network.encoder import Encoder
from ...models.network.network import Heads
from ..data.corpus import Corpus
from ..data.examples import MIXED_STYLE
from ..data.views import Views
from ..optim.loop import Stage, adamw
from ..optim.losses import contrastive_loss, mean_word_loss, scene_loss
from ..optim.padding import PAD
from ..optim.precision import mixed_precision
from ..recipe import HeadsTraining

NEIGHBOURS = 8
ORDINARY = ("farmland", "forest", "meadow", "residential area", "road", "river", "industrial area")
USES = ("resort", "school")  # What buildings are for, which one tile seldom shows.
MIXED_ODDS = dict.fromkeys(ORDINARY, 4.0) | dict.fromkeys(USES, 0.2)
SWAP_SHARE = 0.15
WORD_NOISE = 0.4
COMMON_COUNT, KIN_TEMPERATURE = 20, 0.05


class SearchTowers(nn.Module):
    """The image heads, and the network that maps a GloVe vector into their search space.

    A query is the sum of its words' rows, so a row's length is the word's weight.
    """

    def __init__(self, heads: Heads, word_dim: int) -> None:
        super().__init__()
        self.heads, self.gain = heads, word_dim**0.5
        self.words = nn.Sequential(
            nn.Linear(word_dim, 1024),
            nn.SiLU(),
            nn.Dropout(0.1),
            nn.Linear(1024, heads.search.out_features),
        )

    def rows(self, vectors: Tensor) -> Tensor:
        """The query table's rows for unit GloVe vectors."""
        vectors = vectors * self.gain
        if self.training:
            vectors = vectors + WORD_NOISE * torch.randn_like(vectors)
        return self.words(vectors)


def train_heads(
    towers: SearchTowers, corpus: Corpus, views: Views, settings: HeadsTraining, stage: Stage
) -> None:
    """Run or resume the stage."""
    towers.heads.scale.fit(views.sample().pooled)
    towers.heads.set_dropout(settings.feature_dropout, settings.dropout)
    stop, neighbours = _stop_words(corpus), _unseen_neighbours(corpus)
    chances = caption_chances(corpus, settings)

    def query(bags: Tensor, keep: Tensor) -> Tensor:
        # Swapping in near words that no caption uses teaches synonyms such as "marina".
        swapped = neighbours[bags, torch.randint_like(bags, neighbours.size(1))]
        bags = torch.where(torch.rand_like(bags, dtype=torch.float) < SWAP_SHARE, swapped, bags)
        distinct, places = bags[keep].unique(return_inverse=True)  # Each word is mapped once.
        rows = towers.rows(corpus.glove_vectors[distinct]).float()[places]
        summed = rows.new_zeros(len(bags), rows.size(1)).index_add(0, keep.nonzero()[:, 0], rows)
        return F.normalize(summed, dim=-1)

    @mixed_precision(chances, settings.half)
    def losses(_progress: float) -> dict[str, Tensor]:
        images = corpus.draw(corpus.scene, stage.schedule.batch // 2)
        logits, _ = towers.heads(views.pooled(images))
        rows = chances.multinomial(stage.schedule.batch, replacement=True)
        bags = corpus.bags[rows]
        _, embeddings = towers.heads(views.pooled(corpus.bag_image[rows], settings.unaltered_share))
        content = (bags != PAD) & ~stop[bags]
        # People type a word or two, so each caption also yields a query that short.
        picks = (torch.rand_like(bags, dtype=torch.float) + content).topk(min(2, bags.size(1)))[1]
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


def caption_chances(corpus: Corpus, settings: HeadsTraining) -> Tensor:
    """How often search draws each caption, relative to the others."""
    _, sentence, repeats = corpus.bags.unique(dim=0, return_inverse=True, return_counts=True)
    stock = corpus.has_stock_captions[corpus.bag_image]
    chances = repeats[sentence].float() ** -settings.rarity
    return torch.where(stock, settings.stock_weight * chances, chances)


def style_priors(corpus: Corpus) -> Tensor:
    """What each style adds to the scene logits.

    A data set's style favours the kinds of scene that the data set has. The mixed style is for
    real ground, most of which is ordinary land cover and little of which is airports or stadiums.
    """
    known = corpus.scene != PAD
    counts = torch.full((len(corpus.styles), len(corpus.scenes)), 0.5, device=corpus.device)
    counts.index_put_((corpus.style[known], corpus.scene[known]), counts.new_ones(()), True)
    overall = counts.sum(0)
    counts[corpus.styles.index(MIXED_STYLE)] = counts.new_tensor(
        [MIXED_ODDS.get(scene.name, 1.0) for scene in corpus.scenes]
    )
    return (counts / overall).log().log_softmax(1)


def query_table(towers: SearchTowers, corpus: Corpus) -> QueryTable:
    """The query side of search."""
    return QueryTable(corpus.glove.words, *to_int8(_query_rows(towers, corpus).cpu().numpy()))


@torch.no_grad()
def _query_rows(towers: SearchTowers, corpus: Corpus) -> Tensor:
    """A row for each GloVe word. One that captions rarely use leans towards its common kin."""
    rows = towers.eval().rows(corpus.glove_vectors)
    counts = corpus.bags[corpus.bags != PAD].bincount(minlength=len(rows))
    common = (counts >= COMMON_COUNT) & ~_stop_words(corpus)
    if not common.any():
        return rows
    centred = F.normalize(corpus.glove_vectors - corpus.glove_vectors.mean(0))
    likeness = centred @ centred[common].t() / KIN_TEMPERATURE
    kin = (likeness + rows[common].norm(dim=1).log()).softmax(1) @ rows[common]
    leaning = F.normalize(F.normalize(rows) + F.normalize(kin)) * rows.norm(dim=1, keepdim=True)
    return torch.where(counts[:, None] < COMMON_COUNT // 4, leaning, rows)


def train_word_head(encoder: Encoder, corpus: Corpus, views: Views, stage: Stage) -> None:
    """The paper's fine-tuning, for a frozen backbone: only the head into word space learns."""

    def losses(_progress: float) -> dict[str, Tensor]:
        rows = corpus.draw(corpus.bags, stage.schedule.batch)
        image = F.normalize(encoder.head(views.pooled(corpus.bag_image[rows])), dim=-1)
        return {"caption": mean_word_loss(image, corpus.mean_word_vectors(rows))}

    stage.fit(
        encoder.head,
        [adamw(list(encoder.head.parameters()), stage.schedule)],
        losses,
        len(corpus.bags),
    )


def _stop_words(corpus: Corpus) -> Tensor:
    return torch.tensor([word in STOP_WORDS for word in corpus.glove.words], device=corpus.device)


def _unseen_neighbours(corpus: Corpus) -> Tensor:
    """For each GloVe word that captions use, the nearest words that they rarely or never do."""
    vectors = corpus.glove_vectors
    used = corpus.bags[corpus.bags != PAD].unique()
    likeness = vectors[used] @ vectors.t()
    likeness[:, [corpus.glove.index[word] for word in corpus.vocabulary[1:]]] = -1
    nearest = likeness.topk(min(NEIGHBOURS, len(vectors)))
    table = torch.zeros(len(vectors), nearest[1].size(1), dtype=torch.long, device=corpus.device)
    table[used] = torch.where(nearest[0] > 0.45, nearest[1], used[:, None])
    return table
