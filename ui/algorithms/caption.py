"""`tilescribe:caption`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from qgis.core import (
    QgsApplication,
    QgsFeatureRequest,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorDestination,
    QgsVectorLayer,
)

from ...core.captioning.captioner import CHIP_SIZES, Hardware
from ...core.captioning.plan import MAX_OVERLAP, Request, parse_numbers
from ...core.errors import RasterError
from ...models.devices import DEVICES
from ...models.folder import DEFAULT_MODEL, ModelFolder
from ..project.layers import file_of, refresh_tiles
from ..project.styles import style_tiles
from ..text import tr
from .base import DOUBLE, INTEGER, POLYGONS, Algorithm, Parameters


class _Styler(QgsProcessingLayerPostProcessorInterface):
    alive: ClassVar[list[_Styler]] = []  # QGIS holds only a pointer to it.

    def postProcessLayer(
        self,
        layer: QgsVectorLayer,
        _context: QgsProcessingContext,
        _feedback: QgsProcessingFeedback,
    ) -> None:
        if not layer.loadDefaultStyle()[1]:  # The user may have saved one in the file.
            style_tiles(layer)
        self.alive.remove(self)


class Caption(Algorithm):
    """Raster to tile layer."""

    def name(self) -> str:
        """Return the id."""
        return "caption"

    def displayName(self) -> str:
        """Return the name in the toolbox."""
        return tr("Caption imagery")

    def shortHelpString(self) -> str:
        """Return the help beside the parameters."""
        return tr(
            "Cuts a raster into tiles, and writes a caption, a theme and a confidence for each "
            "to a GeoPackage that can be searched in words.\n"
            "Leave the resolution empty to use the raster's own where it suits the model. Give "
            "several, such as 0.3,1, to find both small and large things. A web layer needs an "
            "area and a resolution.\n"
            "With features, each of your polygons, points or lines is captioned in place of a "
            "grid, and keeps its fields.\n"
            "Tiles are saved as the run goes, so an interrupted run can be resumed. An existing "
            "output is replaced only if you ask, and its reviews are kept."
        )

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the parameters."""
        text, number = QgsProcessingParameterString, QgsProcessingParameterNumber
        self.addParameter(QgsProcessingParameterRasterLayer("INPUT", tr("Imagery")))
        self.addParameter(
            QgsProcessingParameterFeatureSource(
                "FEATURES",
                tr("Features to caption, in place of a grid"),
                [QgsProcessing.SourceType.TypeVectorAnyGeometry],
                optional=True,
            )
        )
        self.addParameter(text("RESOLUTION", tr("Metres per chip pixel"), optional=True))
        self.add_area()
        self.addParameter(QgsProcessingParameterBoolean("RESUME", tr("Resume the output"), False))
        self.addParameter(
            QgsProcessingParameterBoolean("OVERWRITE", tr("Replace the output"), False)
        )
        self.add_advanced(text("MODEL", tr("Model (a name or a folder)"), DEFAULT_MODEL))
        self.add_advanced(number("CHIP", tr("Chip size (224 or 256 px)"), INTEGER, CHIP_SIZES[0]))
        self.add_advanced(text("BANDS", tr("Bands, such as 3,2,1"), optional=True))
        self.add_advanced(
            number("OVERLAP", tr("Overlap (%)"), DOUBLE, 0, False, 0, 100 * MAX_OVERLAP)
        )
        self.add_advanced(number("MAX_TILES", tr("Limit on tiles"), INTEGER, None, True, 1))
        self.add_advanced(QgsProcessingParameterEnum("DEVICE", tr("Device"), DEVICES, False, 0))
        self.addParameter(QgsProcessingParameterVectorDestination("OUTPUT", tr("Tiles"), *POLYGONS))
        self.addOutput(QgsProcessingOutputNumber("CAPTIONED", tr("Tiles captioned")))
        self.addOutput(QgsProcessingOutputNumber("FAILED", tr("Tiles that could not be read")))

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Clone the layer's provider, and check the choices."""
        from ...core.captioning.output import IfExists
        from ...core.jobs.caption import CaptionRun

        def get(read: Any, name: str) -> Any:
            return read(parameters, name, context)

        layer = get(self.parameterAsRasterLayer, "INPUT")
        source = self.backend.open_source(layer)
        request = Request(
            parse_numbers(get(self.parameterAsString, "RESOLUTION"), float),
            get(self.parameterAsInt, "CHIP"),
            parse_numbers(get(self.parameterAsString, "BANDS"), int),
            get(self.parameterAsDouble, "OVERLAP") / 100,
            self.read_area(parameters, context, layer.crs()),
            get(self.parameterAsInt, "MAX_TILES") or None,
        )
        model = ModelFolder.find(get(self.parameterAsString, "MODEL") or DEFAULT_MODEL)
        hardware = Hardware(DEVICES[get(self.parameterAsEnum, "DEVICE")])
        self._run = CaptionRun([source], model, request, hardware)
        self._features = get(self.parameterAsSource, "FEATURES")
        if self._features is None and parameters.get("FEATURES"):
            raise RasterError(tr("The features cannot be read. Choose a vector layer or file."))
        given = parameters.get("FEATURES")
        if isinstance(given, QgsProcessingFeatureSourceDefinition):  # Only some of a layer.
            given = given.source
        features = self.parameterAsVectorLayer({"FEATURES": given}, "FEATURES", context)
        self._features_file = None if features is None else file_of(features)
        self._output = get(self.parameterAsOutputLayer, "OUTPUT")
        resume, overwrite = (get(self.parameterAsBoolean, name) for name in ("RESUME", "OVERWRITE"))
        self._if_exists = IfExists.of(resume=resume, overwrite=overwrite)

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Caption the imagery, and have the result styled if QGIS is to load it."""
        from ...core.jobs.caption import caption
        from ..backend.vectors import to_vectors

        run = self._run
        if (source := self._features) is not None:
            as_they_are = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
            rows = source.getFeatures(QgsFeatureRequest(), as_they_are)
            features = to_vectors(rows, source.fields(), source.sourceCrs(), self._features_file)
            run = replace(run, request=replace(run.request, features=features))
        job_feedback = self.backend.report_to(feedback, feedback.pushWarning)
        summary = caption(self.backend, run, Path(self._output), self._if_exists, job_feedback)
        if not summary.is_complete and QgsApplication.platform() == "qgis_process":
            raise RasterError(str(summary))  # A script goes by the exit status.
        feedback.pushInfo(str(summary))
        if context.willLoadLayerOnCompletion(self._output):
            _Styler.alive.append(_Styler())
            context.layerToLoadOnCompletionDetails(self._output).setPostProcessor(_Styler.alive[-1])
        return {"OUTPUT": self._output, "CAPTIONED": summary.captioned, "FAILED": summary.failed}

    def postProcessAlgorithm(
        self, _context: QgsProcessingContext, _feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Show the new tiles, if the output was on the map already."""
        refresh_tiles(Path(self._output))
        return {}
