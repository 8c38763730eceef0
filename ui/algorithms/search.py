"""`tilescribe:search`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeatureSink,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
    QgsWkbTypes,
)

from ...core.captioning.output import is_same_file
from ...core.errors import Cancelled, StoreError
from ...core.search.ranking import Scope, search
from ..project.hit_layers import hit_feature, hit_fields
from ..project.indexes import index_of
from ..text import tr
from .base import POLYGONS, Algorithm, push_notices


class Search(Algorithm):
    """Tile layer and query to a layer of hits."""

    def name(self) -> str:
        """The id."""
        return "search"

    def displayName(self) -> str:
        """The name in the toolbox."""
        return tr("Search tiles")

    def shortHelpString(self) -> str:
        """The help beside the parameters."""
        return tr(
            "Finds the tiles that match a query, by caption words and by meaning, and writes "
            "them best first with a score from 0 to 1. It needs no worker.\n"
            'A query may hold "quoted phrases", OR, and words to leave out, as in: '
            "river OR pond -bridge"
        )

    def initAlgorithm(self, _config: Any = None) -> None:
        """Declare the parameters."""
        self.addParameter(QgsProcessingParameterVectorLayer("INPUT", tr("Tile layer"), POLYGONS))
        self.addParameter(QgsProcessingParameterString("QUERY", tr("Query")))
        self.add_ranking()
        self.add_area()
        self.addParameter(QgsProcessingParameterFeatureSink("OUTPUT", tr("Matches"), *POLYGONS))
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of matches")))

    def read_inputs(self, parameters: dict[str, Any], context: Any) -> None:
        """Note the layer's file and CRS."""
        layer, self._path = self.read_tile_layer(parameters, context)
        self._crs = layer.crs()
        self._area = self.read_area(parameters, context, self._crs)
        output = Path(self.parameterAsOutputLayer(parameters, "OUTPUT", context))
        if is_same_file(output, self._path):
            raise StoreError(tr("The output would replace the tile layer. Choose another name."))

    def work(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        """Search, and fill the sink."""
        index = index_of(self._path)
        areas = {index: self._area} if self._area else {}
        scope = Scope([index], areas, *self.read_ranking(parameters, context))
        results = search(self.parameterAsString(parameters, "QUERY", context), scope)
        push_notices(results, feedback)
        fields = hit_fields()
        sink, name = self.parameterAsSink(
            parameters, "OUTPUT", context, fields, QgsWkbTypes.Type.Polygon, self._crs
        )
        for rank, hit in enumerate(results, 1):
            if feedback.isCanceled():
                raise Cancelled
            if not sink.addFeature(hit_feature(hit, rank, fields), QgsFeatureSink.Flag.FastInsert):
                raise StoreError(tr("The output cannot be written. Check that the disk has room."))
        return {"OUTPUT": name, "COUNT": len(results)}
