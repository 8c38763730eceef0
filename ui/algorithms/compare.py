"""`tilescribe:compare`."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterVectorDestination,
    QgsProcessingParameterVectorLayer,
)

from ...core.layer.settings import read_settings
from ..text import tr
from .base import POLYGONS, Algorithm, Parameters

DATES = ("BEFORE", "AFTER")


class Compare(Algorithm):
    """Tile layers of two dates to a layer of what changed."""

    def name(self) -> str:
        """Return the id."""
        return "compare"

    def displayName(self) -> str:
        """Return the name in the toolbox."""
        return tr("Compare two dates")

    def shortHelpString(self) -> str:
        """Return the help beside the parameters."""
        return tr(
            "Gives each tile of the later date a score for change from 0 to 1, the tags gained "
            "and lost, and a sentence. Search the result for: changed, new buildings, lost trees.\n"
            "The dates may differ in resolution, extent, CRS and model. Ground that only one of "
            "them covers is left out. It needs no worker.\n"
            "Without the imagery only meaning is compared, which is far less accurate. Give the "
            "imagery if it has moved."
        )

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the parameters."""
        tiles, raster = QgsProcessingParameterVectorLayer, QgsProcessingParameterRasterLayer
        flag = QgsProcessingParameterBoolean
        self.addParameter(tiles("BEFORE", tr("Tile layer of the earlier date"), POLYGONS))
        self.addParameter(tiles("AFTER", tr("Tile layer of the later date"), POLYGONS))
        self.add_advanced(raster("BEFORE_RASTER", tr("Earlier imagery"), optional=True))
        self.add_advanced(raster("AFTER_RASTER", tr("Later imagery"), optional=True))
        self.add_advanced(flag("PIXELS", tr("Compare the imagery too"), True))
        self.addParameter(flag("OVERWRITE", tr("Replace the output"), False))
        self.addParameter(
            QgsProcessingParameterVectorDestination("OUTPUT", tr("Change"), *POLYGONS)
        )
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Tiles compared")))
        self.addOutput(QgsProcessingOutputNumber("CHANGED", tr("Tiles that changed")))

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Note each date's tiles and imagery."""
        from ..backend.map_store import MapStore

        self._stores = [
            MapStore(self.parameterAsVectorLayer(parameters, date, context)) for date in DATES
        ]
        before, after = (
            self.backend.find_rasters(
                read_settings(store).sources,
                self.parameterAsRasterLayer(parameters, f"{date}_RASTER", context),
            )
            for date, store in zip(DATES, self._stores)
        )
        self._rasters = before, after
        self._output = self.parameterAsOutputLayer(parameters, "OUTPUT", context)

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Compare the dates. QGIS finds the result's style in its file."""
        from ...core.jobs.compare import compare

        before, after = map(self.backend.open_layer, self._stores)
        summary = compare(
            self.backend,
            before,
            after,
            Path(self._output),
            rasters=self._rasters,
            pixels=self.parameterAsBoolean(parameters, "PIXELS", context),
            overwrite=self.parameterAsBoolean(parameters, "OVERWRITE", context),
            feedback=self.backend.report_to(feedback, feedback.pushWarning),
        )
        (feedback.pushWarning if summary.notices else feedback.pushInfo)(str(summary))
        return {"OUTPUT": self._output, "COUNT": summary.count, "CHANGED": summary.changed}
