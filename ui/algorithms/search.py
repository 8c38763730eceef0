"""`tilescribe:search`."""

from __future__ import annotations

import re
from pathlib import Path

from qgis.core import (
    QgsDataSourceUri,
    QgsFeatureSink,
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
    QgsProcessingUtils,
    QgsVectorFileWriter,
    QgsWkbTypes,
)

from ...core.errors import StoreError
from ...core.layer.settings import read_settings
from ..coordinates import to_area
from ..text import tr
from .base import POLYGONS, Algorithm, Parameters, report_account


class Search(Algorithm):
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
        from ...core.layer.replacement import Destination
        from ..backend.picture_request import PictureRequest

        layer, self._tiles = self.read_tiles(parameters, context)
        self._crs = layer.crs()
        image = self.parameterAsFile(parameters, "IMAGE", context)
        extent = self.parameterAsExtent(parameters, "BOX", context, self._crs)
        has_box = bool(parameters.get("BOX")) and not extent.isEmpty()
        box = to_area([QgsGeometry.fromRect(extent)], self._crs) if has_box else None
        self._examples = PictureRequest(self.backend, read_settings(self._tiles), image, box)
        self._select = self.read_selection_later(parameters, context, layer)
        path, table = _target(self.parameterAsOutputLayer(parameters, "OUTPUT", context))
        inputs = [*filter(None, [self._select.keywords["area_file"], image])]
        Destination(path, True, self.backend.open_store, inputs).check_matches(table)

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Search, and fill the sink."""
        from ...core.jobs.heat_map import heat_map
        from ...core.jobs.overview import overview
        from ...core.jobs.select import select
        from ..project.hit_layers import HitFeatures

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
        features = HitFeatures(layer)
        sink, name = self.parameterAsSink(
            parameters, "OUTPUT", context, features.fields, QgsWkbTypes.Type.Polygon, self._crs
        )
        for done, feature in enumerate(features.of(hits)):
            job_feedback.progress(done, len(hits))
            if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                raise StoreError(tr("The output cannot be written. Check that the disk has room."))
        return {"OUTPUT": name, "COUNT": len(hits), "HEAT_MAP": heat_file or None}


def _target(output: str) -> tuple[Path, str | None]:
    """Return the file that QGIS writes for a sink, and the table if it replaces only that."""
    table = None
    if provided := re.fullmatch(r"\w{3,}:(.*)", output, re.DOTALL):
        uri = QgsDataSourceUri(provided[1])
        output, table = (uri.database(), uri.table()) if uri.database() else (provided[1], None)
    elif not QgsVectorFileWriter.driverForExtension(Path(output).suffix[1:]):
        output += f".{QgsProcessingUtils.defaultVectorExtension()}"
    return Path(output), table or None
