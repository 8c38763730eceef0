"""`tilescribe:confirm`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
)

from ...core.captioning.captioner import Hardware
from ...models.folder import ACCURATE_MODEL, ModelFolder
from .. import settings
from ..project.layers import address_of, refresh_tiles
from ..text import tr
from .base import POLYGONS, Algorithm, Parameters


class Confirm(Algorithm):
    """Changes some tiles of a tile layer in place."""

    def name(self) -> str:
        """Return the id."""
        return "confirm"

    def displayName(self) -> str:
        """Return the name in the toolbox."""
        return tr("Confirm hits")

    def shortHelpString(self) -> str:
        """Return the help beside the parameters."""
        return tr(
            "Has a more accurate model look again at the selected tiles, or at the 300 best "
            "matches of a query. Its answers take the place of the first model's, and the field "
            "model_name says so. Tiles that you have reviewed stay as they are."
        )

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the parameters."""
        self.addParameter(QgsProcessingParameterVectorLayer("INPUT", tr("Tile layer"), POLYGONS))
        self.addParameter(
            QgsProcessingParameterBoolean("SELECTED", tr("Selected tiles only"), False)
        )
        self.addParameter(QgsProcessingParameterString("QUERY", tr("Query"), optional=True))
        self.add_ranking()
        self.add_area()
        self.add_advanced(
            QgsProcessingParameterString("MODEL", tr("Model, or its folder"), ACCURATE_MODEL)
        )
        self.add_advanced(QgsProcessingParameterRasterLayer("RASTER", tr("Imagery"), optional=True))
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Tiles looked at")))
        self.addOutput(QgsProcessingOutputNumber("UPHELD", tr("Matches upheld")))

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Note the tiles, the selection, the imagery and the model."""
        layer, self._tiles = self.read_tiles(parameters, context)
        self._address, self._hardware = address_of(layer), Hardware(settings.DEVICE.get())
        self._selection = self.read_selection(parameters, context, layer)
        self._rasters = self.read_rasters(parameters, context, self._tiles)
        self._model = ModelFolder.find(self.parameterAsString(parameters, "MODEL", context))

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the model on the tiles."""
        from ...core.jobs.confirm import confirm

        layer = self.backend.open_layer(self._tiles)
        summary = confirm(
            self.backend,
            [layer],
            self._selection,
            self._model,
            self._hardware,
            {layer: self._rasters},
            self.backend.report_to(feedback, feedback.pushWarning),
        )
        feedback.pushInfo(str(summary))
        return {"COUNT": summary.count, "UPHELD": summary.upheld}

    def postProcessAlgorithm(
        self, _context: QgsProcessingContext, _feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Show the new answers on the map."""
        refresh_tiles(self._address)
        return {}
