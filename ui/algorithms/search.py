"""`tilescribe:search`."""

from __future__ import annotations

import re
from pathlib import Path

from qgis.core import (
    QgsDataSourceUri,
    QgsFeatureSink,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
    QgsProcessingUtils,
    QgsVectorFileWriter,
    QgsWkbTypes,
)

from ...core.errors import QueryError, StoreError
from ..text import tr
from .base import POLYGONS, Algorithm, Parameters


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
            "Finds the tiles that match a query, by caption words and by meaning, and writes "
            "them best first with a score from 0 to 1. It needs no worker.\n"
            'A query may hold "quoted phrases", OR, and words to leave out, as in: '
            "river OR pond -bridge"
        )

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the parameters."""
        self.addParameter(QgsProcessingParameterVectorLayer("INPUT", tr("Tile layer"), POLYGONS))
        self.addParameter(QgsProcessingParameterString("QUERY", tr("Query")))
        self.add_ranking()
        self.add_area()
        self.addParameter(QgsProcessingParameterFeatureSink("OUTPUT", tr("Matches"), *POLYGONS))
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of matches")))

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Note the tiles and the selection, and check what QGIS would replace with the output."""
        from ...core.layer.replacement import Destination

        layer, self._tiles = self.read_tiles(parameters, context)
        self._crs = layer.crs()
        self._selection = self.read_selection(parameters, context, layer)
        if self._selection.query is None:
            raise QueryError(tr("There is no query. Name a thing, such as river."))
        path, table = _target(self.parameterAsOutputLayer(parameters, "OUTPUT", context))
        inputs = [*filter(None, [self._selection.area_file])]
        Destination(path, True, self.backend.open_store, inputs).check_matches(table)

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Search, and fill the sink."""
        from ...core.jobs.select import select
        from ..project.hit_layers import HitFeatures

        job_feedback = self.backend.report_to(feedback, feedback.pushWarning)
        layer = self.backend.open_layer(self._tiles)
        hits = select(self.backend, [layer], self._selection, job_feedback)
        features = HitFeatures(layer)
        sink, name = self.parameterAsSink(
            parameters, "OUTPUT", context, features.fields, QgsWkbTypes.Type.Polygon, self._crs
        )
        for done, feature in enumerate(features.of(hits)):
            job_feedback.progress(done, len(hits))
            if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                raise StoreError(tr("The output cannot be written. Check that the disk has room."))
        return {"OUTPUT": name, "COUNT": len(hits)}


def _target(output: str) -> tuple[Path, str | None]:
    """Return the file that QGIS writes for a sink, and the table if it replaces only that."""
    table = None
    if provided := re.fullmatch(r"\w{3,}:(.*)", output, re.DOTALL):
        uri = QgsDataSourceUri(provided[1])
        output, table = (uri.database(), uri.table()) if uri.database() else (provided[1], None)
    elif not QgsVectorFileWriter.driverForExtension(Path(output).suffix[1:]):
        output += f".{QgsProcessingUtils.defaultVectorExtension()}"
    return Path(output), table or None
