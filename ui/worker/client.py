"""The Captioner for QGIS: a worker process, which can crash or be killed without harm."""

from __future__ import annotations

import os
import subprocess  # nosec B404
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from qgis.core import QgsFeedback

from ...core.captioning.captioner import Description, Hardware, Model
from ...core.errors import Cancelled, WorkerError
from ...models import devices
from ...models.download import HUB_FILE, Published
from ...models.hub import FROZEN_BACKBONES
from ...models.worker.messages import BINARY_FIELDS, receive, send
from .. import settings
from ..text import ROOT, tr
from .processes import POLL_SECONDS, spawn, stop

START_SCRIPT = ROOT / "models" / "worker" / "start.py"


def weights_folder(weights: Published) -> str:
    """Return the folder that the variable names, or else the remembered one if it is whole."""
    remembered = settings.backbone_folder(weights.name).get()
    file = Path(remembered, HUB_FILE)
    whole = file.is_file() and file.stat().st_size >= weights.size_bytes
    return os.environ.get(weights.variable) or (remembered if whole else "")


def model_variables() -> dict[str, str]:
    """Return what a worker needs in its environment to find every model's weights."""
    return {weights.variable: weights_folder(weights) for weights in FROZEN_BACKBONES.values()}


class _CrashError(WorkerError):
    def __init__(self, cause: str) -> None:
        message = tr(
            "The worker stopped ({cause}). Finished tiles are kept: resume the run, "
            "and repair the worker if this happens again."
        )
        super().__init__(message.format(cause=cause))
        self.cause = cause


class WorkerCaptioner:
    """See `Captioner`. There is no time limit: a slow worker is waited for, or cancelled."""

    def __init__(
        self, python: Path, model: Model, hardware: Hardware, feedback: QgsFeedback
    ) -> None:
        self._feedback = feedback
        self.device, self.batch_size = "", 0
        self.notices: list[str] = []
        try:
            self._start(python, model, hardware)
        except _CrashError as crash:  # A GPU's driver may end the process with no error.
            if hardware.device != "auto" or not (gpu := devices.this_machine().gpu):
                raise
            self._start(python, model, replace(hardware, device="cpu"))
            message = tr("{gpu} is not used: the worker crashed as it tried it ({cause}).")
            self.notices.append(message.format(gpu=gpu.name, cause=crash.cause))

    def __enter__(self) -> WorkerCaptioner:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def describe(self, chips: np.ndarray) -> list[Description]:
        """Describe (count, side, side, 3) RGB bytes."""
        reply = self._ask({"shape": chips.shape}, chips.tobytes())
        return [
            Description(**fields | {key: bytes.fromhex(fields[key]) for key in BINARY_FIELDS})
            for fields in reply["descriptions"]
        ]

    def attention(self, chip: np.ndarray, caption: str) -> np.ndarray:
        """Return (words, side, side) weights: where the decoder looks as it says each word."""
        reply = self._ask({"shape": (1, *chip.shape), "attend": caption}, chip.tobytes())
        return np.array(reply["attention"])

    def close(self) -> None:
        """End the process."""
        stop(self.process)
        self._pipe_thread.shutdown()
        for file in (self._requests, self._replies, self._log):
            with suppress(OSError):
                file.close()

    def _start(self, python: Path, model: Model, hardware: Hardware) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._pipe_thread = ThreadPoolExecutor(1)  # Pipes block, and we must stay free to cancel.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        with ExitStack() as opened:
            opened.callback(self._log.close)
            self.process = spawn([python, "-I", START_SCRIPT, "models"], model_variables(), **pipes)
            self._requests = cast("IO[bytes]", self.process.stdin)
            self._replies = cast("IO[bytes]", self.process.stdout)
            opened.callback(self.close)
            self._ask(
                {"model": str(model.path), "runtime": hardware.runtime, "device": hardware.device}
            )
            opened.pop_all()

    def _ask(self, request: dict[str, Any], payload: bytes = b"") -> dict[str, Any]:
        def exchange() -> dict[str, Any]:
            send(self._requests, request, payload)
            return receive(self._replies)[0]

        pending = self._pipe_thread.submit(exchange)
        while not wait([pending], POLL_SECONDS).done:
            if self._feedback.isCanceled():
                raise Cancelled
        try:
            reply = pending.result()
        except (EOFError, OSError, ValueError, KeyError) as error:
            raise self._crash() from error
        if "error" in reply:
            raise WorkerError(reply["error"])
        if "device" in reply:  # The worker may leave a GPU at any batch.
            self.device, self.batch_size = reply["device"], reply["batch_size"]
            self.notices += [notice for notice in reply["notices"] if notice not in self.notices]
        return reply

    def _crash(self) -> WorkerError:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return _CrashError("; ".join([f"status {self.process.returncode}", *last_line]))
