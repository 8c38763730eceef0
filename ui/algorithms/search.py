"""`tilescribe:search`."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFile,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
)

from ...core.layer.settings import read_settings
from ..coordinates import to_area
from ..text import tr
from .base import POLYGONS, Parameters, report_account
from .hit_sink import WritesHits


class Search(WritesHits):
    """Tile layer and query to a layer of hits."""

    def name(self) -> str:
        """Return the id."""
        return "search"

    def displayName(self) -> str:
        """Return the name in the toolbox."""
        return tr("Search tiles")

    def shortHelpString(self) -> str:
        """Return the help beside the parameters."""
        return tr(
            "Finds the tiles that match a query, such as: houses near water without trees. It "
            "writes them best first, with a score from 0 to 1.\n"
            "A word that is no tag matches only the captions that hold it. To get the tiles that "
            "are closest to it in meaning, give a number of best tiles.\n"
            "An image, or a box of the imagery, can be searched for too, and only that needs the "
            "worker. With none of these, it lists what the layer holds, the unusual tiles first."
        )

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the parameters."""
        self.addParameter(QgsProcessingParameterVectorLayer("INPUT", tr("Tile layer"), POLYGONS))
        self.addParameter(QgsProcessingParameterString("QUERY", tr("Query"), optional=True))
        image = QgsProcessingParameterFile("IMAGE", tr("Like this image"), optional=True)
        self.add_advanced(image)
        self.add_advanced(QgsProcessingParameterExtent("BOX", tr("Like this box"), optional=True))
        self.add_ranking()
        self.add_area()
        self.addParameter(QgsProcessingParameterFeatureSink("OUTPUT", tr("Matches"), *POLYGONS))
        heat_map = QgsProcessingParameterRasterDestination(
            "HEAT_MAP", tr("Heat map"), optional=True, createByDefault=False
        )
        self.addParameter(heat_map)
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of matches")))

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Note the tiles and the selection, and check what QGIS would replace with the output."""
        from ..backend.picture_request import PictureRequest

        layer, self._tiles = self.read_tiles(parameters, context)
        self._crs = layer.crs()
        image = self.parameterAsFile(parameters, "IMAGE", context)
        extent = self.parameterAsExtent(parameters, "BOX", context, self._crs)
        has_box = bool(parameters.get("BOX")) and not extent.isEmpty()
        box = to_area([QgsGeometry.fromRect(extent)], self._crs) if has_box else None
        self._examples = PictureRequest(self.backend, read_settings(self._tiles), image, box)
        self._select = self.read_selection_later(parameters, context, layer)
        self.check_sink(parameters, context, self._select.keywords["area_file"], image)

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Search, and fill the sink."""
        from ...core.jobs.heat_map import heat_map
        from ...core.jobs.overview import overview
        from ...core.jobs.select import select

        job_feedback = self.backend.report_to(feedback, feedback.pushWarning)
        layer = self.backend.open_layer(self._tiles)
        selection = self._select(like=self._examples.pictures(layer, job_feedback))
        hits = select(self.backend, [layer], selection, job_feedback)
        report_account(hits, feedback)
        if heat_file := self.parameterAsOutputLayer(parameters, "HEAT_MAP", context):
            heat_map(self.backend, hits, layer, Path(heat_file), overwrite=True)
        if hits.scores is None:
            feedback.pushInfo(str(found := overview(hits)))
            hits = found.unusual
        name = self.fill_sink(parameters, context, hits, self._crs, job_feedback)
        return {"OUTPUT": name, "COUNT": len(hits), "HEAT_MAP": heat_file or None}
