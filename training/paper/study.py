"""A study: a table whose rows are changes to a recipe, each trained and scored alike."""

from __future__ import annotations

import json
import re
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.errors import TrainingError
from ..data.examples import Example
from ..data.word_vectors import WordVectors
from ..recipe import HeadsTraining, Recipe, read_toml
from ..stages.trainer import Trainer
from .trainer import PaperTrainer

STUDIES = Path(__file__).with_name("studies")
Result = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """One model of a study, on one data set."""

    name: str
    recipe: Recipe
    split: str  # The one that is reported.
    against: str  # The row whose CIDEr this one's is compared with, if any.
    paper: dict[str, float]

    def file(self, folder: Path) -> Path:
        """Return the file of its captions and scores. A changed recipe gets another name."""
        digest = zlib.crc32(repr((self.recipe, self.split)).encode())
        slug = "-".join(re.findall("[a-z0-9]+", self.name.lower()))
        return folder / f"{self.recipe.dataset}-{slug}-{digest:08x}.json"


def read_study(name_or_file: str, *, full: bool = False) -> list[Row]:
    """Read a study's rows. `full` gives each the paper's own recipe in place of a reduced one."""
    bundled = {path.stem: path for path in sorted(STUDIES.glob("*.toml"))}
    path = bundled.get(name_or_file, Path(name_or_file))
    if not path.is_file():
        raise TrainingError(
            f"There is no study {name_or_file}. Choose {', '.join(bundled)} or a TOML file."
        )
    table, rows = read_toml(path), []
    try:
        for dataset, split in table["splits"].items():
            for name, row in table["rows"].items():
                kind, against = row.get("recipe", "reduced"), row.get("against", "")
                recipe = Recipe.find(f"{'paper' if full else kind}-{dataset}")
                for changes in [table["changes"][key] for key in row.get("changes", [])]:
                    recipe = recipe.changed(changes, path)
                paper = dict(zip(table.get("metrics", []), row.get("paper", [])))
                rows.append(
                    Row(name, replace(recipe, heads=HeadsTraining()), split, against, paper)
                )
    except (KeyError, AttributeError, TypeError) as error:
        raise TrainingError(
            f"{path} lacks or misuses {error}. Lay it out like {bundled['table3']}."
        ) from error
    return rows


def run_row(
    row: Row, examples: Sequence[Example], glove: WordVectors, work: Path, device: str
) -> Result:
    """Train a row, and caption its tuning split and its reported one."""
    trainer = PaperTrainer(row.recipe, examples, glove, work, device)
    trainer.run()
    captions, rate = _caption(trainer, row.split)
    decoder, logs = (
        trainer.network.decoder,
        [stage.log for stage in trainer.stages if stage.log.exists()],
    )
    stored = {name: tensor for name, tensor in decoder.state_dict().items() if name != "may_follow"}
    return {
        "captions": captions,
        "tune_captions": _caption(trainer, "tune")[0],
        "loss_weights": list(trainer.loss_weights),
        "numbers": sum(tensor.numel() for tensor in stored.values()),
        "captions_per_second": round(rate),
        "cpu_seconds": {
            log.name: json.loads(log.read_text("utf-8").splitlines()[-1])["cpu_seconds"]
            for log in logs
        },
    }


def _caption(trainer: Trainer, split: str) -> tuple[list[str], float]:
    """Return a split's captions, and how many the decoder writes in a second of CPU time."""
    views, started = trainer.frozen.views(trainer.split(split)), time.process_time()
    _, captions = views.infer(trainer.network, trainer.spec, trainer.recipe.dataset)
    return [*map(" ".join, captions)], len(captions) / max(time.process_time() - started, 1e-3)
