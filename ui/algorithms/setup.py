"""`tilescribe:setup`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
)

from ...core.errors import WorkerError
from ...models import builds, devices
from ...models.hub import FROZEN_BACKBONES
from ..text import tr
from .base import Algorithm, Parameters


class Setup(Algorithm):
    """The set-up dialog's work, for machines with no screen."""

    def name(self) -> str:
        """Return the id."""
        return "setup"

    def displayName(self) -> str:
        """Return the name in the toolbox."""
        return tr("Set up the worker")

    def shortHelpString(self) -> str:
        """Return the help beside the parameters."""
        return tr(
            "Installs or repairs the Python environment that runs the model, inside the QGIS "
            "profile, and proves it by captioning a chip. QGIS's own Python is not changed.\n"
            "It downloads about {small} MB, or up to {large} MB for an NVIDIA card on Linux."
        ).format(small=builds.DIRECTML.download_mb, large=builds.CUDA_12.download_mb)

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the parameters."""
        folder = QgsProcessingParameterFile.Behavior.Folder
        wheels = tr("Offline, from wheels in")
        gpu = tr("Use the GPU, if there is one that a build fits")
        self.addParameter(QgsProcessingParameterBoolean("GPU", gpu, True))
        self.addParameter(QgsProcessingParameterFile("WHEELS", wheels, folder, optional=True))
        for weights in FROZEN_BACKBONES.values():
            label = tr("Also get {name} ({size} MB)")
            label = label.format(name=weights.title, size=weights.size_mb)
            self.addParameter(QgsProcessingParameterBoolean(weights.name.upper(), label, False))
        self.addOutput(QgsProcessingOutputString("REPORT", tr("What runs the model")))

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Install."""
        from ..worker import environment

        build, machine = builds.CPU, devices.this_machine()
        if self.parameterAsBoolean(parameters, "GPU", context) and machine.gpu:
            with suppress(WorkerError):  # The report says why it is not used.
                build = builds.gpu_build(machine)
        wheels = self.parameterAsFile(parameters, "WHEELS", context)
        report = environment.install(
            build, Path(wheels) if wheels else None, feedback, feedback.pushInfo
        )
        for backbone, weights in FROZEN_BACKBONES.items():
            if self.parameterAsBoolean(parameters, weights.name.upper(), context):
                environment.fetch_backbone(backbone, feedback, feedback.pushInfo)
        return {"REPORT": report}
