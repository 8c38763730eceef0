"""A tile layer as the map shows it: its table, its filter, its unsaved edits and its CRS."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import ogr
from qgis.core import (
    NULL,
    QgsFeature,
    QgsFields,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QMetaType, Qt, QTime

from ...core.files import stamp_of
from ...core.layer.store import Table, missing_field
from ..coordinates import crs_wkt
from ..project.layers import address_of, file_of, require_file, table_of
from .store import OgrStore, footprint_of

_PYTHON_TYPES = {
    int(QMetaType.Type.Bool): bool,
    int(QMetaType.Type.Int): int,
    int(QMetaType.Type.LongLong): int,
    int(QMetaType.Type.Double): float,
    int(QMetaType.Type.QByteArray): bytes,
}


class MapStore(OgrStore):
    """A `Store` to read. Make it in the main thread; after that it never touches the layers."""

    def __init__(self, *layers: QgsVectorLayer) -> None:
        """Take the features that any of `layers`, which are all of one table, shows."""
        path = require_file(layers[0])
        first, *_ = layers = tuple(sorted(layers, key=lambda layer: not layer.isModified()))
        super().__init__(path, table_of(first))
        own_crs = first.dataProvider().crs()  # QGIS lends the project's CRS to a layer with none.
        is_corrected = own_crs.isValid() and first.crs().isValid() and first.crs() != own_crs
        self._crs_wkt = crs_wkt(first.crs()) if is_corrected else ""
        derived = _derived_fields(first)
        differs = derived or first.isModified() or all(layer.subsetString() for layer in layers)
        shown = layers if differs else ()
        self._sources = [QgsVectorLayerFeatureSource(layer) for layer in shown]
        self._fields = _shown_fields(first)
        # All that sets it apart from its file, by which the cache knows it again.
        self.changes: list[object] = [*filter(None, [self._crs_wkt]), *map(_changes, shown)]
        self.changes += derived

    def crs_wkt(self) -> str:
        """Return the CRS that the user has assigned, or else the file's."""
        return self._crs_wkt or super().crs_wkt()

    def fields(self) -> dict[str, type]:
        """Return the type of each field, those that are unsaved, joined or virtual too."""
        return self._fields if self._sources else super().fields()

    def read(self, fields: Sequence[str]) -> Table:
        """Read the footprint and some fields of each feature that is shown."""
        if not self._sources:
            return super().read(fields)
        if missing := [name for name in fields if name not in self._fields]:
            raise missing_field(self.path, missing[0])
        columns: dict[str, list[Any]] = {name: [] for name in fields}
        fids, bounds, outlines = [], [], {}
        for position, feature in enumerate(self._features()):
            values = dict(zip(feature.fields().names(), feature.attributes()))
            for name, column in columns.items():
                column.append(to_python(values.get(name), self._fields[name]))
            wkb = bytes(feature.geometry().asWkb())
            edges, outline = footprint_of(ogr.CreateGeometryFromWkb(wkb) if wkb else None)
            fids.append(feature.id())
            bounds.append(edges)
            if outline:
                outlines[position] = outline
        return Table(fids, columns, np.array(bounds, dtype=float).reshape(-1, 4), outlines)

    def _features(self) -> Iterator[QgsFeature]:
        seen = set()
        for source in self._sources:
            for feature in source.getFeatures():
                if feature.id() not in seen:
                    seen.add(feature.id())
                    yield feature


def stores_of(layers: Iterable[QgsVectorLayer]) -> dict[Path, MapStore]:
    """Return a store for each table that the layers show, by its address."""
    by_table = defaultdict(list)
    for layer in layers:
        by_table[address_of(layer)].append(layer)
    return {address: MapStore(*alike) for address, alike in by_table.items()}


def to_python(value: Any, kind: type) -> Any:
    """Convert an attribute of QGIS's. Dates and times become text."""
    if value is None or value == NULL:
        return None
    if isinstance(value, (QDate, QDateTime, QTime)):
        return value.toString(Qt.DateFormat.ISODate) or None
    return kind(value)


def _shown_fields(layer: QgsVectorLayer) -> dict[str, type]:
    """Leave out the feature's id, and what QGIS keeps for itself, such as the places of labels."""
    fields, keys = layer.fields(), layer.primaryKeyAttributes()
    return {
        field.name(): _PYTHON_TYPES.get(int(field.type()), str)
        for number, field in enumerate(fields)
        if number not in keys and not layer.isAuxiliaryField(number)[0]
    }


def _derived_fields(layer: QgsVectorLayer) -> list[object]:
    """List what the joined and virtual fields take their values from."""
    fields = layer.fields()
    origins: list[object] = [
        layer.expressionField(number)
        for number in range(len(fields))
        if fields.fieldOrigin(number) == QgsFields.FieldOrigin.OriginExpression
    ]
    for join in layer.vectorJoins():
        if (table := join.joinLayer()) is not None and table is not layer.auxiliaryLayer():
            file = file_of(table)
            saved = stamp_of(file) if file else [row.attributes() for row in table.getFeatures()]
            origins += [join.joinFieldName(), join.targetFieldName(), saved, _changes(table)]
    return origins


def _changes(layer: QgsVectorLayer) -> list[object]:
    changes = [layer.subsetString(), layer.fields().names()]
    if (edits := layer.editBuffer()) is not None:
        added = edits.addedFeatures()
        shapes = edits.changedGeometries() | {fid: added[fid].geometry() for fid in added}
        changes += [
            sorted(edits.deletedFeatureIds()),
            edits.changedAttributeValues(),
            {fid: feature.attributes() for fid, feature in added.items()},
            {fid: bytes(shape.asWkb()) for fid, shape in shapes.items()},
        ]
    return changes
