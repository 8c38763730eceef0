"""BLEU, ROUGE-L and CIDEr through pycocoevalcap, and diversity. They need only Python."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import BleuScorer
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from .bootstrap import Score, draws, mean_score

References = Sequence[Sequence[str]]
ByImage = dict[int, list[str]]


def plain(text: str) -> str:
    """Lower case without punctuation. The references' spelling is left as it is."""
    return " ".join(re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*|'s", text.lower()))


def as_coco(captions: Sequence[str], references: References) -> tuple[ByImage, ByImage]:
    """The two arguments of pycocoevalcap's scorers."""
    theirs = {i: [plain(text) for text in texts] for i, texts in enumerate(references)}
    return theirs, {i: [plain(caption)] for i, caption in enumerate(captions)}


def cider_by_image(captions: Sequence[str], references: References) -> np.ndarray:
    """CIDEr weighs words by the set that it is given, so pass a whole split."""
    return Cider().compute_score(*as_coco(captions, references))[1]


def overlap_scores(captions: Sequence[str], references: References) -> dict[str, Score]:
    """The scores of one split."""
    theirs, ours = as_coco(captions, references)
    return {
        **_bleu(theirs, ours),
        "ROUGE-L": mean_score(Rouge().compute_score(theirs, ours)[1]),
        "CIDEr": mean_score(cider_by_image(captions, references)),
    }


def diversity(captions: Sequence[str], training: Iterable[str]) -> dict[str, float]:
    """Distinct words and word pairs for each word said, and distinct and novel captions' shares.

    A draw with replacement repeats captions, so these have no bootstrap interval.
    """
    texts, seen = [plain(caption) for caption in captions], set(map(plain, training))
    said = [text.split() for text in texts]
    count = max(1, sum(map(len, said)))
    shares = {
        "Div-1": len({word for words in said for word in words}) / count,
        "Div-2": len({pair for words in said for pair in zip(words, words[1:])}) / count,
        "distinct": len(set(texts)) / len(texts),
        "novel": sum(text not in seen for text in texts) / len(texts),
    }
    return {name: round(share, 4) for name, share in shares.items()}


def _bleu(theirs: ByImage, ours: ByImage) -> dict[str, Score]:
    """BLEU pools its counts over the split, so each draw pools them again."""
    scorer = BleuScorer()
    for image, (caption,) in ours.items():
        scorer += caption, theirs[image]
    whole, _ = scorer.compute_score("closest")
    counts = [
        [it["testlen"], _closest(it["reflen"], it["testlen"]), *it["correct"], *it["guess"]]
        for it in scorer.ctest
    ]
    length, wanted, right, guessed = np.split(draws(len(ours)) @ counts + 1e-9, [1, 2, 6], axis=1)
    precision = (right / (guessed + 1e-3)).cumprod(1) ** (1 / np.arange(1, 5))
    drawn = precision * np.exp(np.minimum(0, 1 - wanted / length))
    return {f"BLEU-{n + 1}": Score.of(whole[n], drawn[:, n]) for n in range(4)}


def _closest(lengths: list[int], length: int) -> int:
    return min(lengths, key=lambda other: (abs(other - length), other))
