"""`tilescribe:train`."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from qgis.core import (
    QgsFeedback,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
    QgsProcessingUtils,
)
from qgis.PyQt.QtCore import Qt

from ...core.captioning.output import check_writable
from ...core.errors import TrainingError
from ...core.layer.reviews import BACKGROUND_TILES, verdict_of
from ...core.layer.store import read_settings
from ...core.search.ranking import Results
from ...models.folder import DEFAULT_MODEL, ModelFolder, find_model
from .. import settings
from ..backend.store import OgrStore
from ..backend.toolkit import QgisToolkit
from ..exporting import run_export
from ..project.indexes import index_of
from ..text import tr
from ..worker import teaching
from .base import POLYGONS, Algorithm


class Train(Algorithm):
    """Reviewed tile layer to model folder."""

    def name(self) -> str:
        """The id."""
        return "train"

    def displayName(self) -> str:
        """The name in the toolbox."""
        return tr("Teach a model from reviewed tiles")

    def shortHelpString(self) -> str:
        """The help beside the parameters."""
        return tr(
            "Makes a new model from the tiles that you have corrected or accepted. It keeps what "
            "the old one knew, and then appears among the models in the Caption tab.\n"
            "For a new kind of scene, correct about 50 tiles of it, with the same word for it in "
            "each. Accept some lookalikes too. It takes a few minutes.\n"
            "The first run installs PyTorch into the worker: a few hundred MB, or on Linux "
            "several GB."
        )

    def initAlgorithm(self, _config: Any = None) -> None:
        """Declare the parameters."""
        start = tr("Model to start from (by default, the layer's own)")
        self.addParameter(QgsProcessingParameterVectorLayer("INPUT", tr("Tile layer"), POLYGONS))
        self.add_advanced(QgsProcessingParameterString("MODEL", start, optional=True))
        self.add_advanced(QgsProcessingParameterRasterLayer("RASTER", tr("Imagery"), optional=True))
        self.addParameter(QgsProcessingParameterFolderDestination("OUTPUT", tr("New model")))

    def read_inputs(self, parameters: dict[str, Any], context: Any) -> None:
        """Note the layer's file, its imagery and the model."""
        layer, self._path = self.read_tile_layer(parameters, context)
        if layer.isModified():
            raise TrainingError(tr("The tile layer has unsaved edits. Save them first."))
        made = read_settings(OgrStore(self._path))
        raster = self.parameterAsRasterLayer(parameters, "RASTER", context)
        self._toolkit = QgisToolkit(made["sources"], raster)
        named = self.parameterAsString(parameters, "MODEL", context).strip()
        own = None if named else find_model(made["embedding_space"], *settings.model_folders())
        self._base = own or ModelFolder.find(named or DEFAULT_MODEL)

    def work(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        """Cut the chips of the reviewed tiles and of some others, and hand them to the worker."""
        output = Path(self.parameterAsFileOutput(parameters, "OUTPUT", context)).absolute()
        if output.exists() and (output.is_file() or any(output.iterdir())):
            raise TrainingError(tr("{path} is in use. Name a new folder.").format(path=output))
        check_writable(output)
        index = index_of(self._path)
        columns = [index.tiles.columns[name] for name in ("caption", "model_caption", "review")]
        verdicts = {row: verdict_of(*its) for row, its in enumerate(zip(*columns)) if its[0]}
        if not (rows := [row for row, verdict in verdicts.items() if verdict]):
            raise TrainingError(
                tr("No tile is reviewed. Correct or accept some in the Search tab.")
            )
        feedback.pushInfo(tr("Learning from {count} tiles.").format(count=len(rows)))
        others = [row for row, verdict in verdicts.items() if not verdict]
        rows += np.random.default_rng(0).permutation(others)[:BACKGROUND_TILES].tolist()
        hits = Results.listing({index: np.sort(rows)})
        with TemporaryDirectory() as scratch:
            cutting = QgsFeedback()  # The bar is for the training alone.
            feedback.canceled.connect(cutting.cancel, Qt.ConnectionType.DirectConnection)
            run_export(
                index.tiles, hits, self._toolkit, data := Path(scratch, "chips.json"), cutting
            )
            teaching.prepare(feedback, feedback.pushInfo)
            feedback.pushInfo(teaching.teach(self._base, data, output, feedback))
        settings.remember_model(output)
        if Path(QgsProcessingUtils.tempFolder()) in output.parents:
            message = tr("QGIS deletes {path} when it closes. Copy it elsewhere to keep the model.")
            feedback.pushWarning(message.format(path=output))
        return {"OUTPUT": str(output)}
