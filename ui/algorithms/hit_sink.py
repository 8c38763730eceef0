"""What the algorithms share whose OUTPUT is a layer of ranked tiles."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsFeatureSink,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsVectorFileWriter,
    QgsWkbTypes,
)

from ...core.errors import StoreError
from ..text import tr
from .base import Algorithm, Parameters

if TYPE_CHECKING:
    from ...core.feedback import Feedback
    from ...core.layer.hits import Hits


class WritesHits(Algorithm):
    """QGIS replaces a sink unasked, so `read_inputs` must call `check_sink`."""

    def check_sink(
        self, parameters: Parameters, context: QgsProcessingContext, *files: str | Path | None
    ) -> None:
        """Raise `StoreError` if OUTPUT is one of `files`, or holds more than earlier hits."""
        from ...core.layer.replacement import Destination

        path, table = _target(self.parameterAsOutputLayer(parameters, "OUTPUT", context))
        inputs = [*filter(None, files)]
        Destination(path, True, self.backend.open_store, inputs).check_matches(table)

    def fill_sink(
        self,
        parameters: Parameters,
        context: QgsProcessingContext,
        hits: Hits,
        crs: QgsCoordinateReferenceSystem,
        feedback: Feedback,
    ) -> str:
        """Write one layer's hits to OUTPUT, and return its name."""
        from ..project.hit_layers import HitFeatures

        features = HitFeatures(hits.layers[0])
        sink, name = self.parameterAsSink(
            parameters, "OUTPUT", context, features.fields, QgsWkbTypes.Type.Polygon, crs
        )
        for done, feature in enumerate(features.of(hits)):
            feedback.progress(done, len(hits))
            if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                raise StoreError(tr("The output cannot be written. Check that the disk has room."))
        return name


def _target(output: str) -> tuple[Path, str | None]:
    """Return the file that QGIS writes for a sink, and the table if it replaces only that."""
    table = None
    if provided := re.fullmatch(r"\w{3,}:(.*)", output, re.DOTALL):
        uri = QgsDataSourceUri(provided[1])
        output, table = (uri.database(), uri.table()) if uri.database() else (provided[1], None)
    elif not QgsVectorFileWriter.driverForExtension(Path(output).suffix[1:]):
        output += f".{QgsProcessingUtils.defaultVectorExtension()}"
    return Path(output), table or None
