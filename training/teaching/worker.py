"""Teaching as QGIS's worker runs it: `start.py training BASE DATA OUTPUT [DEVICE]`."""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path

from ...core.errors import TileScribeError
from ...models.folder import ModelFolder
from ...models.worker.messages import NOTICE
from ..data.datasets import read_examples
from ..optim.device import train_on
from ..recipe import Recipe
from .new_words import describe_additions
from .teach import teach


def main() -> None:
    """Print each percent that is done and each notice, and last what was learnt or went wrong."""
    base, data, output, device, *_ = *sys.argv[1:], "auto"

    def work(chosen: str) -> ModelFolder:
        _notice(f"Teaching on {chosen}.")
        return teach(
            replace(Recipe.find("finetune"), base=base),
            read_examples(Path(data)),
            Path(output),
            device=chosen,
            progress=lambda share: print(f"\n{int(100 * share)}", flush=True),
        )

    try:
        model = train_on(device, work, _notice)
    except TileScribeError as error:
        sys.exit(f"\n{error}")
    print(f"\n{describe_additions(model, base)}")


def _notice(text: str) -> None:
    print(f"\n{NOTICE}{text}", file=sys.stderr, flush=True)
