"""Spreads blocks over a dask.distributed cluster. This process stays the one writer."""

from __future__ import annotations

import asyncio
import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from ...core.captioning.blocks import (
    AnyBlock,
    BlockResult,
    CheckCancelled,
    caption_block,
    cut_block,
)
from ...core.captioning.captioner import Hardware, Model
from ...core.errors import Cancelled, ModelError, TileScribeError, WorkerError, first_line
from ...models.folder import BUNDLED, ModelFolder
from ...models.inference.captioner import LocalCaptioner

if TYPE_CHECKING:
    from distributed import Future

BLOCK_TILES, BLOCKS_PER_THREAD = 64, 2
AHEAD_SECONDS = 2  # Workers are also given as much as they did in so long, to outlast a commit.
CONNECT_SECONDS, CLOSE_SECONDS, POLL_SECONDS = 15, 5, 0.5
PATIENCE_SECONDS = 30  # For a scheduler to answer, or for a cluster with no workers to get one.
_KEPT = "Finished tiles are kept, and the run can be resumed."


@dataclass(frozen=True)
class _WorkerModel:
    """What a worker must load. Its own copy has to be the same model."""

    name_or_folder: str
    weights_hash: str
    hardware: Hardware


class ClusterEngine:
    """See `Engine`. The scheduler gives a lost worker's blocks to another."""

    block_size = BLOCK_TILES

    def __init__(self, address: str, model: Model, hardware: Hardware) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            remedy = 'In TileScribe\'s folder, run: pip install ".[dask]"'
            raise WorkerError(f"A cluster needs dask.distributed. {remedy}") from error
        where = model.path.name if model.path.parent == BUNDLED.resolve() else str(model.path)
        self._model = _WorkerModel(where, model.info.weights_hash, hardware)
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise WorkerError(
                f"No dask scheduler answers at {address} ({first_line(error)}). "
                "Check the address, and that the scheduler is running."
            ) from error

    def __enter__(self) -> ClusterEngine:
        try:
            self._wait_for_workers(lambda: None)
            devices = self._client.run(_start, self._model).values()
        except Exception as error:
            self.__exit__()
            raise _explained(error) from error
        self.device = f"{' and '.join(sorted({device for device, _ in devices}))}, through dask"
        self.notices = [notice for _, notices in devices for notice in notices]
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError, asyncio.TimeoutError):  # The scheduler may have stopped answering.
            self._client.close(CLOSE_SECONDS)

    def run(
        self, blocks: Iterable[AnyBlock], check_cancelled: CheckCancelled
    ) -> Iterator[BlockResult]:
        """See `Engine`. The number of blocks in flight follows the cluster's size and speed."""
        in_flight: deque[Future[BlockResult]] = deque()
        finished_at: deque[float] = deque()  # Those within `AHEAD_SECONDS`.
        threads, counted_at = 1, -math.inf
        try:
            for block in blocks:
                if (now := time.monotonic()) > counted_at + POLL_SECONDS:
                    threads, counted_at = self._wait_for_workers(check_cancelled), now
                while finished_at and finished_at[0] < now - AHEAD_SECONDS:
                    finished_at.popleft()
                in_flight.append(self._client.submit(_work, self._model, block, pure=False))
                while len(in_flight) >= max(BLOCKS_PER_THREAD * threads, len(finished_at)):
                    yield self._result(in_flight.popleft(), check_cancelled)
                    finished_at.append(time.monotonic())
            while in_flight:
                yield self._result(in_flight.popleft(), check_cancelled)
        except Cancelled:
            raise
        except Exception as error:
            raise _explained(error) from error

    def _result(self, future: Future[BlockResult], check_cancelled: CheckCancelled) -> BlockResult:
        """Wait for a block as long as the cluster lives."""
        while not future.done():
            # `result` would raise a block's own time-out just as it raises that of the wait.
            with suppress(asyncio.TimeoutError, TimeoutError):
                future.exception(POLL_SECONDS)
            if not future.done():
                check_cancelled()
                self._wait_for_workers(check_cancelled)
        return future.result(PATIENCE_SECONDS)

    def _wait_for_workers(self, check_cancelled: CheckCancelled) -> int:
        """Return how many threads the cluster has, as soon as it has any."""
        client, deadline = self._client, time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            if client.scheduler is None:  # The client has given up reconnecting.
                raise _scheduler_lost()
            try:
                threads = client.sync(client.scheduler.ncores, callback_timeout=PATIENCE_SECONDS)
            except (OSError, asyncio.TimeoutError) as error:
                raise _scheduler_lost() from error
            if threads:
                return int(sum(threads.values()))
            check_cancelled()
            time.sleep(POLL_SECONDS)
        raise WorkerError(f"No worker has run for {PATIENCE_SECONDS} seconds. Start one. {_KEPT}")


def _scheduler_lost() -> WorkerError:
    return WorkerError(f"The scheduler no longer answers. Start it again. {_KEPT}")


def _explained(error: Exception) -> TileScribeError:
    """Turn whatever a worker or dask raised into one of our errors."""
    if isinstance(error, CancelledError):
        error = _scheduler_lost()
    if isinstance(error, TileScribeError):
        return WorkerError(f"On the cluster: {error}")
    return WorkerError(
        f"The cluster failed ({first_line(error)}). Check that its workers have this version of "
        f"TileScribe, and can read the imagery. {_KEPT}"
    )


# The rest runs on the workers.
@lru_cache(maxsize=1)
def _captioner(model: _WorkerModel) -> LocalCaptioner:
    folder = ModelFolder.find(model.name_or_folder)
    if folder.spec.weights_hash != model.weights_hash:
        raise ModelError(f"A worker has another {model.name_or_folder}. Install the same on all.")
    return LocalCaptioner(folder, model.hardware.runtime, model.hardware.device)


def _start(model: _WorkerModel) -> tuple[str, list[str]]:
    return _captioner(model).device, _captioner(model).notices


def _work(model: _WorkerModel, block: AnyBlock) -> BlockResult:
    return caption_block(*cut_block(block), _captioner(model))
