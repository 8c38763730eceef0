"""Where on this machine a raster is: in a file, inside a container, or in a file for each band."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from ..addresses import redact

# As in /vsizip/sheets.zip/a.tif, NETCDF:"scene.nc":rgb or GTIFF_DIR:2:pages.tif.
_CONTAINERS = r"GPKG|NETCDF|HDF5|HDF4_\w+:\w+|GTIFF_\w+|NITF_IM|SENTINEL2_\w+|DIMAP|HEIF|PDF"
_READERS = re.compile(rf'(?:/vsi(?:zip|tar|gzip|7z|rar)/\{{?|(?:{_CONTAINERS}):(?:\d+:)?"?)+', re.I)
_ARCHIVE_URL = re.compile(r"(zip|tar|gzip)(?:\+file)?://(.+?)(?:!/?(.*))?")  # rasterio's spelling.
_BAND_FILES = re.compile(r"(.*)\{([^{},]+),([^{},]+),([^{},]+)\}(.*)")  # As in a_{B4,B3,B2}.tif.


class Location(NamedTuple):
    """An address around a path. As text, it is what opens the raster."""

    before: str
    path: Path
    after: str

    def __str__(self) -> str:
        return f"{self.before}{self.path}{self.after}"

    def exists(self) -> bool:
        """Tell whether its file, or each band's, is there."""
        return os.path.isfile(self.path) or bool(band_files(str(self.path)))  # noqa: PTH113


def possible_locations(address: str) -> list[Location]:
    """List the ways to read an address, since only the disk shows where a container's name ends."""
    if archive := _ARCHIVE_URL.fullmatch(address):
        address = f"/vsi{archive[1]}/{archive[2]}/{archive[3] or ''}".rstrip("/")
    locations = [Location("", Path(address), "")]
    if readers := _READERS.match(address):
        rest = address[readers.end() :]
        ends = (end.start() for end in re.finditer(r'[/\\:"}]|$', rest))
        locations += [Location(readers[0], Path(rest[:end]), rest[end:]) for end in ends]
    return locations


def locate(address: str) -> Location | None:
    """Find the file that holds a raster. A URL has none."""
    found = next(filter(Location.exists, possible_locations(address)), None)
    return found and found._replace(path=found.path.resolve())


def stored_address(address: str) -> str:
    """Return the address that a layer may keep: absolute if local, and else with no credentials."""
    if os.path.isdir(address):  # noqa: PTH112 (never raises)
        return str(Path(address).resolve())
    return str(locate(address) or redact(address))


def band_files(address: str) -> list[Path]:
    """Return the red, green and blue files that an address stands for, if there are such."""
    if (found := _BAND_FILES.fullmatch(address)) and not os.path.exists(address):  # noqa: PTH110
        files = [Path(f"{found[1]}{band}{found[5]}") for band in found.groups()[1:4]]
        return files if all(map(os.path.isfile, files)) else []
    return []
