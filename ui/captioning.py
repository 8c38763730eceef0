"""The captioning job as QGIS runs it, from the dock and from Processing alike."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsFeedback

from ..core.captioning.blocks import LocalEngine
from ..core.captioning.output import IfExists, check_output
from ..core.captioning.pipeline import Summary, run
from ..core.captioning.plan import Plan, Request, make_plan
from ..core.errors import Cancelled
from ..core.layer.store import Record
from ..models.folder import ModelFolder
from . import settings
from .backend.source import LayerSource
from .backend.store import OgrStore
from .worker.client import WorkerCaptioner
from .worker.environment import require_python

TIMED_TILES = 100  # A shorter run says little about speed.


@dataclass(frozen=True)
class CaptionJob:
    """All that a run needs. It holds no live layer, so it outlasts the layer's removal."""

    source: LayerSource
    request: Request
    model: ModelFolder
    device: str = "auto"

    def plan(self, feedback: QgsFeedback) -> Plan:
        """Plan the run, reading a sample of the raster."""
        self.source.cancel_with(feedback)
        return make_plan(self.source, self.model.info, self.request)

    def start_worker(self, feedback: QgsFeedback) -> WorkerCaptioner:
        """Load the model in a new worker process."""
        return WorkerCaptioner(require_python(), self.model, self.device, feedback)

    def run(
        self,
        output: Path,
        if_exists: IfExists,
        feedback: QgsFeedback,
        say: Callable[[str], None],
        show: Callable[[Sequence[Record]], None] = lambda _: None,
    ) -> Summary:
        """Caption the raster into `output`. `say` gets each notice, and `show` each block."""
        plan, store = self.plan(feedback), OgrStore(output)
        check_output(store, [plan], if_exists)

        def progress(summary: Summary) -> None:
            if feedback.isCanceled():
                raise Cancelled
            if summary.newest:
                show(summary.newest)
                summary.newest = ()
            if int(percent := 100 * summary.done / summary.total) != int(feedback.progress()):
                feedback.setProgress(percent)

        with self.start_worker(feedback) as captioner:
            for notice in [*plan.notices, *captioner.notices]:
                say(notice)
            started = time.monotonic()
            summary = run([plan], LocalEngine(captioner), store, if_exists, progress)
        if summary.captioned >= TIMED_TILES and plan.source.info.shape:
            speed = summary.captioned / (time.monotonic() - started)
            settings.tiles_per_second(self.model.spec.name).set(speed)
        return summary
