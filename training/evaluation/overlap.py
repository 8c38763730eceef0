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
    """Lower the case and drop punctuation. Spelling is left as it is."""
    return " ".join(re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*|'s", text.lower()))


def as_coco(captions: Sequence[str], references: References) -> tuple[ByImage, ByImage]:
    """Return the references and the candidates as pycocoevalcap's scorers take them."""
    reference_texts = {i: [plain(text) for text in texts] for i, texts in enumerate(references)}
    return reference_texts, {i: [plain(caption)] for i, caption in enumerate(captions)}


def cider_by_image(captions: Sequence[str], references: References) -> np.ndarray:
    """Return each image's CIDEr. N-gram weights come from the set, so pass a whole split."""
    return Cider().compute_score(*as_coco(captions, references))[1]


def overlap_scores(captions: Sequence[str], references: References) -> dict[str, Score]:
    """Compute BLEU 1 to 4, ROUGE-L and CIDEr for one split."""
    reference_texts, candidates = as_coco(captions, references)
    return {
        **_bleu(reference_texts, candidates),
        "ROUGE-L": mean_score(Rouge().compute_score(reference_texts, candidates)[1]),
        "CIDEr": mean_score(cider_by_image(captions, references)),
    }


def diversity(captions: Sequence[str], training: Iterable[str]) -> dict[str, float]:
    """Compute Div-1 and Div-2, and the shares of distinct and of novel captions.

    A draw with replacement repeats captions, so these have no bootstrap interval.
    """
    texts, seen = [plain(caption) for caption in captions], set(map(plain, training))
    tokenized = [text.split() for text in texts]
    count = max(1, sum(map(len, tokenized)))
    shares = {
        "Div-1": len({word for words in tokenized for word in words}) / count,
        "Div-2": len({pair for words in tokenized for pair in zip(words, words[1:])}) / count,
        "distinct": len(set(texts)) / len(texts),
        "novel": sum(text not in seen for text in texts) / len(texts),
    }
    return {name: round(share, 4) for name, share in shares.items()}


def _bleu(reference_texts: ByImage, candidates: ByImage) -> dict[str, Score]:
    """Compute BLEU 1 to 4. It pools counts over the split, so each resample pools them again."""
    scorer = BleuScorer()
    for image, (caption,) in candidates.items():
        scorer += caption, reference_texts[image]
    whole, _ = scorer.compute_score("closest")
    counts = [
        [
            image_counts["testlen"],
            _closest(image_counts["reflen"], image_counts["testlen"]),
            *image_counts["correct"],
            *image_counts["guess"],
        ]
        for image_counts in scorer.ctest
    ]
    length, reference_length, right, proposed = np.split(
        draws(len(candidates)) @ counts + 1e-9, [1, 2, 6], axis=1
    )
    precision = (right / (proposed + 1e-3)).cumprod(1) ** (1 / np.arange(1, 5))
    drawn = precision * np.exp(np.minimum(0, 1 - reference_length / length))
    return {f"BLEU-{n + 1}": Score.of(whole[n], drawn[:, n]) for n in range(4)}


def _closest(lengths: list[int], length: int) -> int:
    return min(lengths, key=lambda other: (abs(other - length), other))
