"""Writes the figures of a data set, of some models' captions and of a training run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...core.errors import TrainingError
from ...models.folder import ModelFolder
from ...models.inference.captioner import LocalCaptioner
from ..data.datasets import read_examples
from .evaluate import by_dataset, describe
from .figures import plot_curves, plot_dataset, plot_sheet, sheet_rows


def write_report(
    data: Path, split: str, output: Path, models: Sequence[str], checkpoints: Path | None
) -> Iterator[Path]:
    """Yield each picture as it is written."""
    everything = [example for example in read_examples(data) if example.captions]
    folders = {name: ModelFolder.find(name) for name in models}
    output.mkdir(parents=True, exist_ok=True)
    for dataset, examples in by_dataset(everything, split).items():
        whole = [example for example in everything if example.dataset == dataset]
        plot_dataset(
            whole, "train" if split == "tune" else split, path := output / f"{dataset}.png"
        )
        yield path
        shown = [examples[row] for row in sheet_rows(len(examples))]
        captions = {
            name: [chips[0].caption for chips in describe(model, LocalCaptioner(model), shown)]
            for name, model in folders.items()
        }
        plot_sheet(shown, captions, path := output / f"{dataset}-captions.png")
        yield path
    if checkpoints:
        if not (logs := {log.stem: log for log in sorted(checkpoints.glob("*.jsonl"))}):
            raise TrainingError(f"{checkpoints} holds no logs. Give a training run's checkpoints.")
        plot_curves(logs, path := output / "curves.png")
        yield path
