"""Gets a frozen backbone's weights for QGIS, whose own Python lacks the hub's client."""

from __future__ import annotations

import json
import sys

from ...core.errors import TileScribeError
from ..hub import FROZEN_BACKBONES, fetch


def main() -> None:
    """Fetch the backbone that the argument names. Print each percent, then its folder in JSON."""
    weights = FROZEN_BACKBONES[sys.argv[1]]
    try:
        path = fetch(weights, lambda done: print(100 * done // weights.size_bytes, flush=True))
    except TileScribeError as error:
        sys.exit(str(error))
    print(json.dumps(str(path.parent)))  # In ASCII, whatever the encoding of the pipe.
