"""The worker's side of the pipe: load a model, then describe chips until QGIS hangs up."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import IO

import numpy as np

from ..core.errors import TileScribeError
from .captioner import LocalCaptioner
from .folder import ModelFolder
from .messages import receive, send


def main() -> None:
    """Serve on standard input and output. What libraries print goes to standard error."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with suppress(EOFError, BrokenPipeError):
        try:
            _serve(sys.stdin.buffer, replies)
        except TileScribeError as error:
            send(replies, {"error": str(error)})


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    start, _ = receive(requests)
    captioner = LocalCaptioner(ModelFolder.find(start["model"]), start["runtime"], start["device"])
    send(replies, {key: getattr(captioner, key) for key in ("device", "notices", "batch_size")})
    while True:
        request, pixels = receive(requests)
        chips = np.frombuffer(pixels, dtype=np.uint8).reshape(request["shape"])
        descriptions = [
            {**vars(description), "embedding": description.embedding.hex()}
            for description in captioner.describe(chips)
        ]
        send(replies, {"descriptions": descriptions})
