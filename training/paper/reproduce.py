"""Runs a study, and writes its table, its training curves and a sheet of its captions."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from ..data.datasets import read_examples
from ..data.examples import Example
from ..data.word_vectors import WordVectors
from ..evaluation.bootstrap import Score, mean_score
from ..evaluation.evaluate import by_dataset, flatten, training_captions
from ..evaluation.figures import plot_curves, plot_sheet, sheet_rows
from ..evaluation.overlap import cider_by_image, diversity, overlap_scores
from ..evaluation.semantic import METRICS, semantic_scores
from ..optim.device import choose_device
from ..stages.selection import select_examples
from .study import Result, Row, read_study, run_row

COLUMNS = ("BLEU-1", "BLEU-4", "METEOR", "ROUGE-L", "SPICE", "BERTScore", "CIDEr")


def reproduce(  # noqa: PLR0913
    study: str,
    data: Path,
    glove: Path | str,
    output: Path,
    *,
    checkpoints: Path | None = None,
    full: bool = False,
    download: bool = False,
    skip: Collection[str] = (),
    device: str = "auto",
    notice: Callable[[str], None] = lambda _: None,
) -> str:
    """Train and score each row of a bundled study or a TOML file, and return Markdown tables."""
    rows, device = read_study(study, full=full), choose_device(device, notice)
    examples, vectors = read_examples(data), WordVectors.find(glove)
    work = checkpoints or output / "checkpoints"
    reproduction = Reproduction(examples, vectors, output, work, device, download, skip)
    return reproduction.run(Path(study).stem, rows, notice)


@dataclass(frozen=True)
class Reproduction:
    """What the rows of a study share. Finished stages, rows and scores are never made again."""

    examples: Sequence[Example]
    glove: WordVectors
    output: Path
    checkpoints: Path
    device: str = "cpu"
    download: bool = False
    skip: Collection[str] = ()

    def run(self, name: str, rows: Sequence[Row], notice: Callable[[str], None]) -> str:
        """Return the study as Markdown. `notice` gets a line as each row finishes."""
        self.output.mkdir(parents=True, exist_ok=True)
        tables = []
        for dataset, group in groupby(rows, lambda row: row.recipe.dataset):
            results = []
            for row in (chosen := list(group)):
                results.append(self._result(row))
                notice(f"{dataset}, {row.name}: CIDEr {results[-1]['CIDEr']}")
            self._add_semantic_scores(chosen, results)
            self._draw(f"{name}-{dataset}", chosen, results)
            tables.append(f"{dataset} {chosen[0].split}\n\n{_table(chosen, results)}")
        (self.output / f"{name}.md").write_text(text := "\n\n".join(tables), "utf-8")
        return text

    def _result(self, row: Row) -> Result:
        if (file := row.file(self.output)).exists():
            return json.loads(file.read_bytes())
        examples = select_examples(row.recipe, self.examples)
        result = run_row(row, examples, self.glove, self.checkpoints, self.device)
        captions, references = result["captions"], self._references(row, row.split)
        tuned = cider_by_image(result.pop("tune_captions"), self._references(row, "tune"))
        scores: dict[str, Score | float] = {
            **overlap_scores(captions, references),
            **diversity(captions, training_captions(examples)),
            "tune CIDEr": mean_score(tuned),
        }
        by_image = cider_by_image(captions, references).round(4).tolist()
        return self._save(row, flatten(scores) | result | {"cider_by_image": by_image})

    def _add_semantic_scores(self, rows: Sequence[Row], results: Sequence[Result]) -> None:
        for name in (name for name in METRICS if name not in self.skip):
            unscored = [
                (row, result)
                for row, result in zip(rows, results)
                if name not in result["intervals"]
            ]
            if not unscored:
                continue
            found = semantic_scores(
                [result["captions"] for _, result in unscored],
                self._references(rows[0], rows[0].split),
                download=self.download,
                skip=METRICS.keys() - {name},
            )
            for (row, result), scores in zip(unscored, map(flatten, found)):
                result["intervals"] |= scores.pop("intervals")
                result.update(scores)
                self._save(row, result)

    def _draw(self, stem: str, rows: Sequence[Row], results: Sequence[Result]) -> None:
        logs: dict[Path, str] = {}
        for row, result in zip(rows, results):
            for log in result["cpu_seconds"]:
                logs.setdefault(self.checkpoints / log, f"{row.name}: {log.split('-')[0]}")
        if titled := {title: log for log, title in logs.items() if log.exists()}:
            plot_curves(titled, self.output / f"{stem}-curves.png")
        examples = self._split(rows[0], rows[0].split)
        shown = sheet_rows(len(examples))
        captions = {
            row.name: [result["captions"][i] for i in shown] for row, result in zip(rows, results)
        }
        plot_sheet([examples[i] for i in shown], captions, self.output / f"{stem}-captions.png")

    def _split(self, row: Row, split: str) -> list[Example]:
        return by_dataset(select_examples(row.recipe, self.examples), split)[row.recipe.dataset]

    def _references(self, row: Row, split: str) -> list[tuple[str, ...]]:
        return [example.captions for example in self._split(row, split)]

    def _save(self, row: Row, result: Result) -> Result:
        draft = row.file(self.output).with_suffix(".draft")
        draft.write_text(json.dumps(result), "utf-8")
        draft.replace(row.file(self.output))
        return result


def _table(rows: Sequence[Row], results: Sequence[Result]) -> str:
    by_name = {row.name: result for row, result in zip(rows, results)}
    cells = [_cells(row, result, by_name.get(row.against)) for row, result in zip(rows, results)]
    lines = [list(cells[0]), ["---"] * len(cells[0]), *(list(row.values()) for row in cells)]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    missing = {
        f"{name} is {result[name]}"
        for result in results
        for name in METRICS
        if isinstance(result.get(name), str)
    }
    return "\n\n".join([table, *sorted(missing)])


def _cells(row: Row, result: Result, other: Result | None) -> dict[str, str]:
    def figure(name: str) -> str:
        value = result.get(name)
        text = f"{value:.{2 if name == 'CIDEr' else 3}f}" if isinstance(value, float) else "n/a"
        return f"{text} ({row.paper[name]:g})" if name in row.paper else text

    gain = ""
    if other:
        pairs = zip(result["cider_by_image"], other["cider_by_image"])
        gain = "{:+.2f} [{:+.2f}, {:+.2f}]".format(*mean_score([a - b for a, b in pairs]))
    weights = ", ".join(f"{weight:.2f}" for weight in result["loss_weights"])
    return {
        "Model": f"{row.name} ({weights})" if weights else row.name,
        **{name: figure(name) for name in COLUMNS},
        "95% interval": "{:.2f} to {:.2f}".format(*result["intervals"]["CIDEr"]),
        "Gain": gain,
        "Tune CIDEr": f"{result['tune CIDEr']:.2f}",
        "Distinct": f"{result['distinct']:.0%}",
        "Novel": f"{result['novel']:.0%}",
        "Size": f"{result['numbers'] / 1e6:.1f}M",
        "Captions/s": f"{result['captions_per_second']:,}",
        "CPU minutes": f"{sum(result['cpu_seconds'].values()) / 60:.1f}",
    }
