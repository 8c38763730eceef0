"""TileScribe makes imagery searchable in words. This folder is the QGIS plugin and the package.

>>> tilescribe.caption("town.tif", "town.gpkg")
>>> hits = tilescribe.search("town.gpkg", "trees", top=3)
"""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.caption import caption
    from .api.check import check
    from .api.collect import collect, delete_collection
    from .api.compare import compare
    from .api.confirm import confirm
    from .api.describe import describe
    from .api.doctor import doctor
    from .api.export import export
    from .api.search import overview, search
    from .api.summarize import summarize
    from .core.captioning.pipeline import CaptionSummary
    from .core.errors import Cancelled, TileScribeError
    from .core.feedback import Feedback
    from .core.jobs.collect import CollectSummary
    from .core.jobs.compare import ChangeSummary
    from .core.jobs.confirm import ConfirmSummary
    from .core.jobs.describe import ImageCaption
    from .core.jobs.doctor import Diagnosis
    from .core.jobs.export import ExportSummary
    from .core.jobs.overview import Overview
    from .core.layer.hits import Hit, Hits
    from .core.layer.record import Record
    from .core.zones.quick_check import QuickCheck
    from .core.zones.summary import Summary

# Libraries read these as they load, and would otherwise report to their makers. Every process that
# runs our code passes here first: QGIS, its worker, the command line and a cluster's workers.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

__all__ = [
    "Cancelled",
    "CaptionSummary",
    "ChangeSummary",
    "CollectSummary",
    "ConfirmSummary",
    "Diagnosis",
    "ExportSummary",
    "Feedback",
    "Hit",
    "Hits",
    "ImageCaption",
    "Overview",
    "QuickCheck",
    "Record",
    "Summary",
    "TileScribeError",
    "caption",
    "check",
    "collect",
    "compare",
    "confirm",
    "delete_collection",
    "describe",
    "doctor",
    "export",
    "overview",
    "search",
    "summarize",
]

# Each name is imported when it is first used, so that it costs QGIS nothing at start-up.
_MODULES = {
    "Cancelled": ".core.errors",
    "CaptionSummary": ".core.captioning.pipeline",
    "ChangeSummary": ".core.jobs.compare",
    "CollectSummary": ".core.jobs.collect",
    "ConfirmSummary": ".core.jobs.confirm",
    "Diagnosis": ".core.jobs.doctor",
    "ExportSummary": ".core.jobs.export",
    "Feedback": ".core.feedback",
    "Hit": ".core.layer.hits",
    "Hits": ".core.layer.hits",
    "ImageCaption": ".core.jobs.describe",
    "Overview": ".core.jobs.overview",
    "QuickCheck": ".core.zones.quick_check",
    "Record": ".core.layer.record",
    "Summary": ".core.zones.summary",
    "TileScribeError": ".core.errors",
    "caption": ".api.caption",
    "check": ".api.check",
    "collect": ".api.collect",
    "confirm": ".api.confirm",
    "delete_collection": ".api.collect",
    "compare": ".api.compare",
    "describe": ".api.describe",
    "doctor": ".api.doctor",
    "export": ".api.export",
    "overview": ".api.search",
    "search": ".api.search",
    "summarize": ".api.summarize",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def classFactory(iface: Any) -> Any:
    """Start the plugin. QGIS calls this, and only then is anything of QGIS imported."""
    return import_module(".plugin", __name__).TileScribePlugin(iface)
