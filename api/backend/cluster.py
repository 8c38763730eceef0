"""Spreads blocks over a dask.distributed cluster. This process stays the one writer."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from ...core.addresses import redact
from ...core.captioning.blocks import Block, BlockResult, CheckCancelled, caption_block, cut_block
from ...core.captioning.captioner import Hardware, Model
from ...core.errors import ModelError, TileScribeError, WorkerError, first_line
from ...models.folder import BUNDLED, ModelFolder
from ...models.inference.captioner import LocalCaptioner

if TYPE_CHECKING:
    from distributed import Future

BLOCK_TILES, BLOCKS_PER_THREAD = 64, 2
CONNECT_SECONDS, POLL_SECONDS = 15, 0.5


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

    def run(
        self, blocks: Iterable[Block], check_cancelled: CheckCancelled
    ) -> Iterator[BlockResult]:
        """See `Engine`. The number of blocks in flight follows the size of the cluster."""
        in_flight: deque[Future[BlockResult]] = deque()
        try:
            for number, block in enumerate(blocks):
                if number % self._threads == 0:
                    self._threads = max(1, sum(self._client.nthreads().values()))
                in_flight.append(self._client.submit(_work, self._model, block, pure=False))
                while len(in_flight) >= BLOCKS_PER_THREAD * self._threads:
                    yield _result(in_flight.popleft(), check_cancelled)
            while in_flight:
                yield _result(in_flight.popleft(), check_cancelled)
        except Exception as error:
            raise _explained(error) from error


def _result(future: Future[BlockResult], check_cancelled: CheckCancelled) -> BlockResult:
    from distributed import TimeoutError as StillRunning

    while True:
        with suppress(StillRunning):
            return future.result(POLL_SECONDS)
        check_cancelled()


def _explained(error: Exception) -> TileScribeError:
    """Turn whatever a worker or dask raised into one of our errors."""
    if isinstance(error, TileScribeError):
        return WorkerError(f"On the cluster: {error}")
    return WorkerError(
        f"The cluster failed ({redact(first_line(error))}). Check that it has workers with this "
        "version of TileScribe. Finished tiles are kept, and the run can be resumed."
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


def _work(model: _WorkerModel, block: Block) -> BlockResult:
    return caption_block(*cut_block(block), _captioner(model))
