"""`tilescribe:doctor`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputBoolean,
    QgsProcessingOutputString,
)

from ..text import tr
from .base import Algorithm, Parameters


class Doctor(Algorithm):
    """The set-up dialog's diagnostics, for machines with no screen."""

    def name(self) -> str:
        """Return the id."""
        return "doctor"

    def displayName(self) -> str:
        """Return the name in the toolbox."""
        return tr("Diagnose this machine")

    def shortHelpString(self) -> str:
        """Return the help beside the parameters."""
        return tr(
            "Captions one chip, and reports versions, the devices tried and the models' hashes. "
            "The text holds no credentials or folder names, so you can paste it into a bug report."
        )

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the outputs."""
        self.addOutput(QgsProcessingOutputString("REPORT", tr("Report")))
        self.addOutput(QgsProcessingOutputBoolean("WORKS", tr("Captioning works")))

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Diagnose."""
        from ..worker.diagnostics import diagnose

        self.backend.report_to(feedback, feedback.pushInfo)
        diagnosis = diagnose(self.backend, feedback)
        for line in diagnosis.text.splitlines():
            feedback.pushInfo(line)
        return {"REPORT": diagnosis.text, "WORKS": diagnosis.works}
