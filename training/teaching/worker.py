"""Teaching as QGIS's worker runs it: `start.py training BASE DATA OUTPUT`."""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path

from ...core.errors import TileScribeError
from ..data.datasets import read_examples
from ..optim.device import choose_device
from ..recipe import Recipe
from .new_words import describe_additions
from .teach import teach


def main() -> None:
    """Print each percent that is done, and last what was learnt or what went wrong."""
    base, data, output = sys.argv[1:]
    try:
        model = teach(
            replace(Recipe.find("finetune"), base=base),
            read_examples(Path(data)),
            Path(output),
            device=choose_device("auto"),
            progress=lambda share: print(f"\n{int(100 * share)}", flush=True),
        )
    except TileScribeError as error:
        sys.exit(f"\n{error}")
    print(f"\n{describe_additions(model, base)}")
