"""The worker's side of the pipe: loads a model, then describes chips until QGIS closes it."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import IO

import numpy as np

from ...core.errors import ModelError, TileScribeError
from .. import hub
from ..folder import ModelFolder
from ..inference.captioner import LocalCaptioner
from .messages import BINARY_FIELDS, receive, send


def main() -> None:
    """Serve on standard input and output. What libraries print goes to standard error."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with suppress(EOFError, BrokenPipeError):
        try:
            _serve(sys.stdin.buffer, replies)
        except TileScribeError as error:
            send(replies, {"error": str(error)})


def _require_backbone(model: ModelFolder) -> None:
    """Refuse to start a download here, where nobody would see its size or its progress."""
    weights = hub.FROZEN_BACKBONES.get(model.spec.architecture.backbone)
    if weights and not hub.find(weights):
        raise ModelError(
            f"This model needs {weights.title} ({weights.size_mb} MB). Get it by captioning once "
            f"in the dock, or run tilescribe:setup with {weights.name.upper()}."
        )


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    start, _ = receive(requests)
    model = ModelFolder.find(start["model"])
    _require_backbone(model)
    captioner = LocalCaptioner(model, start["runtime"], start["device"])
    send(replies, _status(captioner))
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
        send(replies, {"descriptions": descriptions, **_status(captioner)})


def _status(captioner: LocalCaptioner) -> dict[str, object]:
    return {key: getattr(captioner, key) for key in ("device", "notices", "batch_size")}
