"""Spreads blocks over a dask.distributed cluster. This process stays the one writer."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ...core.addresses import redact
from ...core.captioning.blocks import Block, Outcome, Tick, cut_block, describe_block
from ...core.errors import ModelError, TileScribeError, WorkerError, first_line
from ...models.folder import BUNDLED, ModelFolder
from ...models.inference.captioner import LocalCaptioner

BLOCK_TILES, BLOCKS_PER_THREAD = 64, 2
CONNECT_SECONDS, POLL_SECONDS = 15, 0.5


@dataclass(frozen=True)
class _Model:
    """What a worker must load. Its own copy has to be the same model."""

    name_or_folder: str
    weights_hash: str
    runtime: str | None
    device: str


class ClusterEngine:
    """See `Engine`. The scheduler gives a lost worker's blocks to another."""

    block_size = BLOCK_TILES

    def __init__(self, address: str, model: ModelFolder, runtime: str | None, device: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            remedy = 'In TileScribe\'s folder, run: pip install ".[dask]"'
            raise WorkerError(f"A cluster needs dask.distributed. {remedy}") from error
        where = model.path.name if model.path.parent == BUNDLED.resolve() else str(model.path)
        self._model = _Model(where, model.spec.weights_hash, runtime, device)
        self._threads = 1
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise WorkerError(
                f"No dask scheduler answers at {redact(address)} ({first_line(error)}). "
                "Check the address, and that the scheduler is running."
            ) from error

    def __enter__(self) -> ClusterEngine:
        try:
            self._client.wait_for_workers(1, CONNECT_SECONDS)
            devices = self._client.run(_start, self._model).values()
        except Exception as error:
            self._client.close()
            raise _explained(error) from error
        self.device = f"{' and '.join(sorted({device for device, _ in devices}))}, through dask"
        self.notices = [notice for _, notices in devices for notice in notices]
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def outcomes(self, blocks: Iterable[Block], tick: Tick) -> Iterator[Outcome]:
        """See `Engine`. The number of blocks in flight follows the size of the cluster."""
        flying: deque[Any] = deque()
        try:
            for number, block in enumerate(blocks):
                if number % self._threads == 0:
                    self._threads = max(1, sum(self._client.nthreads().values()))
                flying.append(self._client.submit(_work, self._model, block, pure=False))
                while len(flying) >= BLOCKS_PER_THREAD * self._threads:
                    yield _result(flying.popleft(), tick)
            while flying:
                yield _result(flying.popleft(), tick)
        except Exception as error:
            raise _explained(error) from error


def _result(future: Any, tick: Tick) -> Outcome:
    from distributed import TimeoutError as StillRunning

    while True:
        with suppress(StillRunning):
            return future.result(POLL_SECONDS)
        tick()


def _explained(error: Exception) -> TileScribeError:
    """A worker can raise anything, and dask has errors of its own."""
    if isinstance(error, TileScribeError):
        return WorkerError(f"On the cluster: {error}")
    return WorkerError(
        f"The cluster failed ({redact(first_line(error))}). Check that it has workers with this "
        "version of TileScribe. Finished tiles are kept, and the run can be resumed."
    )


# The rest runs on the workers.
@lru_cache(maxsize=1)
def _captioner(model: _Model) -> LocalCaptioner:
    folder = ModelFolder.find(model.name_or_folder)
    if folder.spec.weights_hash != model.weights_hash:
        raise ModelError(f"A worker has another {model.name_or_folder}. Install the same on all.")
    return LocalCaptioner(folder, model.runtime, model.device)


def _start(model: _Model) -> tuple[str, list[str]]:
    return _captioner(model).device, _captioner(model).notices


def _work(model: _Model, block: Block) -> Outcome:
    return describe_block(*cut_block(block), _captioner(model))
