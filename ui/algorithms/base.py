"""What the algorithms share. QGIS loads them at start-up, so each imports its job as it runs."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QIcon

from ...core.errors import Cancelled, TileScribeError
from ...core.geometry import Area
from ...core.layer.selection import Selection
from ...core.layer.settings import read_settings
from ...core.search.index import CUT
from ..backend import new_backend
from ..coordinates import to_area
from ..project.layers import address_of, file_of
from ..tasks import Task, explain
from ..text import icon, tr

if TYPE_CHECKING:
    from ...core.layer.hits import Hits
    from ...core.layer.pictures import Whereabouts
    from ..backend.map_store import MapStore

Parameters = dict[str, Any]  # An algorithm's inputs or outputs, by name.
POLYGONS = [QgsProcessing.SourceType.TypeVectorPolygon]
INTEGER, DOUBLE = (
    QgsProcessingParameterNumber.Type.Integer,
    QgsProcessingParameterNumber.Type.Double,
)

CLOSEST_SHOWN = 5

running: set[Task] = set()  # So that unloading the plugin can stop them.


class Algorithm(QgsProcessingAlgorithm):
    """`read_inputs` may touch live layers, in the main thread. `work` runs in another."""

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Take what is needed from the parameters and the project."""

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Do the job, and return the outputs."""
        raise NotImplementedError

    def createInstance(self) -> Algorithm:
        """Return a new one, for a run of its own."""
        return type(self)()

    def icon(self) -> QIcon:
        """Return the plugin's icon."""
        return icon()

    def prepareAlgorithm(
        self,
        parameters: Parameters,
        context: QgsProcessingContext,
        _feedback: QgsProcessingFeedback,
    ) -> bool:
        """See `read_inputs`. An error waits, since QGIS would drop its message here."""
        self.backend, self._refusal = new_backend(), ""
        try:
            self.read_inputs(parameters, context)
        except TileScribeError as error:
            self._refusal = explain(error)
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """See `work`."""
        if self._refusal:
            raise QgsProcessingException(self._refusal)
        task = Task(lambda *_: self.work(parameters, context, feedback), feedback)
        running.add(task)
        try:
            task.run()
        finally:
            running.discard(task)
        if isinstance(task.error, Cancelled):
            raise QgsProcessingException(tr("Stopped. Finished work is kept."))
        if task.error:
            raise QgsProcessingException(str(task.error))
        return task.result

    def add_advanced(self, parameter: QgsProcessingParameterDefinition) -> None:
        """Add a parameter that most users can leave alone."""
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
        self.addParameter(parameter)

    def add_area(self) -> None:
        """Add the two ways to give an area."""
        self.addParameter(
            QgsProcessingParameterExtent("EXTENT", tr("Within extent"), optional=True)
        )
        self.addParameter(
            QgsProcessingParameterFeatureSource(
                "AREA", tr("Within polygons"), POLYGONS, optional=True
            )
        )

    def add_ranking(self) -> None:
        """Add the two ways to say how many hits are wanted."""
        top = tr("Number of best tiles, matches or not (empty for the matches only)")
        self.addParameter(QgsProcessingParameterNumber("TOP", top, INTEGER, None, True, 1))
        cut = tr("Lowest score of a match")
        self.add_advanced(QgsProcessingParameterNumber("CUT", cut, DOUBLE, CUT, False, 0, 1))

    def read_tiles(
        self, parameters: Parameters, context: QgsProcessingContext
    ) -> tuple[QgsVectorLayer, MapStore]:
        """Read INPUT: the layer, and what it shows, which `work` may open."""
        from ..backend.map_store import MapStore

        layer = self.parameterAsVectorLayer(parameters, "INPUT", context)
        return layer, MapStore(layer)

    def read_selection(
        self, parameters: Parameters, context: QgsProcessingContext, layer: QgsVectorLayer
    ) -> Selection:
        """Read QUERY, the ranking, the area, and SELECTED if the algorithm has that."""
        return self.read_selection_later(parameters, context, layer)()

    def read_selection_later(
        self, parameters: Parameters, context: QgsProcessingContext, layer: QgsVectorLayer
    ) -> partial[Selection]:
        """Read the same, for a selection whose examples are yet to be made."""
        selected = self.parameterAsBoolean(parameters, "SELECTED", context)
        return partial(
            Selection,
            query=self.parameterAsString(parameters, "QUERY", context).strip() or None,
            fids={address_of(layer): layer.selectedFeatureIds()} if selected else None,
            area=self.read_area(parameters, context, layer.crs()),
            cut=self.parameterAsDouble(parameters, "CUT", context),
            top=self.parameterAsInt(parameters, "TOP", context) or None,
            area_file=self._area_file(parameters, context),
        )

    def read_rasters(
        self, parameters: Parameters, context: QgsProcessingContext, tiles: MapStore
    ) -> Whereabouts:
        """Read RASTER, and find in the project the imagery of `tiles`."""
        chosen = self.parameterAsRasterLayer(parameters, "RASTER", context)
        return self.backend.find_rasters(read_settings(tiles).sources, chosen)

    def read_area(
        self,
        parameters: Parameters,
        context: QgsProcessingContext,
        crs: QgsCoordinateReferenceSystem,
    ) -> Area | None:
        """Read AREA or EXTENT, if either was given. An extent becomes a rectangle in `crs`."""
        polygons = self.parameterAsSource(parameters, "AREA", context)
        extent = self.parameterAsExtent(parameters, "EXTENT", context, crs)
        has_extent = bool(parameters.get("EXTENT")) and not extent.isEmpty()
        if polygons is not None and has_extent:
            raise TileScribeError(tr("Both an extent and polygons were given. Give only one."))
        if polygons is not None:
            features = polygons.getFeatures(QgsFeatureRequest().setNoAttributes())
            return to_area((feature.geometry() for feature in features), polygons.sourceCrs())
        return to_area([QgsGeometry.fromRect(extent)], crs) if has_extent else None

    def _area_file(self, parameters: Parameters, context: QgsProcessingContext) -> Path | None:
        layer = self.parameterAsVectorLayer(parameters, "AREA", context)
        return None if layer is None else file_of(layer)


def report_account(hits: Hits, feedback: QgsProcessingFeedback) -> None:
    """Log how the query was understood, and the closest tiles, which are not results."""
    lines = hits.account
    if closest := hits.closest[:CLOSEST_SHOWN]:
        lines += [hits.closest_heading, *(f"{hit.tile_id}: {hit.caption}" for hit in closest)]
        lines.append(tr("These are not in the output, unless you give a number of best tiles."))
    for line in lines:
        feedback.pushInfo(line)
