"""Opens the rasters of one run, which share a layer and so need one CRS."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from ..addresses import short_name
from ..errors import RasterError
from ..toolkit import Toolkit
from .duplicates import find_mosaics, find_scenes
from .locations import locate
from .source import Address, OpenSource, RasterInfo, Source

SUFFIXES = (
    *(".tif", ".tiff", ".jp2", ".j2k", ".jpg", ".jpeg", ".png", ".img", ".vrt", ".mbtiles"),
    *(".ecw", ".sid", ".ntf", ".nitf", ".jpf", ".jpx", ".bil", ".bip", ".bsq", ".bmp", ".webp"),
)
COMMON_CRS = "EPSG:3857"  # Conformal nearly everywhere, so chips stay square and north-up.
MAX_RASTERS = 100_000
MIN_SIDE_PX = 16
MAX_NAMED = 5  # Rasters in one notice.
_EXPORTED_CHIP = re.compile(r"images[/\\]tile_\d+\.png$")


@dataclass
class Rasters(Sequence[Source]):
    """The rasters of a run, and notices of those that were left out."""

    sources: list[Source]
    notices: list[str] = field(default_factory=list)
    faults: list[RasterError] = field(default_factory=list)  # Of those that cannot be read.

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: int) -> Source:  # type: ignore[override]
        return self.sources[index]


class _Renamed:
    """A `Source` under an alias."""

    def __init__(self, source: Source, alias: str) -> None:
        self.info = replace(source.info, alias=alias)
        self.read, self.to_lon_lat = source.read, source.to_lon_lat


def open_rasters(
    addresses: Sequence[Address],
    open_source: OpenSource,
    toolkit: Toolkit,
    resumed_names: Collection[str] = (),
) -> Rasters:
    """Open each raster, and those in each folder, so that no image comes twice.

    A folder stands for the rasters that a resumed layer began with. Raises `RasterError`.
    """
    notices: list[str] = []
    faults: list[RasterError] = []
    in_folder = _list(addresses, notices, faults)
    opened = _open_all(in_folder, open_source, faults)
    opened = _stack_bands(opened, open_source, resumed_names, notices)
    aliases = _aliases(opened, addresses, resumed_names)
    opened |= {address: _Renamed(opened[address], alias) for address, alias in aliases.items()}
    if any(_name(source) in resumed_names for source in opened.values()):
        new = [
            address
            for address, source in opened.items()
            if in_folder.get(address) and _name(source) not in resumed_names
        ]
        if new:
            names = _named([opened.pop(address) for address in new])
            notices.append(f"The run began without {names}. Overwrite it to take in new rasters.")
    _leave_out_unplaced(opened, in_folder, notices)
    first, *others = dict.fromkeys(source.info.crs_wkt for source in opened.values())
    if not all(toolkit.is_same_crs(first, other) for other in others):
        opened = {address: open_source(address, COMMON_CRS) for address in opened}
        opened |= {key: _Renamed(opened[key], aliases[key]) for key in opened.keys() & aliases}
    sources = _without_repeats(list(opened.values()), resumed_names, notices)
    ((name, count),) = Counter(map(_name, sources)).most_common(1)
    if count > 1:
        raise RasterError(
            f"Two rasters are called {name}, so their tile ids would clash. Rename one."
        )
    return Rasters(sources, notices, faults)


def check_count(count: int) -> None:
    """Raise `RasterError` if one job cannot take so many rasters."""
    if count > MAX_RASTERS:
        raise RasterError(
            f"There are more than the limit of {MAX_RASTERS:,} rasters. Give fewer at a time."
        )


def check_extent(info: RasterInfo) -> None:
    """Raise `RasterError` unless a grid can be laid over the raster."""
    name = short_name(info.address)
    if info.shape and min(info.shape) < MIN_SIDE_PX:
        raise RasterError(
            f"{name} is only {info.shape[1]} by {info.shape[0]} pixels, too small to show a scene. "
            f"Use a raster of at least {MIN_SIDE_PX} pixels a side."
        )
    if not (np.isfinite(info.bounds).all() and min(info.bounds.width, info.bounds.height) > 0):
        raise RasterError(f"{name} has pixels of no size. Correct its georeferencing.")


def _list(
    addresses: Sequence[Address], notices: list[str], faults: list[RasterError]
) -> dict[Address, bool]:
    """Return each raster, and whether it was only found in a folder."""
    in_folder: dict[Address, bool] = {}
    for address in addresses:
        address = str(address) if isinstance(address, Path) else address
        found = _walk(address, notices, faults) if isinstance(address, str) else ()
        files = list(islice(found, MAX_RASTERS + 1))
        for file in files:
            in_folder.setdefault(file, True)
        if not files:  # Even a folder may be a raster, such as an ArcInfo grid.
            in_folder[address] = False
        check_count(len(in_folder))
    if not in_folder:
        raise RasterError("There is no raster to caption. Give one or more.")
    return in_folder


def _walk(root: str, notices: list[str], faults: list[RasterError]) -> Iterator[str]:
    """Yield the rasters in a ZIP, or in a folder and then its subfolders, but no hidden ones."""
    if not os.path.isdir(root):  # noqa: PTH112 (never raises)
        yield from (f"/vsizip/{Path(root).resolve()}/{name}" for name in _zipped_rasters(root))
        return

    def note(error: OSError) -> None:
        faults.append(
            RasterError(
                f"{error.filename} cannot be listed ({error.strerror}). Check its permissions."
            )
        )

    entered = {Path(root).resolve(), *Path(root).resolve().parents}
    archives, loose = [], set()
    for folder, subfolders, names in os.walk(root, onerror=note, followlinks=True):
        places = {
            Path(folder, name).resolve(): name for name in sorted(subfolders) if name[0] != "."
        }
        subfolders[:] = [name for place, name in places.items() if place not in entered]
        entered.update(places)
        for name in sorted(names):
            file = str(Path(folder, name))
            archives += [file] if name.lower().endswith(".zip") else []
            if _is_raster(name) and (folder == root or not _EXPORTED_CHIP.search(file)):
                loose.add(name)
                yield file
    if packed := [
        short_name(file) for file in archives if {*map(short_name, _zipped_rasters(file))} - loose
    ]:
        notices.append(f"Left out the rasters in {_listed(packed)}. Give a ZIP by its own name.")


def _zipped_rasters(file: str) -> list[str]:
    if file.lower().endswith(".zip"):
        with suppress(OSError, ValueError, BadZipFile), ZipFile(file) as archive:
            return sorted(name for name in archive.namelist() if _is_raster(short_name(name)))
    return []


def _is_raster(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not name.startswith(".")


def _open_all(
    in_folder: dict[Address, bool], open_source: OpenSource, faults: list[RasterError]
) -> dict[Address, Source]:
    """Open the rasters. A bad one in a folder is left out, unless all are bad."""
    opened, seen = {}, set()
    for address, was_found in in_folder.items():
        try:
            source = open_source(address, "")
            check_extent(source.info)
        except RasterError as error:
            if not was_found:
                raise
            faults.append(error)
            continue
        if not (was_found and source.info.address in seen):  # A link to another of the files.
            opened[address] = source
            seen.add(source.info.address)
    if not opened:
        raise faults[0]
    return opened


def _stack_bands(
    opened: dict[Address, Source],
    open_source: OpenSource,
    resumed_names: Collection[str],
    notices: list[str],
) -> dict[Address, Source]:
    """Put one raster in the place of each scene's band files."""
    files: dict[Address, Path] = {
        address: Path(address)
        for address, source in opened.items()
        if isinstance(address, str) and _name(source) not in resumed_names
    }
    scene_of = {}
    for scene in find_scenes({path: opened[address].info for address, path in files.items()}):
        scene_of.update(dict.fromkeys(scene.files, scene.address))
        notices.append(
            f"{len(scene.files)} files are the bands of one image. Its red, green and blue are "
            f"taken to be {short_name(scene.address)}."
        )
    stacked = {address: scene_of[path] for address, path in files.items() if path in scene_of}
    addresses = dict.fromkeys(stacked.get(address, address) for address in opened)
    return {address: opened.get(address) or open_source(address, "") for address in addresses}


def _aliases(
    opened: dict[Address, Source], given: Sequence[Address], resumed_names: Collection[str]
) -> dict[Address, str]:
    """Name the namesakes within a folder by their paths from it.

    A resumed layer of format 1 may know a raster by the name of its container.
    """
    counts, aliases = Counter(map(_name, opened.values())), {}
    folders = {Path(address) for address in given if isinstance(address, (str, Path))}
    for address, source in opened.items():
        location = locate(source.info.address) if resumed_names else None
        if location and location.before and location.path.name in resumed_names:
            aliases[address] = location.path.name
        elif isinstance(address, str) and counts[_name(source)] > 1:
            for folder in folders.intersection(Path(address).parents):
                aliases[address] = Path(address).relative_to(folder).as_posix()
    return aliases


def _leave_out_unplaced(
    opened: dict[Address, Source], in_folder: dict[Address, bool], notices: list[str]
) -> None:
    """Remove the images with no CRS, such as previews, from among a folder's sheets."""
    unplaced = [address for address, source in opened.items() if not source.info.crs_wkt]
    if len(opened) == 1 or not unplaced:
        return
    refused = [address for address in unplaced if not in_folder.get(address)]
    if refused or len(unplaced) == len(opened):
        raise RasterError(
            f"{_name(opened[(refused or unplaced)[0]])} is not georeferenced, so it cannot share "
            "a layer with other rasters. Caption it alone."
        )
    names = _named([opened.pop(address) for address in unplaced])
    notices.append(f"Left out, as not georeferenced: {names}. Caption such an image alone.")


def _without_repeats(
    sources: list[Source], resumed_names: Collection[str], notices: list[str]
) -> list[Source]:
    """Leave out the sheets of a mosaic. Other rasters of one place may be other dates, and stay."""
    repeated, by_extent = defaultdict(list), defaultdict(list)
    mosaics, kept = find_mosaics(sources), []
    for number, source in enumerate(sources):
        if number in mosaics and _name(source) not in resumed_names:
            repeated[mosaics[number]].append(source)
        else:
            kept.append(source)
            by_extent[source.info.bounds].append(source)
    notices += [
        f"The mosaic {_name(sources[number])} is captioned in place of {_named(sheets)}."
        for number, sheets in repeated.items()
    ]
    if alike := next((group for group in by_extent.values() if len(group) > 1), None):
        notices.append(
            f"{_named(alike)} cover the same ground, and each gets tiles of its own. If they are "
            "the bands of one image, stack them in a VRT."
        )
    return kept


def _name(source: Source) -> str:
    return source.info.name


def _named(sources: Sequence[Source]) -> str:
    return _listed([*map(_name, sources)])


def _listed(names: Sequence[str]) -> str:
    more = len(names) - MAX_NAMED
    return ", ".join(names[:MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")
