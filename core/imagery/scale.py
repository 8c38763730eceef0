"""How long a raster's map units are on the ground. Every front end gets the same answer."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from ..addresses import short_name
from ..geometry import WGS84_RADIUS_M, Bounds, Point
from .source import RasterInfo, Source

# PROJ knows no shift to this datum, so it leaves a point on its own. Shifts differ by installation.
OWN_DEGREES = (
    'GEOGCS["Unshifted",DATUM["Unshifted",SPHEROID["Unshifted",6378137,298.257]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]'
)
ASSUMED_PIXEL_M = 0.5  # For a raster that does not say how large its pixels are.
LIKELY_PIXELS_M = (0.005, 30)
MAX_SCALE_DRIFT = 0.05
_NAME, _NUMBER = r'\["(?:[^"]|"")*",\s*', r"([\d.eE+-]+)"
_ELLIPSOID = re.compile(
    rf"(?:SPHEROID|ELLIPSOID){_NAME}{_NUMBER},\s*{_NUMBER}(?:,\s*LENGTHUNIT{_NAME}{_NUMBER})?"
)
_UNIT = re.compile(rf"UNIT{_NAME}{_NUMBER}")
_PLANAR = ("LOCAL_CS", "ENGCRS", "PROJCS", "PROJCRS")


class _Ellipsoid(NamedTuple):
    radius_m: float = WGS84_RADIUS_M
    inverse_flattening: float = 298.257223563

    @classmethod
    def of(cls, crs_wkt: str) -> _Ellipsoid:
        """Return the CRS's own. A sphere, as in old web maps, stands for WGS 84."""
        found = _ELLIPSOID.search(crs_wkt)
        if not (found and float(found[2])):
            return cls()
        return cls(float(found[1]) * float(found[3] or 1), float(found[2]))

    def distance_m(self, start: Point, end: Point) -> float:
        """Measure the chord through the Earth, which holds across the antimeridian and poles."""
        return math.dist(self._geocentric(*start), self._geocentric(*end))

    def _geocentric(self, lon: float, lat: float) -> tuple[float, float, float]:
        lon, lat = math.radians(lon), math.radians(lat)
        eccentricity_squared = (2 - 1 / self.inverse_flattening) / self.inverse_flattening
        radius = self.radius_m / math.sqrt(1 - eccentricity_squared * math.sin(lat) ** 2)
        return (
            radius * math.cos(lat) * math.cos(lon),
            radius * math.cos(lat) * math.sin(lon),
            radius * (1 - eccentricity_squared) * math.sin(lat),
        )


def measure_unit_m(source: Source, around: Bounds) -> Point | None:
    """Measure one map unit along x and along y, on the ellipsoid at the centre of `around`.

    Returns None where the CRS does not say where on Earth that is.
    """
    return _measure(around, source.to_lon_lat, _Ellipsoid.of(source.info.crs_wkt))


def scale_notices(source: Source, around: Bounds) -> list[str]:
    """Warn if a map unit at the north or the south of `around` is not as long as at its centre."""
    edge = around.height / 100
    north, south = (
        around._replace(south=around.north - edge),
        around._replace(north=around.south + edge),
    )
    centre, *ends = (measure_unit_m(source, part) for part in (around, north, south))
    drifts = [abs(end[0] / centre[0] - 1) for end in ends if centre and end]
    if max(drifts, default=0) <= MAX_SCALE_DRIFT:
        return []
    return [
        f"Warning: in this CRS, tiles at the north or south are up to {max(drifts):.0%} wider or "
        "narrower than their resolution says. Caption places that are far apart one at a time."
    ]


def infer_unit_m(info: RasterInfo, pixel: Point) -> tuple[Point, str]:
    """Return the metres in a map unit of a raster with no place on Earth, and a notice of that."""
    name, units = short_name(info.address), _UNIT.findall(info.crs_wkt)
    has_pixel_size = info.bounds[::3] != (0, 0) or pixel != (1, 1)
    if has_pixel_size and info.crs_wkt.startswith(_PLANAR) and units and float(units[-1]) > 0:
        return (float(units[-1]),) * 2, (
            f"The CRS of {name} gives the size of its pixels, but no place on Earth. So its tiles "
            "cannot be converted to longitude and latitude."
        )
    if has_pixel_size and not info.crs_wkt:
        as_degrees = _measure(info.bounds, lambda point: point, _Ellipsoid())
        for unit, unit_m in (("metres", (1.0, 1.0)), ("degrees", as_degrees)):
            if unit_m and LIKELY_PIXELS_M[0] <= pixel[1] * unit_m[1] <= LIKELY_PIXELS_M[1]:
                return unit_m, (
                    f"{name} has a pixel size but no CRS, so its coordinates are taken to be in "
                    f"{unit}. Assign its CRS to give the tiles a place on Earth."
                )
    return (ASSUMED_PIXEL_M / pixel[0], ASSUMED_PIXEL_M / pixel[1]), (
        f"{name} is not georeferenced, so each pixel is taken to be {ASSUMED_PIXEL_M} m "
        "and the tiles lie over the image as QGIS shows it."
    )


def _measure(
    around: Bounds, to_lon_lat: Callable[[Point], Point | None], ellipsoid: _Ellipsoid
) -> Point | None:
    x, y = around.centre
    step = min(around.width, around.height) / 100
    centre, east, north = map(to_lon_lat, [(x, y), (x + step, y), (x, y + step)])
    if centre is None or east is None or north is None or not abs(centre[1]) < 90:
        return None
    scale = ellipsoid.distance_m(centre, east) / step, ellipsoid.distance_m(centre, north) / step
    return scale if all(0 < metres < math.inf for metres in scale) else None
