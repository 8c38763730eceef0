"""Lays the user's zones over a tile layer."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..errors import CrsError, StoreError
from ..feedback import SILENT, Feedback
from ..layer.tile_layer import TileLayer
from ..toolkit import Toolkit, UserFeature, Vectors
from .earth import areas_m2, over_layer
from .ground import Ground, Parts, footprints

SCALE_SLACK = 2e-4  # A zone's area and the sum of its tiles' may differ so much by rounding alone.


class Overlay:
    """Each zone's area and its parts of tiles, and after them those of all zones together."""

    def __init__(
        self,
        layer: TileLayer,
        toolkit: Toolkit,
        zones: Vectors | None = None,
        feedback: Feedback = SILENT,
    ) -> None:
        """With no `zones`, the ground under the layer's tiles is the one zone."""
        if not np.isfinite(layer.bounds).any():
            raise StoreError(f"{layer.path.name} has no tiles. Caption some imagery into it first.")
        self._ground, self._feedback = Ground(layer, toolkit, feedback=feedback), feedback
        if zones is None:
            outline = footprints(layer, toolkit, np.arange(len(layer))).outline
            zones = Vectors(layer.crs_wkt, {}, [UserFeature(outline.shape, {})])
        shapes = [[shape] if shape else [] for shape, _ in zones.features]
        if not all(np.isfinite(shape.points).all() for own in shapes for shape in own):
            raise StoreError("A zone has a coordinate that is no finite number. Correct it.")
        regions = [*map(toolkit.region, shapes)]
        if not any(region.area for region in regions):
            raise StoreError("The zones have no polygons. Choose a layer that has some.")
        regions.append(toolkit.region(shape for own in shapes for shape in own))
        self.layer, self.zones, self.crs_wkt = layer, zones, zones.crs_wkt or layer.crs_wkt
        self.areas_m2 = areas_m2(regions, self.crs_wkt, layer, toolkit)
        self.regions = over_layer(regions, self.crs_wkt, layer, toolkit)  # In the layer's CRS.
        self.together = self._parts(-1)
        if not (len(self.together.positions) or (zones.crs_wkt and layer.crs_wkt)):
            raise CrsError(
                f"No zone lies on the captioned ground of {layer.path.name}, and one of the two "
                "has no CRS. Assign it, or give zones in the layer's coordinates."
            )

    @cached_property
    def parts(self) -> list[Parts]:
        """The parts of tiles in each zone, and then in all together."""
        count, parts = len(self.zones.features), []
        for number in range(count):
            self._feedback.progress(number, count)
            parts.append(self._parts(number) if count > 1 else self.together)
        return [*parts, self.together]

    def _parts(self, number: int) -> Parts:
        """Return a zone's parts, which add up to just its area if they fill it."""
        parts, area_m2 = self._ground.within(self.regions[number]), self.areas_m2[number]
        if (covered_m2 := parts.areas_m2.sum()) > (1 - SCALE_SLACK) * area_m2:
            return parts._replace(areas_m2=parts.areas_m2 * area_m2 / covered_m2)
        return parts
