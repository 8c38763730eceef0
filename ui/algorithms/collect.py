"""`tilescribe:collect`."""

from __future__ import annotations

import re
from collections.abc import Collection

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
)

from ...core.errors import QueryError
from ...core.layer.selection import Selection
from ..text import tr
from .base import INTEGER, POLYGONS, Parameters
from .hit_sink import WritesHits

_MARKS = ("YES", "NO", "UNMARK")


class Collect(WritesHits):
    """Tile layer and marks to the tiles that are most worth a look."""

    def name(self) -> str:
        """Return the id."""
        return "collect"

    def displayName(self) -> str:
        """Return the name in the toolbox."""
        return tr("Collect tiles")

    def shortHelpString(self) -> str:
        """Return the help beside the parameters."""
        return tr(
            "Saves yes and no marks for one thing in the tile layer, learns from them, and writes "
            "the best tiles that have no mark yet. It says how many are probably left to find.\n"
            "A new collection starts from its query, from tiles marked yes, or else from its name. "
            "Give tile ids one to a line, or with commas between them.\n"
            "Export tiles writes the finds. The Collect tab marks a tile with one key."
        )

    def initAlgorithm(self, _config: Parameters | None = None) -> None:
        """Declare the parameters."""
        text, layer = QgsProcessingParameterString, QgsProcessingParameterVectorLayer
        self.addParameter(layer("INPUT", tr("Tile layer"), POLYGONS))
        self.addParameter(text("NAME", tr("Collection")))
        self.addParameter(text("QUERY", tr("Words to start from"), optional=True))
        self.addParameter(text("YES", tr("Tiles that show it"), None, True, True))
        self.addParameter(text("NO", tr("Tiles that do not"), None, True, True))
        self.add_advanced(text("UNMARK", tr("Tiles to unmark"), None, True, True))
        marks = [
            tr("Leave them as they are"),
            tr("Mark them yes"),
            tr("Mark them no"),
            tr("Unmark them"),
        ]
        self.addParameter(
            QgsProcessingParameterEnum("MARK_SELECTED", tr("Selected tiles"), marks, False, 0)
        )
        source = tr("Apply the collection of this name from")
        self.addParameter(layer("SOURCE", source, POLYGONS, optional=True))
        top = tr("Number of tiles to offer")
        self.addParameter(QgsProcessingParameterNumber("TOP", top, INTEGER, None, True, 1))
        self.add_area()
        self.addParameter(
            QgsProcessingParameterFeatureSink(
                "OUTPUT", tr("Tiles to look at"), *POLYGONS, "TEMPORARY_OUTPUT"
            )
        )
        self.addOutput(QgsProcessingOutputNumber("FOUND", tr("Tiles marked yes")))
        self.addOutput(QgsProcessingOutputNumber("LEFT", tr("Tiles probably left to find")))

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Note the tiles, those that are selected, the area and the other layer."""
        from ..backend.map_store import MapStore

        layer, self._tiles = self.read_tiles(parameters, context)
        self._crs, self._selected = layer.crs(), set(layer.selectedFeatureIds())
        self._selected_mark = [None, *_MARKS][
            self.parameterAsEnum(parameters, "MARK_SELECTED", context)
        ]
        if self._selected_mark and not self._selected:
            raise QueryError(tr("No tile is selected on the map. Select some first."))
        self._area = self.read_area(parameters, context, layer.crs())
        source = self.parameterAsVectorLayer(parameters, "SOURCE", context)
        self._source = None if source is None else MapStore(source)
        self.check_sink(parameters, context, self._area_file(parameters, context))

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Save the marks, and fill the sink."""
        from ...core.jobs.collect import OFFERED, Changes, collect
        from ...core.jobs.select import select

        def text(name: str) -> str:
            return self.parameterAsString(parameters, name, context).strip()

        job_feedback = self.backend.report_to(feedback, feedback.pushWarning)
        layer = self.backend.open_layer(self._tiles)
        known = set(layer.columns["tile_id"])
        selected = select(self.backend, [layer], Selection(fids={layer.address: self._selected}))
        yes, no, unmark = (
            (*_tile_ids(text(name), known), *(selected if name == self._selected_mark else ()))
            for name in _MARKS
        )
        source = self.backend.open_layer(self._source) if self._source else None
        summary = collect(
            self.backend,
            layer,
            text("NAME"),
            Changes(text("QUERY") or None, yes, no, unmark, source),
            top=self.parameterAsInt(parameters, "TOP", context) or OFFERED,
            area=self._area,
            feedback=job_feedback,
        )
        feedback.pushInfo(str(summary))
        return {
            "OUTPUT": self.fill_sink(parameters, context, summary.offered, self._crs, job_feedback),
            "FOUND": len(summary.found),
            "LEFT": summary.left and summary.left.tiles,
        }


def _tile_ids(text: str, known: Collection[str]) -> list[str]:
    """Split a list of ids. A line that is an id stays whole, since a name may hold a comma."""
    lines = map(str.strip, text.splitlines())
    parts = (
        part for line in lines for part in ([line] if line in known else re.split("[,;]", line))
    )
    return [*filter(None, map(str.strip, parts))]
