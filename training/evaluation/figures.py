"""Pictures for a researcher: the data's splits, training curves, and chips beside captions."""

from __future__ import annotations

import json
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..data.examples import IMAGE_PX, Example, load_pixels
from .overlap import plain

TOP_WORDS, TOP_SENTENCES, SHEET_CHIPS = 100, 4, 8


def commonest_sentences(examples: Sequence[Example]) -> dict[str, dict[str, int]]:
    """Count the commonest training captions in each split (the paper's Figure 4)."""
    counts = {split: Counter(texts) for split, texts in _captions_by_split(examples).items()}
    top = counts.get("train", Counter()).most_common(TOP_SENTENCES)
    return {text: {split: count[text] for split, count in counts.items()} for text, _ in top}


def plot_dataset(examples: Sequence[Example], compared: str, path: Path) -> None:
    """Plot each split's use of the `compared` split's commonest words (Figure 3), and Figure 4."""
    texts = _captions_by_split(examples)
    counts = {split: Counter(" ".join(captions).split()) for split, captions in texts.items()}
    words = [word for word, _ in counts[compared].most_common(TOP_WORDS)]
    figure = Figure((13, 2 * len(counts) + 2), layout="constrained")
    *panels, below = figure.subplots(len(counts) + 1)
    for axes, (split, count) in zip(panels, counts.items()):
        axes.sharey(panels[0])
        axes.bar(range(len(words)), [count[word] / count.total() for word in words])
        axes.set(xticks=[], xmargin=0.005, ylabel="share of words")
        about = f"{len(texts[split]):,} captions, {len(set(texts[split])):,} distinct"
        axes.set_title(f"{split}: {about}, {len(count):,} words", loc="left", parse_math=False)
    panels[-1].set_xticks(range(len(words)), words, rotation=90, fontsize=7)
    if sentences := commonest_sentences(examples):
        cells = [[text, *map(str, row.values())] for text, row in sentences.items()]
        widths = [0.6] + [0.1] * len(counts)
        header = ["commonest training captions", *counts]
        below.table(cells, colLabels=header, colWidths=widths, cellLoc="left", loc="center")
    below.axis("off")
    figure.savefig(path, dpi=80)


def plot_curves(logs: Mapping[str, Path], path: Path) -> None:
    """Plot a panel for each stage's log: the terms of its loss, and the loss on `tune`."""
    columns = min(4, len(logs))
    rows = -(-len(logs) // columns)
    figure = Figure((4 * columns, 2.8 * rows), layout="constrained")
    for number, (title, log) in enumerate(logs.items(), 1):
        axes = figure.add_subplot(rows, columns, number, yscale="log", xlabel="step")
        # A resumed stage repeats the steps since its checkpoint.
        lines = {
            entry["step"]: entry for entry in map(json.loads, log.read_text("utf-8").splitlines())
        }
        for name in sorted(
            {key for entry in lines.values() for key in entry} - {"step", "cpu_seconds"}
        ):
            steps = sorted(step for step, line in lines.items() if name in line)
            values = [abs(lines[step][name]) + 1e-6 for step in steps]
            axes.plot(steps, values, "o-" if name == "tune" else "-", label=name)
        axes.set_title(textwrap.fill(title, 44), fontsize=9, parse_math=False)
        axes.legend(fontsize=7)
    figure.savefig(path, dpi=80)


def sheet_rows(count: int) -> list[int]:
    """Return the evenly spaced indices of the images that a sheet shows."""
    return np.unique(np.linspace(0, count - 1, SHEET_CHIPS, dtype=int)).tolist()


def plot_sheet(
    examples: Sequence[Example], captions_by_model: Mapping[str, Sequence[str]], path: Path
) -> None:
    """Plot each chip beside its first reference and each model's caption."""
    height = max(1.8, 0.2 * (len(captions_by_model) + 2))
    figure = Figure((14, height * len(examples)), layout="constrained")
    grid = figure.subplots(len(examples), 3, width_ratios=[2, 3, 9], squeeze=False)
    for row, (chip, panels) in enumerate(zip(load_pixels(examples, IMAGE_PX), grid)):
        lines = {"reference": examples[row].captions[0]} | {
            name: captions[row] for name, captions in captions_by_model.items()
        }
        panels[0].imshow(chip)
        for axes, column in zip(panels[1:], ([*lines], [*lines.values()])):
            text = "\n".join(textwrap.shorten(line, 125) for line in column)
            axes.text(0, 0.5, text, va="center", fontsize=9, parse_math=False, in_layout=False)
        for axes in panels:
            axes.axis("off")
    figure.savefig(path, dpi=80)


def _captions_by_split(examples: Sequence[Example]) -> dict[str, list[str]]:
    """Group captions by published split: `tune` rejoins `train`, unless it is a copy of `val`."""
    elsewhere = {example.path for example in examples if example.split != "tune"}
    texts: dict[str, list[str]] = {}
    for example in examples:
        if example.split != "tune" or example.path not in elsewhere:
            split = "train" if example.split == "tune" else example.split
            texts.setdefault(split, []).extend(map(plain, example.captions))
    return texts
