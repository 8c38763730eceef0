"""Shades the hits on the map, without adding a layer to the project."""

from __future__ import annotations

import numpy as np
from qgis.core import QgsGeometry, QgsRectangle, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsRubberBand
from qgis.PyQt.QtGui import QColor

from ....core.layer.hits import Hit, Hits
from ...coordinates import parse_crs, reprojected, to_geometry

MAX_SHADED = 3000  # More would make the map slow to pan.
ALPHAS = (10, 30, 55, 85)  # From the weakest hits to the strongest.
ZOOM_TILES = 4  # How many tiles wide the view is after zooming to one.


class Highlight:
    """Rubber bands over the canvas."""

    def __init__(self, canvas: QgsMapCanvas) -> None:
        self._canvas = canvas
        self.bands: list[QgsRubberBand] = []

    def show(self, hits: Hits) -> None:
        """Shade the best hits by their score."""
        self.clear()
        best = hits[:MAX_SHADED]
        if (scores := best.scores) is None or not best:
            return
        strength = (scores - scores.min()) / np.ptp(scores) if np.ptp(scores) else scores
        shades = np.minimum(strength * len(ALPHAS), len(ALPHAS) - 1).astype(int)
        for shade, alpha in enumerate(ALPHAS):
            for layer, shaded in best.take(np.flatnonzero(shades == shade)).by_layer().items():
                footprints = [layer.footprint(position) for position in shaded.positions.tolist()]
                self._add([*map(to_geometry, footprints)], layer.crs_wkt, alpha)

    def clear(self) -> None:
        """Take the shading off the map."""
        for band in self.bands:
            self._canvas.scene().removeItem(band)
        self.bands.clear()

    def go_to(self, hit: Hit, *, zoom: bool) -> None:
        """Flash a tile, and zoom to it if asked."""
        shape = self._on_map(to_geometry(hit.record.footprint), hit.layer.crs_wkt)
        if zoom:
            view = QgsRectangle(shape.boundingBox())
            view.scale(ZOOM_TILES)
            self._canvas.setExtent(view)
            self._canvas.refresh()
        self._canvas.flashGeometries([shape])

    def _add(self, tiles: list[QgsGeometry], crs_wkt: str, alpha: int) -> None:
        band = QgsRubberBand(self._canvas, QgsWkbTypes.GeometryType.PolygonGeometry)
        band.setFillColor(QColor(255, 225, 0, alpha))
        band.setStrokeColor(QColor(255, 225, 0))
        band.setWidth(2)
        band.setToGeometry(self._on_map(QgsGeometry.collectGeometry(tiles), crs_wkt), None)
        self.bands.append(band)

    def _on_map(self, shape: QgsGeometry, crs_wkt: str) -> QgsGeometry:
        return reprojected(shape, parse_crs(crs_wkt), self._canvas.mapSettings().destinationCrs())
