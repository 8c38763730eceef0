"""The Store for QGIS: a GeoPackage through the OGR that QGIS ships."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal, ogr, osr

from ...core.errors import StoreError, first_line
from ...core.geometry import Polygon
from ...core.layer import geopackage
from ...core.layer.record import Record
from ...core.layer.schema import FIELDS, METADATA_KEY, TABLE, needs_64_bits
from ...core.layer.store import (
    RECTANGLE_SHARE,
    Table,
    as_outline,
    cannot_create,
    cannot_read,
    cannot_write,
    is_undefined,
    missing_field,
    not_a_tile_layer,
    not_text,
    was_interrupted,
)
from ...core.shapes import MULTI, POLYGON, Shape
from ...core.toolkit import Feature, Value, VectorFile, in_type

_OGR_TYPES = {
    str: ogr.OFTString,
    float: ogr.OFTReal,
    bool: ogr.OFTInteger,
    int: ogr.OFTInteger,
    bytes: ogr.OFTBinary,
}
_PYTHON_TYPES = {
    ogr.OFTReal: float,
    ogr.OFTInteger: int,
    ogr.OFTInteger64: int,
    ogr.OFTBinary: bytes,
}


def _text(feature: ogr.Feature, number: int) -> str:
    """Read text. Raises `UnicodeError` for bytes that are not UTF-8, which GDAL lets through."""
    return feature.GetFieldAsString(number).encode().decode()


_GETTERS: dict[type, Callable[[ogr.Feature, int], Value]] = {
    str: _text,
    float: ogr.Feature.GetFieldAsDouble,
    bool: lambda feature, number: bool(feature.GetFieldAsInteger(number)),
    int: ogr.Feature.GetFieldAsInteger64,
    bytes: lambda feature, number: bytes(feature.GetFieldAsBinary(number)),
}


class OgrStore:
    """See `Store`."""

    def __init__(self, path: Path, table: str = TABLE) -> None:
        self.path, self.table = path, table

    def layer_names(self) -> list[str]:
        """List the file's vector layers."""
        with _explaining(self.path, cannot_read):
            mode = gdal.OF_VECTOR | gdal.OF_UPDATE * was_interrupted(self.path)
            file = _checked(gdal.OpenEx(str(self.path), mode))
            return [file.GetLayer(number).GetName() for number in range(file.GetLayerCount())]

    def create(
        self,
        crs_wkt: str,
        metadata: str,
        fields: Mapping[str, type] = FIELDS,
        geometry_type: str = POLYGON,
    ) -> None:
        """Make a new file with an empty tile layer."""
        file = VectorFile(self.path, "GPKG", crs_wkt, fields, metadata, {}, geometry_type)
        write_vectors(file, [])

    def metadata(self) -> str | None:
        """Return the text that `create` kept, if the tile layer has any."""
        with self._layer() as layer:
            return layer.GetMetadataItem(METADATA_KEY)

    def crs_wkt(self) -> str:
        """Return the tile layer's CRS, or "" where it has none."""
        with self._layer() as layer:
            crs = layer.GetSpatialRef()
            wkt = crs.ExportToWkt(["FORMAT=WKT2"]) if crs else ""
        return "" if is_undefined(wkt) else wkt

    def fields(self) -> dict[str, type]:
        """Return the type of each field."""
        with self._layer() as layer:
            return {field.GetName(): _python_type(field) for field in layer.schema}

    def read(self, fields: Sequence[str]) -> Table:
        """Read every feature's footprint and some of its fields."""
        columns: dict[str, list[Any]] = {field: [] for field in fields}
        fids, bounds, outlines = [], [], {}
        with self._layer() as layer:
            readers = [(columns[field].append, *self._getter(layer, field)) for field in fields]
            for position, feature in enumerate(layer):
                for append, number, get in readers:
                    append(get(feature, number) if feature.IsFieldSetAndNotNull(number) else None)
                fids.append(feature.GetFID())
                edges, outline = footprint_of(feature.GetGeometryRef())
                bounds.append(edges)
                if outline:
                    outlines[position] = outline
            _check(gdal.GetLastErrorType() >= gdal.CE_Failure)
        return Table(fids, columns, np.array(bounds, dtype=float).reshape(-1, 4), outlines)

    def append(self, records: Sequence[Record]) -> None:
        """Add all the records in one transaction."""
        geopackage.wait_for_turn(self.path)
        with _waiting_for_readers(), self._layer(write=True) as layer:
            kind = MULTI * (layer.GetGeomType() == ogr.wkbMultiPolygon) + POLYGON
            _add(layer, in_type((record.feature for record in records), kind))

    def _getter(
        self, layer: ogr.Layer, name: str
    ) -> tuple[int, Callable[[ogr.Feature, int], Value]]:
        """Return a field's number, and the function that reads its value."""
        if (number := layer.GetLayerDefn().GetFieldIndex(name)) < 0:
            raise missing_field(self.path, name)
        field = layer.GetLayerDefn().GetFieldDefn(number)
        is_date = field.GetType() in (ogr.OFTDate, ogr.OFTDateTime)
        return number, _iso_date if is_date else _GETTERS[_python_type(field)]

    @contextmanager
    def _layer(self, *, write: bool = False) -> Iterator[ogr.Layer]:
        with _explaining(self.path, cannot_write if write else cannot_read):
            file = _checked(gdal.OpenEx(str(self.path), gdal.OF_VECTOR | gdal.OF_UPDATE * write))
            try:
                if (layer := file.GetLayerByName(self.table)) is None:
                    raise not_a_tile_layer(self.path)
                if write:
                    _check(file.StartTransaction())
                yield layer
                if write:
                    _check(file.CommitTransaction())
            finally:
                _close(file)
                del file


def write_vectors(target: VectorFile, features: Iterable[Feature]) -> None:
    """Create a file of any of GDAL's formats."""
    with _explaining(target.path, cannot_create):
        driver = ogr.GetDriverByName(target.driver)
        file = _checked(driver.CreateDataSource(str(target.path), _options(target.dataset_options)))
        try:
            crs = osr.SpatialReference()
            crs.SetFromUserInput(target.crs_wkt or 'LOCAL_CS["Undefined Cartesian SRS"]')
            crs.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
            if crs.GetUTMZone() and crs.GetLinearUnits() != 1 and not crs.GetAuthorityName(None):
                crs.SetAuthority("PROJCS", "NONE", 100_000)  # Or GDAL 3.6 stores the one in metres.
            crs = crs if target.crs_wkt or target.driver == "GPKG" else None
            options = _options(target.layer_options)
            geometry_type = getattr(ogr, f"wkb{target.geometry_type}")
            layer = _checked(file.CreateLayer(target.layer, crs, geometry_type, options))
            for name, kind in target.fields.items():
                if layer.GetLayerDefn().GetFieldIndex(name) < 0:  # KML has two of its own.
                    _check(layer.CreateField(_field_definition(name, kind)))
            if target.metadata:
                layer.SetMetadataItem(METADATA_KEY, target.metadata)
            _check(layer.StartTransaction())
            _add(layer, in_type(features, target.geometry_type))
            _check(layer.CommitTransaction())
            gdal.ErrorReset()
        finally:
            _close(file)
            del file
        _check(gdal.GetLastErrorType() >= gdal.CE_Failure)  # The last bytes go out on closing.


def _python_type(field: ogr.FieldDefn) -> type:
    return (
        bool if field.GetSubType() == ogr.OFSTBoolean else _PYTHON_TYPES.get(field.GetType(), str)
    )


def _field_definition(name: str, kind: type) -> ogr.FieldDefn:
    field = ogr.FieldDefn(name, ogr.OFTInteger64 if needs_64_bits(name, kind) else _OGR_TYPES[kind])
    if kind is bool:
        field.SetSubType(ogr.OFSTBoolean)
    return field


def _iso_date(feature: ogr.Feature, number: int) -> str:
    return feature.GetFieldAsString(number).replace("/", "-").replace(" ", "T")


def footprint_of(geometry: ogr.Geometry | None) -> tuple[Sequence[float], Polygon | Shape | None]:
    """Return a shape's bounds, and its outline unless it is a rectangle."""
    if geometry is None or geometry.IsEmpty():
        return [math.nan] * 4, None
    west, east, south, north = geometry.GetEnvelope()
    outline, rectangle_area = None, RECTANGLE_SHARE * (east - west) * (north - south)
    kind = geometry.GetGeometryName()
    has_parts = kind == "MULTIPOLYGON" and geometry.GetGeometryCount() > 1
    if has_parts or (kind in ("POLYGON", "MULTIPOLYGON") and geometry.GetArea() < rectangle_area):
        flat = geometry.Clone()
        flat.FlattenTo2D()
        shape = Shape.from_wkb(bytes(flat.ExportToIsoWkb()))
        outline = shape and as_outline(shape)
    return (west, south, east, north), outline


def _add(layer: ogr.Layer, features: Iterable[Feature]) -> None:
    for footprint, values in features:
        feature = ogr.Feature(layer.GetLayerDefn())
        if footprint:
            feature.SetGeometry(ogr.CreateGeometryFromWkb(footprint.wkb))
        for name, value in values.items():
            if isinstance(value, bytes):
                feature.SetFieldBinaryFromHexString(name, value.hex())
            elif isinstance(value, int):
                feature.SetFieldInteger64(feature.GetFieldIndex(name), int(value))
            elif value is not None:
                feature.SetField(name, value)
        _check(layer.CreateFeature(feature))


def _close(file: gdal.Dataset) -> None:
    """Close now, not when a traceback is dropped. Before GDAL 3.8, only `del` does that."""
    with suppress(AttributeError, RuntimeError):
        file.Close()


def _options(options: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in options.items()]


# Whether GDAL raises is one switch for all of QGIS's plugins, so this file works either way.
def _check(status: int) -> None:
    if status:
        raise RuntimeError(gdal.GetLastErrorMsg() or "GDAL gave no reason")


def _checked(result: Any) -> Any:
    _check(result is None)
    return result


@contextmanager
def _waiting_for_readers() -> Iterator[None]:
    option = geopackage.GDAL_WAIT_OPTION
    gdal.SetThreadLocalConfigOption(option, str(geopackage.WAIT_SECONDS * 1000))
    try:
        yield
    finally:
        gdal.SetThreadLocalConfigOption(option, None)


@contextmanager
def _explaining(path: Path, explain: Callable[[Path, str], StoreError]) -> Iterator[None]:
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    gdal.ErrorReset()
    try:
        yield
    except UnicodeError:
        raise not_text(path) from None
    except RuntimeError as error:
        raise explain(path, first_line(error)) from None
    finally:
        gdal.PopErrorHandler()
