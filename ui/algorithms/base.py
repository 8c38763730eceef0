"""What the algorithms share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
)
from qgis.PyQt.QtGui import QIcon

from ...core.errors import Cancelled, StoreError, TileScribeError
from ...core.geometry import Area
from ...core.search.index import CUT
from ...core.search.ranking import Results
from ..backend.coordinates import to_area
from ..project.layers import file_of
from ..tasks import Task, explain
from ..text import icon, tr

POLYGONS = [QgsProcessing.SourceType.TypeVectorPolygon]
INTEGER, DOUBLE = (
    QgsProcessingParameterNumber.Type.Integer,
    QgsProcessingParameterNumber.Type.Double,
)

running: set[Task] = set()  # So that unloading the plugin can stop them.


class Algorithm(QgsProcessingAlgorithm):
    """`read_inputs` may touch live layers, in the main thread. `work` runs in another."""

    def read_inputs(self, parameters: dict[str, Any], context: Any) -> None:
        """Take what is needed from the parameters and the project."""

    def work(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        """Do the job, and return the outputs."""
        raise NotImplementedError

    def createInstance(self) -> Algorithm:
        """A new one, for a run of its own."""
        return type(self)()

    def icon(self) -> QIcon:
        """The plugin's icon."""
        return icon()

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, _feedback: Any) -> bool:
        """See `read_inputs`. An error waits, since QGIS would drop its message here."""
        self._refusal = ""
        try:
            self.read_inputs(parameters, context)
        except TileScribeError as error:
            self._refusal = explain(error)
        return True

    def processAlgorithm(
        self, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> dict[str, Any]:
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
        top = tr("Number of best tiles, however poor (empty for real matches only)")
        self.addParameter(QgsProcessingParameterNumber("TOP", top, INTEGER, None, True, 1))
        cut = tr("Lowest score of a match")
        self.add_advanced(QgsProcessingParameterNumber("CUT", cut, DOUBLE, CUT, False, 0, 1))

    def read_ranking(self, parameters: dict[str, Any], context: Any) -> tuple[float, int | None]:
        """The cut, and the number of best tiles if one was given."""
        top = self.parameterAsInt(parameters, "TOP", context)
        return self.parameterAsDouble(parameters, "CUT", context), top or None

    def read_area(
        self, parameters: dict[str, Any], context: Any, crs: QgsCoordinateReferenceSystem
    ) -> Area | None:
        """The area in `crs`, if one was given."""
        polygons = self.parameterAsSource(parameters, "AREA", context)
        extent = self.parameterAsExtent(parameters, "EXTENT", context, crs)
        has_extent = bool(parameters.get("EXTENT")) and not extent.isEmpty()
        if polygons is not None and has_extent:
            raise TileScribeError(tr("Both an extent and polygons were given. Give only one."))
        if polygons is not None:
            features = polygons.getFeatures(QgsFeatureRequest().setNoAttributes())
            return to_area((it.geometry() for it in features), polygons.sourceCrs(), crs)
        return to_area([QgsGeometry.fromRect(extent)], crs, crs) if has_extent else None

    def read_tile_layer(self, parameters: dict[str, Any], context: Any) -> tuple[Any, Path]:
        """The layer given as INPUT, and its file."""
        layer = self.parameterAsVectorLayer(parameters, "INPUT", context)
        if layer is None or (path := file_of(layer)) is None:
            raise StoreError(
                tr("The input is no tile layer. Choose a GeoPackage that captioning made.")
            )
        return layer, path


def push_notices(results: Results, feedback: Any) -> None:
    """Log what a search could not do."""
    for notice in results.notices:
        feedback.pushWarning(notice)
    if results.suggestion:
        feedback.pushWarning(tr("Did you mean: {query}").format(query=results.suggestion))
