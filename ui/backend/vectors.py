"""Reads a user's vectors: a file through QGIS's OGR, or the features of a map layer."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr
from qgis.core import QgsCoordinateReferenceSystem, QgsFeature, QgsFields, QgsVectorLayer
from qgis.PyQt.QtCore import QByteArray, QDate, QDateTime, Qt, QTime, QVariant

from ...core.errors import first_line
from ...core.layer.store import is_undefined
from ...core.shapes import Shape
from ...core.toolkit import (
    CSV_OPTIONS,
    PLAIN_KEYS,
    UserFeature,
    Value,
    Vectors,
    decode_text,
    not_vectors,
)
from ..coordinates import crs_wkt, to_shape
from ..project.layers import file_of

_OGR_KINDS = {ogr.OFTInteger: int, ogr.OFTInteger64: int, ogr.OFTReal: float, ogr.OFTBinary: bytes}
_QT_KINDS = {
    QVariant.Bool: bool,
    QVariant.Int: int,
    QVariant.UInt: int,
    QVariant.LongLong: int,
    QVariant.Double: float,
    QVariant.ByteArray: bytes,
}


def layer_names(path: Path) -> list[str]:
    """List a file's layers that have geometry."""
    with _opening(path) as file:
        layers = map(file.GetLayer, range(file.GetLayerCount()))
        return [layer.GetName() for layer in layers if layer.GetGeomType() != ogr.wkbNone]


def read_layer(path: Path, name: str) -> Vectors:
    """Read the shapes and fields of one of a file's layers."""
    with _opening(path) as file:
        layer = file.GetLayerByName(name)
        fields = {_text(field.GetName()): _ogr_kind(field) for field in layer.schema}
        key = layer.GetFIDColumn()
        keys = {} if key.lower() in PLAIN_KEYS or key in fields else {key: int}
        features, fids = [], []
        for row in layer:
            values = {field: _ogr_value(row, number) for number, field in enumerate(fields)}
            fids.append(row.GetFID())
            shape = _ogr_shape(row.GetGeometryRef())
            features.append(UserFeature(shape, dict.fromkeys(keys, fids[-1]) | values))
        if gdal.GetLastErrorType() >= gdal.CE_Failure:
            raise RuntimeError(gdal.GetLastErrorMsg())
        crs = layer.GetSpatialRef()
        wkt = crs.ExportToWkt(["FORMAT=WKT2"]) if crs else ""
    return Vectors("" if is_undefined(wkt) else wkt, keys | fields, features, path, name, fids)


def vectors_of_layer(layer: QgsVectorLayer, *, selected_only: bool = False) -> Vectors:
    """Read a map layer as it is shown, with its filter and unsaved edits, in the main thread."""
    features = layer.getSelectedFeatures() if selected_only else layer.getFeatures()
    return to_vectors(features, layer.fields(), layer.crs(), file_of(layer), layer.name())


def to_vectors(
    features: Iterable[QgsFeature],
    fields: QgsFields,
    crs: QgsCoordinateReferenceSystem,
    path: Path | None = None,
    name: str = "",
) -> Vectors:
    """Convert features of QGIS's, such as those of a Processing source."""
    kinds = {field.name(): _QT_KINDS.get(field.type(), str) for field in fields}
    has_plain_key = path and path.suffix.lower() == ".gpkg" and fields.names()[:1] == ["fid"]
    kinds = dict([*kinds.items()][1:]) if has_plain_key else kinds  # GDAL shows no such field.
    rows, fids = [], []
    # A selection comes in any order. Unsaved features count down from -1, and go last.
    for feature in sorted(features, key=lambda each: (each.id() < 0, abs(each.id()))):
        values = {name: _qt_value(feature[name]) for name in kinds}
        rows.append(UserFeature(to_shape(feature.geometry()), values))
        fids.append(feature.id())
    return Vectors(crs_wkt(crs), kinds, rows, path, name, fids)


def _qt_value(value: Any) -> Value:
    if isinstance(value, (QDate, QDateTime, QTime)):
        return value.toString(Qt.DateFormat.ISODate) or None
    if isinstance(value, QByteArray):
        return bytes(value)
    if isinstance(value, (list, dict)):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value if isinstance(value, (str, int, float)) else None


def _ogr_kind(field: ogr.FieldDefn) -> type:
    is_boolean = (field.GetType(), field.GetSubType()) == (ogr.OFTInteger, ogr.OFSTBoolean)
    return bool if is_boolean else _OGR_KINDS.get(field.GetType(), str)


def _ogr_value(row: ogr.Feature, number: int) -> Value:
    if not row.IsFieldSetAndNotNull(number):
        return None
    field = row.GetFieldDefnRef(number)
    if field.GetType() == ogr.OFTBinary:
        return bytes(row.GetFieldAsBinary(number))
    if field.GetType() in (ogr.OFTDate, ogr.OFTDateTime):
        return row.GetFieldAsString(number).replace("/", "-").replace(" ", "T")
    if field.GetType() == ogr.OFTString:
        return _text(row.GetFieldAsString(number))
    value = row.GetField(number)
    return _qt_value(value) if isinstance(value, list) else _ogr_kind(field)(value)


def _text(text: str) -> str:
    """Mend text that is not UTF-8, whose bytes GDAL lets through."""
    return decode_text(text.encode(errors="surrogateescape"))


def _ogr_shape(geometry: ogr.Geometry | None) -> Shape | None:
    if geometry is None:
        return None
    flat = geometry.GetLinearGeometry()
    flat.FlattenTo2D()
    return Shape.from_wkb(bytes(flat.ExportToIsoWkb()))


@contextmanager
def _opening(path: Path) -> Iterator[gdal.Dataset]:
    suffix = path.suffix.lower()
    address = f"/vsizip/{path}" if suffix == ".zip" else str(path)
    options = [f"{key}={value}" for key, value in CSV_OPTIONS.items() if suffix == ".csv"]
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    gdal.ErrorReset()
    try:
        if (file := gdal.OpenEx(address, gdal.OF_VECTOR, open_options=options)) is None:
            raise RuntimeError(gdal.GetLastErrorMsg() or "its format is unknown")
        yield file
    except RuntimeError as error:
        raise not_vectors(path, first_line(error)) from None
    finally:
        gdal.PopErrorHandler()
