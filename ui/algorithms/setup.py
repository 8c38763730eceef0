"""`tilescribe:setup`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
)

from ...models.devices import likely_gpu
from ..text import tr
from ..worker import environment
from .base import Algorithm


class Setup(Algorithm):
    """The set-up dialog's work, for machines with no screen."""

    def name(self) -> str:
        """The id."""
        return "setup"

    def displayName(self) -> str:
        """The name in the toolbox."""
        return tr("Set up the worker")

    def shortHelpString(self) -> str:
        """The help beside the parameters."""
        return tr(
            "Installs or repairs the Python environment that runs the model, inside the QGIS "
            "profile, and proves it by captioning a chip. QGIS's own Python is not changed."
        )

    def initAlgorithm(self, _config: Any = None) -> None:
        """Declare the parameters."""
        folder = QgsProcessingParameterFile.Behavior.Folder
        wheels = tr("Offline, from wheels in")
        self.addParameter(QgsProcessingParameterBoolean("GPU", tr("GPU build"), bool(likely_gpu())))
        self.addParameter(QgsProcessingParameterFile("WHEELS", wheels, folder, optional=True))
        self.addParameter(QgsProcessingParameterBoolean("DINOV2", tr("Also get DINOv2"), False))
        self.addOutput(QgsProcessingOutputString("REPORT", tr("What runs the model")))

    def work(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        """Install."""
        gpu = self.parameterAsBoolean(parameters, "GPU", context)
        wheels = self.parameterAsFile(parameters, "WHEELS", context)
        report = environment.install(
            gpu, Path(wheels) if wheels else None, feedback, feedback.pushInfo
        )
        if self.parameterAsBoolean(parameters, "DINOV2", context):
            environment.fetch_dinov2(feedback, feedback.pushInfo)
        return {"REPORT": report}
