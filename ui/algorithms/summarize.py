"""`tilescribe:summarize` and `tilescribe:check`."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsFeatureRequest,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
)

from ...core.export.zone_files import file_filter, suffix_of
from ...core.zones.quick_check import MAX_SIZE, SIZE, parse_answers
from ..backend.vectors import to_vectors
from ..project.layers import file_of
from ..text import tr
from .base import INTEGER, POLYGONS, Algorithm, Parameters


class _OverZones(Algorithm):
    """An algorithm that takes a tile layer and some zones."""

    def add_inputs(self, *, needs_subject: bool) -> None:
        """Declare INPUT, ZONES, SUBJECT, RASTER and OVERWRITE."""
        zones, subject = tr("Zones (empty for the whole layer)"), tr("Tag, theme or collection")
        self.addParameter(QgsProcessingParameterVectorLayer("INPUT", tr("Tile layer"), POLYGONS))
        self.addParameter(QgsProcessingParameterFeatureSource("ZONES", zones, POLYGONS, None, True))
        self.addParameter(
            QgsProcessingParameterString("SUBJECT", subject, optional=not needs_subject)
        )
        self.add_advanced(QgsProcessingParameterRasterLayer("RASTER", tr("Imagery"), optional=True))
        self.addParameter(
            QgsProcessingParameterBoolean("OVERWRITE", tr("Replace the output"), False)
        )

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Note the tiles, the imagery and the zones. The job mends any that are invalid."""
        _, self._tiles = self.read_tiles(parameters, context)
        self._rasters, self._zones = self.read_rasters(parameters, context, self._tiles), None
        if (zones := self.parameterAsSource(parameters, "ZONES", context)) is not None:
            unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
            features = zones.getFeatures(QgsFeatureRequest(), unchecked)
            layer = self.parameterAsVectorLayer(parameters, "ZONES", context)
            path = None if layer is None else file_of(layer)
            self._zones = to_vectors(features, zones.fields(), zones.sourceCrs(), path)


class Summarize(_OverZones):
    """Tile layer and zones to a table of shares."""

    def name(self) -> str:
        """Return the id."""
        return "summarize"

    def displayName(self) -> str:
        """Return the name in the toolbox."""
        return tr("Summarize by zone")

    def shortHelpString(self) -> str:
        """Return the help beside the parameters."""
        return tr(
            "Writes each zone with its own fields, its area, its share of each theme, and the "
            "share and expected number of tiles with each tag and collection. A quick check adds "
            "its estimates and their intervals.\n"
            "The output's extension chooses the format. The report and the GeoPackage's style "
            "are about the tag, theme or collection, if you name one."
        )

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the parameters."""
        self.add_inputs(needs_subject=False)
        self.add_advanced(QgsProcessingParameterString("TITLE", tr("Title"), optional=True))
        self.addParameter(
            QgsProcessingParameterFileDestination("OUTPUT", tr("Summary"), file_filter())
        )

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Write the summary, and have a layer of it loaded."""
        from ...core.jobs.summarize import summarize

        output = self.parameterAsFileOutput(parameters, "OUTPUT", context)
        summary = summarize(
            self.backend,
            self.backend.open_layer(self._tiles),
            self._zones,
            Path(output),
            subject=self.parameterAsString(parameters, "SUBJECT", context).strip(),
            title=self.parameterAsString(parameters, "TITLE", context),
            rasters=self._rasters,
            overwrite=self.parameterAsBoolean(parameters, "OVERWRITE", context),
            feedback=self.backend.report_to(feedback, feedback.pushWarning),
        )
        feedback.pushInfo(str(summary))
        if suffix_of(Path(output)) != ".html":
            details = QgsProcessingContext.LayerDetails(
                Path(output).stem, context.project(), "OUTPUT"
            )
            context.addLayerToLoadOnCompletion(output, details)
        return {"OUTPUT": output}


class Check(_OverZones):
    """Answers for a random sample to an estimate."""

    def name(self) -> str:
        """Return the id."""
        return "check"

    def displayName(self) -> str:
        """Return the name in the toolbox."""
        return tr("Quick check")

    def shortHelpString(self) -> str:
        """Return the help beside the parameters."""
        return tr(
            "Draws a random sample of tiles, and writes a sheet of their pictures. Run it again "
            "with your answers, as labels such as A1, A4, for an estimate that the model's errors "
            "do not bias, with a 95% interval. The sample and the answers are saved in the tile "
            "layer.\nThe Zones tab does the same with one key for each tile."
        )

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the parameters."""
        self.add_inputs(needs_subject=True)
        answers = {"YES": tr("Tiles that show it"), "NO": tr("Tiles that do not")}
        for name, label in {**answers, "UNSURE": tr("Tiles where it cannot be told")}.items():
            self.addParameter(QgsProcessingParameterString(name, label, None, True, True))
        number = QgsProcessingParameterNumber
        self.addParameter(number("SIZE", tr("Sample size"), INTEGER, SIZE, False, 1, MAX_SIZE))
        self.add_advanced(number("SEED", tr("Seed (another draws anew)"), INTEGER, None, True, 0))
        sheet = tr("Sheet of the tiles to judge")
        self.addParameter(
            QgsProcessingParameterFileDestination("SHEET", sheet, "HTML (*.html)", None, True)
        )
        self.addOutput(QgsProcessingOutputString("WAITING", tr("Labels of the tiles to judge")))
        shares = {"SHARE": tr("Share"), "LOW": tr("Lower limit"), "HIGH": tr("Upper limit")}
        for name, label in shares.items():
            self.addOutput(QgsProcessingOutputNumber(name, label))

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Save the answers, and return the estimate."""
        from ...core.jobs.check import check

        def lines(name: str) -> list[str]:
            return self.parameterAsString(parameters, name, context).splitlines()

        sheet = self.parameterAsFileOutput(parameters, "SHEET", context)
        has_seed = self.parameterAsString(parameters, "SEED", context) != ""
        quick = check(
            self.backend,
            self.backend.open_layer(self._tiles),
            self.parameterAsString(parameters, "SUBJECT", context).strip(),
            self._zones,
            answers=parse_answers(yes=lines("YES"), no=lines("NO"), unsure=lines("UNSURE")),
            size=self.parameterAsInt(parameters, "SIZE", context),
            seed=self.parameterAsInt(parameters, "SEED", context) if has_seed else None,
            sheet=Path(sheet) if sheet else None,
            rasters=self._rasters,
            overwrite=self.parameterAsBoolean(parameters, "OVERWRITE", context),
            feedback=self.backend.report_to(feedback, feedback.pushWarning),
        )
        feedback.pushInfo(str(quick))
        share = quick.result.share if quick.result else (None, None, None)
        waiting = ", ".join(tile.label for tile in quick.waiting)
        return {"SHEET": sheet, "WAITING": waiting, **dict(zip(("SHARE", "LOW", "HIGH"), share))}
