"""`tilescribe:search`."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsFeatureSink,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
    QgsWkbTypes,
)

from ...core.errors import QueryError, StoreError
from ...core.files import is_same_file
from ..project.layers import require_file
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
        """Note the layer's file and the selection."""
        layer = self.parameterAsVectorLayer(parameters, "INPUT", context)
        self._path, self._crs = require_file(layer), layer.crs()
        self._selection = self.read_selection(parameters, context, layer)
        if self._selection.query is None:
            raise QueryError(tr("There is no query. Name a thing, such as river."))
        output = Path(self.parameterAsOutputLayer(parameters, "OUTPUT", context))
        if is_same_file(output, self._path):
            raise StoreError(tr("The output would replace the tile layer. Choose another name."))

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Search, and fill the sink."""
        from ...core.jobs.select import select
        from ..project.hit_layers import HitFeatures

        job_feedback = self.backend.report_to(feedback, feedback.pushWarning)
        layer = self.backend.open_layer(self._path)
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
