"""`tilescribe:export`."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
)

from ...core.export.formats import FORMATS, file_filters
from ..text import tr
from .base import POLYGONS, Algorithm, Parameters, report_account


class Export(Algorithm):
    """Tile layer to a file to hand on."""

    def name(self) -> str:
        """Return the id."""
        return "export"

    def displayName(self) -> str:
        """Return the name in the toolbox."""
        return tr("Export tiles")

    def shortHelpString(self) -> str:
        """Return the help beside the parameters."""
        return tr(
            "Writes all tiles, the selected ones, a query's matches or a collection as GeoPackage, "
            "GeoJSON, CSV, Shapefile, KML, GeoParquet, an HTML report, or georeferenced chips "
            "with captions for training. The output's extension chooses the format.\n"
            "The report and the chips need the imagery. Give it if it has moved."
        )

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the parameters."""
        flag = QgsProcessingParameterBoolean
        formats = [tr("By extension"), *(known.label for known in FORMATS.values())]
        self.addParameter(QgsProcessingParameterVectorLayer("INPUT", tr("Tile layer"), POLYGONS))
        self.addParameter(flag("SELECTED", tr("Selected tiles only"), False))
        self.addParameter(QgsProcessingParameterString("QUERY", tr("Query"), optional=True))
        collection = tr("Collection (only its tiles marked yes)")
        self.addParameter(QgsProcessingParameterString("COLLECTION", collection, optional=True))
        self.add_ranking()
        self.add_area()
        self.addParameter(QgsProcessingParameterEnum("FORMAT", tr("Format"), formats, False, 0))
        self.add_advanced(
            QgsProcessingParameterString("TITLE", tr("Report's title"), optional=True)
        )
        self.add_advanced(QgsProcessingParameterRasterLayer("RASTER", tr("Imagery"), optional=True))
        self.addParameter(flag("OVERWRITE", tr("Replace the output"), False))
        output = QgsProcessingParameterFileDestination(
            "OUTPUT", tr("Export"), ";;".join(file_filters())
        )
        self.addParameter(output)

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Note the tiles, the selection and the imagery."""
        layer, self._tiles = self.read_tiles(parameters, context)
        self._selection = self.read_selection(parameters, context, layer)
        self._rasters = self.read_rasters(parameters, context, self._tiles)

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Choose the tiles, and write them."""
        from ...core.export.batch import Framing
        from ...core.jobs.collect import members
        from ...core.jobs.export import export
        from ...core.jobs.select import select

        job_feedback = self.backend.report_to(feedback, feedback.pushWarning)
        layer = self.backend.open_layer(self._tiles)
        output = self.parameterAsFileOutput(parameters, "OUTPUT", context)
        hits = select(self.backend, [layer], self._selection, job_feedback)
        report_account(hits, feedback)
        framing = Framing(self.parameterAsString(parameters, "TITLE", context))
        if collection := self.parameterAsString(parameters, "COLLECTION", context).strip():
            hits, framing = members(self.backend, hits, collection, framing.title)
        summary = export(
            self.backend,
            hits,
            Path(output),
            format_name=[None, *FORMATS][self.parameterAsEnum(parameters, "FORMAT", context)],
            framing=framing,
            rasters=self._rasters,
            overwrite=self.parameterAsBoolean(parameters, "OVERWRITE", context),
            feedback=job_feedback,
        )
        feedback.pushInfo(str(summary))
        return {"OUTPUT": output}
