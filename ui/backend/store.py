"""The Store for QGIS: a GeoPackage through the OGR that QGIS ships."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr, osr

from ...core.errors import StoreError, first_line
from ...core.export.job import VectorFile
from ...core.geometry import Bounds
from ...core.layer.store import (
    FIELDS,
    LAYER,
    METADATA_KEY,
    Record,
    cannot_read,
    cannot_write,
    is_undefined,
    missing_field,
    not_ours,
    was_interrupted,
)

_OGR_TYPES = {str: ogr.OFTString, float: ogr.OFTReal, int: ogr.OFTInteger, bytes: ogr.OFTBinary}
_NOWHERE = Bounds(*[math.nan] * 4)


class OgrStore:
    """See `Store`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def layer_names(self) -> list[str]:
        """The file's vector layers."""
        with _explaining(self.path, cannot_read):
            mode = gdal.OF_VECTOR | gdal.OF_UPDATE * was_interrupted(self.path)
            file = _checked(gdal.OpenEx(str(self.path), mode))
            return [file.GetLayer(number).GetName() for number in range(file.GetLayerCount())]

    def create(self, crs_wkt: str, metadata: str) -> None:
        """Make a new file with an empty tile layer."""
        write_vectors(VectorFile(self.path, "GPKG", crs_wkt, FIELDS, metadata), [])

    def metadata(self) -> str | None:
        """The text that `create` kept, if the tile layer has any."""
        with self._layer() as layer:
            return layer.GetMetadataItem(METADATA_KEY)

    def crs_wkt(self) -> str:
        """The tile layer's CRS, or "" where it has none."""
        with self._layer() as layer:
            crs = layer.GetSpatialRef()
            wkt = crs.ExportToWkt(["FORMAT=WKT2"]) if crs else ""
        return "" if is_undefined(wkt) else wkt

    def delete(self, fids: Sequence[int]) -> None:
        """Remove features in one transaction."""
        with self._layer(write=True) as layer:
            for fid in fids:
                _check(layer.DeleteFeature(fid))

    def append(self, records: Sequence[Record]) -> None:
        """Add all the records in one transaction."""
        with self._layer(write=True) as layer:
            _add(layer, list(FIELDS), records)

    def read(self, fields: Sequence[str]) -> dict[str, list[Any]]:
        """See `Store.read`."""
        with self._layer() as layer:
            readers = {"fid": ogr.Feature.GetFID}
            readers |= {field: self._reader(layer, field) for field in fields}
            columns: dict[str, list[Any]] = {field: [] for field in readers}
            for feature in layer:
                for field, read in readers.items():
                    columns[field].append(read(feature))
            _check(gdal.GetLastErrorType() >= gdal.CE_Failure)
        return columns

    def _reader(self, layer: Any, field: str) -> Callable[[Any], Any]:
        if field == "bounds":
            return _bounds
        number = layer.GetLayerDefn().GetFieldIndex(field)
        if number < 0:
            raise missing_field(self.path, field)
        get = {
            str: ogr.Feature.GetFieldAsString,
            int: ogr.Feature.GetFieldAsInteger,
            float: ogr.Feature.GetFieldAsDouble,
            bytes: lambda feature, number: bytes(feature.GetFieldAsBinary(number)),
        }[FIELDS[field]]
        return lambda it: get(it, number) if it.IsFieldSetAndNotNull(number) else None

    @contextmanager
    def _layer(self, *, write: bool = False) -> Iterator[Any]:
        with _explaining(self.path, cannot_write if write else cannot_read):
            file = _checked(gdal.OpenEx(str(self.path), gdal.OF_VECTOR | gdal.OF_UPDATE * write))
            try:
                if (layer := file.GetLayerByName(LAYER)) is None:
                    raise not_ours(self.path)
                if write:
                    _check(file.StartTransaction())
                yield layer
                if write:
                    _check(file.CommitTransaction())
            finally:
                _close(file)
                del file


def write_vectors(target: VectorFile, records: Sequence[Record]) -> None:
    """Create a file of any of GDAL's formats."""
    with _explaining(target.path, cannot_write):
        driver = ogr.GetDriverByName(target.driver)
        file = _checked(driver.CreateDataSource(str(target.path), _options(target.dataset_options)))
        try:
            crs = osr.SpatialReference(target.crs_wkt or 'LOCAL_CS["Undefined Cartesian SRS"]')
            crs.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
            crs = crs if target.crs_wkt or target.driver == "GPKG" else None
            options = _options(target.layer_options)
            layer = _checked(file.CreateLayer(LAYER, crs, ogr.wkbPolygon, options))
            for name, kind in target.fields.items():
                if layer.GetLayerDefn().GetFieldIndex(name) < 0:  # KML has two of its own.
                    _check(layer.CreateField(ogr.FieldDefn(name, _OGR_TYPES[kind])))
            if target.metadata:
                layer.SetMetadataItem(METADATA_KEY, target.metadata)
            _check(layer.StartTransaction())
            _add(layer, list(target.fields), records)
            _check(layer.CommitTransaction())
            gdal.ErrorReset()
        finally:
            _close(file)
            del file
        _check(gdal.GetLastErrorType() >= gdal.CE_Failure)  # The last bytes go out on closing.


def _add(layer: Any, fields: list[str], records: Sequence[Record]) -> None:
    for record in records:
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(ogr.CreateGeometryFromWkb(record.bounds.wkb))
        for name in fields:
            if isinstance(value := record.values.get(name), bytes):
                feature.SetFieldBinaryFromHexString(name, value.hex())
            elif value is not None:
                feature.SetField(name, value)
        _check(layer.CreateFeature(feature))


def _bounds(feature: Any) -> Bounds:
    if (geometry := feature.GetGeometryRef()) is None:
        return _NOWHERE
    west, east, south, north = geometry.GetEnvelope()
    return Bounds(west, south, east, north)


def _close(file: Any) -> None:
    """Close now, not when a traceback is dropped. Before GDAL 3.8, only `del` does that."""
    with suppress(AttributeError, RuntimeError):
        file.Close()


def _options(options: Any) -> list[str]:
    return [f"{key}={value}" for key, value in options.items()]


# Whether GDAL raises is one switch for all of QGIS's plugins, so this file works either way.
def _check(status: int) -> None:
    if status:
        raise RuntimeError(gdal.GetLastErrorMsg() or "GDAL gave no reason")


def _checked(result: Any) -> Any:
    _check(result is None)
    return result


@contextmanager
def _explaining(path: Path, explain: Callable[[Path, str], StoreError]) -> Iterator[None]:
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    gdal.ErrorReset()
    try:
        yield
    except RuntimeError as error:
        raise explain(path, first_line(error)) from None
    finally:
        gdal.PopErrorHandler()
