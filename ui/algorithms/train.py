"""`tilescribe:train`."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsFeedback,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
    QgsProcessingUtils,
)
from qgis.PyQt.QtCore import Qt

from ...core.layer.selection import Selection
from ...models.folder import DEFAULT_MODEL, ModelFolder, find_model
from .. import settings
from ..text import tr
from .base import POLYGONS, Algorithm, Parameters


class Train(Algorithm):
    """Reviewed tile layer to model folder."""

    def name(self) -> str:
        """Return the id."""
        return "train"

    def displayName(self) -> str:
        """Return the name in the toolbox."""
        return tr("Teach a model from reviewed tiles")

    def shortHelpString(self) -> str:
        """Return the help beside the parameters."""
        return tr(
            "Makes a new model from the tiles that you have corrected or accepted. It keeps what "
            "the old one knew, and then appears among the models in the Caption tab.\n"
            "For a new kind of scene, correct about 50 tiles of it, with the same word for it in "
            "each. Accept some lookalikes too. It takes a few minutes.\n"
            "It runs on the Device that is chosen under the Caption tab's Options. The first run "
            "installs PyTorch into the worker: about 200 MB, or over 3 GB for CUDA on Linux."
        )

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the parameters."""
        start = tr("Model to start from (by default, the layer's own)")
        self.addParameter(QgsProcessingParameterVectorLayer("INPUT", tr("Tile layer"), POLYGONS))
        self.add_advanced(QgsProcessingParameterString("MODEL", start, optional=True))
        self.add_advanced(QgsProcessingParameterRasterLayer("RASTER", tr("Imagery"), optional=True))
        self.addParameter(QgsProcessingParameterFolderDestination("OUTPUT", tr("New model")))

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Note the tiles and their imagery."""
        _, self._tiles = self.read_tiles(parameters, context)
        self._rasters = self.read_rasters(parameters, context, self._tiles)

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Have the worker teach the model, and offer the result in the Caption tab."""
        from ...core.jobs.select import select
        from ...core.jobs.teach import teach
        from ...core.layer.replacement import Destination
        from ..worker import teaching

        backend, layer = self.backend, self.backend.open_layer(self._tiles)
        named = self.parameterAsString(parameters, "MODEL", context).strip()
        space, identity = layer.settings.embedding_space, layer.settings.model
        own = None if named else find_model(space, *settings.model_folders(), identity=identity)
        base = own or ModelFolder.find(named or DEFAULT_MODEL)
        output = Path(self.parameterAsFileOutput(parameters, "OUTPUT", context)).absolute()
        cutting = QgsFeedback()  # The bar is for the training alone.
        feedback.canceled.connect(cutting.cancel, Qt.ConnectionType.DirectConnection)
        with Destination(
            output, overwrite=False, open_store=backend.open_store
        ).replacing() as draft:
            learnt = teach(
                backend,
                select(backend, [layer], Selection()),
                lambda chips: teaching.teach_in_worker(base, chips, draft, feedback),
                rasters=self._rasters,
                feedback=backend.report_to(cutting, feedback.pushInfo),
            )
        feedback.pushInfo(learnt)
        settings.remember_model(output)
        if Path(QgsProcessingUtils.tempFolder()) in output.parents:
            message = tr("QGIS deletes {path} when it closes. Copy it elsewhere to keep the model.")
            feedback.pushWarning(message.format(path=output))
        return {"OUTPUT": str(output)}
