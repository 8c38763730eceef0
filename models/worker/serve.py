"""The worker's side of the pipe: loads a model, then describes chips until QGIS closes it."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import IO, Any

import numpy as np

from ...core.errors import TileScribeError
from ..folder import ModelFolder
from ..hub import download_dinov2
from ..inference.captioner import LocalCaptioner
from .messages import BINARY_FIELDS, receive, send


def main() -> None:
    """Serve on standard input and output. What libraries print goes to standard error."""
    if sys.argv[1:2] == ["fetch-dinov2"]:
        sys.exit(_fetch_dinov2(sys.argv[2]))
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with suppress(EOFError, BrokenPipeError):
        try:
            _serve(sys.stdin.buffer, replies)
        except TileScribeError as error:
            send(replies, {"error": str(error)})


def _fetch_dinov2(folder: str) -> str | None:
    """Download into `folder`, printing each percent. Returns the error, if there is one."""
    if not find_spec("huggingface_hub"):
        return f"{sys.executable} lacks huggingface_hub. Install it, or choose a folder."
    from tqdm import tqdm

    class Percent(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*arguments, **options | {"disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            print(100 * int(self.n) // int(self.total) if self.total else 0, flush=True)

    try:
        download_dinov2(local_dir=folder, tqdm_class=Percent)
    except TileScribeError as error:
        return str(error)
    return None


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    start, _ = receive(requests)
    captioner = LocalCaptioner(ModelFolder.find(start["model"]), start["runtime"], start["device"])
    send(replies, {key: getattr(captioner, key) for key in ("device", "notices", "batch_size")})
    while True:
        request, pixels = receive(requests)
        chips = np.frombuffer(pixels, dtype=np.uint8).reshape(request["shape"])
        if "attend" in request:
            send(replies, {"attention": captioner.attention(chips[0], request["attend"]).tolist()})
            continue
        descriptions = [
            vars(said) | {key: getattr(said, key).hex() for key in BINARY_FIELDS}
            for said in captioner.describe(chips)
        ]
        send(replies, {"descriptions": descriptions})
