"""Puts a search's heat map on the map."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsColorRampShader,
    QgsProject,
    QgsRasterLayer,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt.QtGui import QColor

from .layers import add_on_top

_MARK = "tilescribe/heat_map"
# From a low score to a high one. The imagery shows through where there is nothing to see.
_RAMP = (60, 15, 110, 70), (185, 55, 120, 130), (250, 135, 60, 170), (252, 250, 120, 210)


def show_heat_map(file: Path, name: str, *, is_chance: bool) -> None:
    """Add a heat map. Chances are coloured from 0 to 1, and other scores over their own range."""
    layer = QgsRasterLayer(str(file), name, "gdal")
    found = layer.dataProvider().bandStatistics(1)
    low, high = (0, 1) if is_chance else (found.minimumValue, found.maximumValue)
    values = [low + (high - low) * step / (len(_RAMP) - 1) for step in range(len(_RAMP))]
    ramp, shader = QgsColorRampShader(low, high), QgsRasterShader()
    ramp.setColorRampItemList(
        [
            QgsColorRampShader.ColorRampItem(value, QColor(*colour), f"{value:.2f}")
            for value, colour in zip(values, _RAMP)
        ]
    )
    ramp.setSourceColorRamp(ramp.createColorRamp())
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setClassificationMin(low)
    renderer.setClassificationMax(high)
    layer.setRenderer(renderer)
    layer.setCustomProperty(_MARK, True)
    add_on_top(layer)


def remove_heat_maps() -> None:
    """Take earlier heat maps off the map, since a new one would be mixed with them."""
    project = QgsProject.instance()
    shown = project.mapLayers().items()
    project.removeMapLayers([key for key, layer in shown if layer.customProperty(_MARK)])
