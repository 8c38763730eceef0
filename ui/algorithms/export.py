"""`tilescribe:export`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
)

from ...core.export.formats import FORMATS
from ...core.layer.store import read_settings
from ...core.search.ranking import Results, Scope, search
from ..backend.store import OgrStore
from ..backend.toolkit import QgisToolkit
from ..exporting import file_filters, run_export
from ..project.indexes import index_of
from ..text import tr
from .base import POLYGONS, Algorithm, push_notices


class Export(Algorithm):
    """Tile layer to a file to hand on."""

    def name(self) -> str:
        """The id."""
        return "export"

    def displayName(self) -> str:
        """The name in the toolbox."""
        return tr("Export tiles")

    def shortHelpString(self) -> str:
        """The help beside the parameters."""
        return tr(
            "Writes all tiles, the selected ones or a query's matches as GeoPackage, GeoJSON, "
            "CSV, Shapefile, KML, an HTML report, or georeferenced chips with captions for "
            "training. The output's extension chooses the format.\n"
            "The report and the chips need the imagery. Give it if it has moved."
        )

    def initAlgorithm(self, _config: Any = None) -> None:
        """Declare the parameters."""
        flag = QgsProcessingParameterBoolean
        formats = [tr("By extension"), *(it.label for it in FORMATS.values())]
        self.addParameter(QgsProcessingParameterVectorLayer("INPUT", tr("Tile layer"), POLYGONS))
        self.addParameter(flag("SELECTED", tr("Selected tiles only"), False))
        self.addParameter(QgsProcessingParameterString("QUERY", tr("Query"), optional=True))
        self.add_ranking()
        self.addParameter(QgsProcessingParameterEnum("FORMAT", tr("Format"), formats, False, 0))
        self.add_advanced(QgsProcessingParameterRasterLayer("RASTER", tr("Imagery"), optional=True))
        self.addParameter(flag("OVERWRITE", tr("Replace the output"), False))
        output = QgsProcessingParameterFileDestination(
            "OUTPUT", tr("Export"), ";;".join(file_filters())
        )
        self.addParameter(output)

    def read_inputs(self, parameters: dict[str, Any], context: Any) -> None:
        """Note the layer's file, its selection and its imagery."""
        layer, self._path = self.read_tile_layer(parameters, context)
        selected = self.parameterAsBoolean(parameters, "SELECTED", context)
        self._fids = layer.selectedFeatureIds() if selected else None
        raster = self.parameterAsRasterLayer(parameters, "RASTER", context)
        self._toolkit = QgisToolkit(read_settings(OgrStore(self._path))["sources"], raster)

    def work(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        """Choose the tiles, and write them."""
        index = index_of(self._path)
        if query := self.parameterAsString(parameters, "QUERY", context).strip():
            results = search(query, Scope([index], {}, *self.read_ranking(parameters, context)))
            push_notices(results, feedback)
        else:
            results = Results.all_of([index])
        selected = None if self._fids is None else set(index.tiles.rows_of(self._fids).tolist())
        hits = [hit for hit in results if selected is None or hit.row in selected]
        output = self.parameterAsFileOutput(parameters, "OUTPUT", context)
        summary = run_export(
            index.tiles,
            hits,
            self._toolkit,
            Path(output),
            feedback,
            query=query,
            format_name=[None, *FORMATS][self.parameterAsEnum(parameters, "FORMAT", context)],
            overwrite=self.parameterAsBoolean(parameters, "OVERWRITE", context),
        )
        feedback.pushInfo(summary)
        return {"OUTPUT": output}
