"""Makes the shared space's query table: the text tower's embeddings, refined on captions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...core.search.query_table import Cosines, QueryTable
from ...core.text import STOP_WORDS, singular, words
from ..data.examples import Example
from ..data.tags import read_tags
from ..optim.losses import contrastive_loss
from ..optim.padding import PAD, pad_rows
from .projection import Projection
from .text_tower import embed_texts

MOST_WORDS = 15_000
MIN_COUNT = 10  # A word in fewer captions is left to the text tower.
STEPS, BATCH, LEARNING_RATE, TEMPERATURE = 500, 768, 0.02, 0.06
CHANGE_PENALTY, WEIGHT_PENALTY, RIDGE = 1e-3, 1e-4, 0.1
LEVELS = 15  # A row's values are rounded to so many steps each way, to halve the table in the ZIP.
COSINES = Cosines(full_meaning=0.65, unrelated=0.3)


def build_shared_table(
    examples: Sequence[Example], images: Tensor, common_words: Sequence[str], checkpoints: Path
) -> QueryTable:
    """Build the table. `images` holds the examples' unit vectors in the shared space."""
    captions = [
        (image, {*map(singular, words(caption))})
        for image, example in enumerate(examples)
        for caption in example.captions
    ]
    terms = _terms(common_words)
    texts = F.normalize(embed_texts(terms, checkpoints))
    counts = Counter(stem for _, stems in captions for stem in stems)
    frequent = {
        stem: row for row, term in enumerate(terms) if counts[stem := singular(term)] >= MIN_COUNT
    }
    numbers, seen = {stem: n for n, stem in enumerate(frequent)}, [*frequent.values()]
    bags = [(image, sorted(numbers[s] for s in stems if s in numbers)) for image, stems in captions]
    bags = [(image, bag) for image, bag in bags if bag]

    texts -= texts[seen].mean(0)  # Centring both sides closes the gap between texts and images.
    rows = F.normalize(texts @ Projection.load().basis)
    shown = images[[image for image, _ in bags]]
    learnt = _fit_to_captions(rows[seen], pad_rows([bag for _, bag in bags]), shown)
    # What the captions taught carries over to all other words, as a linear map of the tower's.
    inputs, changes = texts[seen], F.normalize(learnt) - rows[seen]
    gram = inputs.t() @ inputs + RIDGE * torch.eye(inputs.size(1))
    rows = F.normalize(rows + texts @ torch.linalg.solve(gram, inputs.t() @ changes))
    rows *= learnt.norm(dim=1).quantile(0.9)  # A rare word says much, so it weighs much.
    rows[seen] = learnt
    scales = rows.abs().amax(1, keepdim=True).numpy() / LEVELS
    keys = [term.replace(" ", "_") for term in terms]
    return QueryTable(keys, (rows.numpy() / scales).round().astype(np.int8), scales, COSINES)


def _terms(common_words: Sequence[str]) -> list[str]:
    """List common words, less the plurals of others, and then the phrases to look up whole."""
    usable = dict.fromkeys(w for w in common_words if len(w) > 1 and w not in STOP_WORDS)
    singles = [word for word in usable if singular(word) == word or singular(word) not in usable]
    phrases = Path(__file__).with_name("phrases.txt").read_text("utf-8").splitlines()
    phrases += [phrase for tag in read_tags().tags for phrase in (*tag.synonyms, *tag.narrower)]
    return list(dict.fromkeys([*singles[:MOST_WORDS], *phrases]))


def _fit_to_captions(rows: Tensor, bags: Tensor, images: Tensor) -> Tensor:
    """Move and weigh the words' `rows`, so that each bag's sum picks its own image from a batch."""
    torch.manual_seed(0)
    change = torch.zeros_like(rows, requires_grad=True)
    log_weight = torch.zeros(len(rows), 1, requires_grad=True)
    optimizer = torch.optim.Adam([change, log_weight], LEARNING_RATE)
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    for _ in range(STEPS):
        batch, learnt = torch.randint(len(bags), (BATCH,)), (rows + change) * log_weight.exp()
        used = (bags[batch] != PAD).float()
        sums = F.embedding_bag(
            bags[batch].clamp(min=0), learnt, mode="sum", per_sample_weights=used
        )
        loss = contrastive_loss(images[batch], F.normalize(sums), TEMPERATURE, query_share=1)
        penalty = (
            CHANGE_PENALTY * change.square().sum() + WEIGHT_PENALTY * log_weight.square().sum()
        )
        optimizer.zero_grad()
        (loss + penalty).backward()
        optimizer.step()
        decay.step()
    return ((rows + change) * log_weight.exp()).detach()
