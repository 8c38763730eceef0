"""Keeps the map quick: zoomed out, a layer of sums is drawn in place of a large tile layer."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from qgis.core import QgsFeature, QgsMapLayer, QgsProject, QgsVectorLayer
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject
from qgis.PyQt.QtXml import QDomDocument

from ..core.errors import StoreError
from ..core.layer.large_table import LARGE
from ..core.layer.settings import RunSettings, read_settings
from ..core.layer.style import sums_style
from .backend import new_backend
from .coordinates import to_geometry
from .project.layers import address_of, is_tile_layer, tile_layers
from .tasks import Tasks
from .text import tr
from .widgets import delayed

SMALLEST_TILE_M = 0.002  # On the screen: about eight pixels. A full screen then holds 30,000.
REFRESH_MS = 2000  # Verdicts come in quick succession.
_FIELDS = "field=tiles:integer&field=theme:string&field=share:double"
_LIMITED, _SUMS_OF = "tilescribe/scale_limit", "tilescribe/sums_of"  # Saved with the project.


class ZoomedOut(QObject):
    """Watches the project. It leaves a layer alone if the user has given it a filter or a scale."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.tasks = Tasks()
        self._filled: dict[str, str] = {}  # The id of each tile layer's sums.
        self._unwanted: set[str] = set()  # The tile layers whose sums or limit the user removed.
        self._timer = delayed(self, self._follow)
        self._refresher = delayed(self, self._refresh, REFRESH_MS)
        project = QgsProject.instance()
        project.layersAdded.connect(self._take)
        project.cleared.connect(self._forget)
        project.layersRemoved.connect(self._follow_soon)
        project.layerTreeRoot().visibilityChanged.connect(self._follow_soon)
        self._take([*project.mapLayers().values()])

    def shut_down(self) -> None:
        """Give the tile layers back as they were."""
        self.tasks.shut_down()
        for layer in tile_layers():
            _lift_limit(layer)
        QgsProject.instance().removeMapLayers([sums.id() for sums in _sums_by_owner().values()])
        sip.delete(self)  # At once, so that no timer or signal starts new work.

    def _take(self, layers: list[QgsMapLayer]) -> None:
        """Limit new layers at once, before the map starts to draw them."""
        for layer in filter(is_tile_layer, layers):
            self._limit(layer)
            layer.subsetStringChanged.connect(self._follow_soon)
            for signal in (layer.dataChanged, layer.afterCommitChanges):
                signal.connect(self._changed)
        self._follow_soon()

    def _forget(self) -> None:
        """Start afresh, since a project that is opened again has the same ids and empty sums."""
        self._filled, self._unwanted = {}, set()

    def _changed(self) -> None:
        self._limit(self.sender())
        self._follow_soon()
        self._refresher.start()

    def _follow_soon(self) -> None:
        self._timer.start(0)

    def _limit(self, layer: QgsVectorLayer) -> None:
        is_lifted = layer.customProperty(_LIMITED) and not layer.hasScaleBasedVisibility()
        if is_lifted and layer.id() in self._filled:  # Any earlier, QGIS has only loaded its style.
            self._unwanted.add(layer.id())
        if layer.id() in self._unwanted or layer.subsetString() or layer.featureCount() <= LARGE:
            _lift_limit(layer)
        elif not layer.hasScaleBasedVisibility() and (settings := _settings_of(layer)):
            finest_m = min(min(source.resolution) for source in settings.sources)
            layer.setMinimumScale(settings.chip * finest_m / SMALLEST_TILE_M)
            layer.setMaximumScale(0)
            layer.setScaleBasedVisibility(True)
            layer.setCustomProperty(_LIMITED, True)

    def _follow(self) -> None:
        """Give each limited layer its sums, shown when it is, and remove all other sums."""
        project, spare = QgsProject.instance(), _sums_by_owner()
        for layer in tile_layers():
            if layer.id() in self._filled and layer.id() not in spare:
                self._unwanted.add(layer.id())
            self._limit(layer)
            if not layer.customProperty(_LIMITED):
                continue
            sums = spare.pop(layer.id()) if layer.id() in spare else _add_sums(layer)
            if self._filled.get(layer.id()) != sums.id():
                self._filled[layer.id()] = sums.id()
                self._fill(layer, sums.id())
            own, other = (project.layerTreeRoot().findLayer(each) for each in (layer, sums))
            if other:
                other.setItemVisibilityChecked(own.itemVisibilityChecked())
        self._filled = {
            owner: sums
            for owner, sums in self._filled.items()
            if owner not in spare and project.mapLayer(sums) is not None
        }
        if spare:
            project.removeMapLayers([sums.id() for sums in spare.values()])

    def _refresh(self) -> None:
        for layer in tile_layers():
            if layer.id() in self._filled:
                self._fill(layer, self._filled[layer.id()])

    def _fill(self, layer: QgsVectorLayer, sums_id: str) -> None:
        from ..core.jobs.map_sums import map_sums

        backend, address = new_backend(), address_of(layer)

        def make_features(*_: object) -> list[QgsFeature]:
            features = []
            for bounds, *values in map_sums(backend.open_layer(address)):
                features.append(QgsFeature())
                features[-1].setAttributes(values)
                features[-1].setGeometry(to_geometry(bounds.polygon))
            return features

        task = self.tasks.replace(sums_id, make_features)
        task.succeeded.connect(partial(_replace_features, sums_id))
        task.failed.connect(partial(self._give_up, layer.id()))

    def _give_up(self, layer_id: str, _cause: str) -> None:
        self._unwanted.add(layer_id)
        self._follow_soon()


def _settings_of(layer: QgsVectorLayer) -> RunSettings | None:
    """Return a grid's settings. The user's own features are read whole, and so get no sums."""
    from .backend.map_store import MapStore

    with suppress(StoreError):
        settings = read_settings(MapStore(layer))
        return None if settings.features else settings
    return None


def _lift_limit(layer: QgsVectorLayer) -> None:
    if layer.customProperty(_LIMITED):
        layer.removeCustomProperty(_LIMITED)
        layer.setScaleBasedVisibility(False)
        layer.triggerRepaint()


def _sums_by_owner() -> dict[str, QgsVectorLayer]:
    layers = QgsProject.instance().mapLayers().values()
    return {owner: layer for layer in layers if (owner := layer.customProperty(_SUMS_OF))}


def _add_sums(layer: QgsVectorLayer) -> QgsVectorLayer:
    """Put an empty layer under a tile layer, to be drawn at the scales at which that is not."""
    options, style = QgsVectorLayer.LayerOptions(), QDomDocument()
    options.skipCrsValidation = True
    name = tr("{name} (zoomed out)").format(name=layer.name())
    sums = QgsVectorLayer(f"Polygon?{_FIELDS}", name, "memory", options)
    settings = _settings_of(layer)
    style.setContent(sums_style(of_change=bool(settings and settings.before)))
    sums.importNamedStyle(style)
    sums.setCrs(layer.crs())
    sums.setMinimumScale(0)
    sums.setMaximumScale(layer.minimumScale())
    sums.setScaleBasedVisibility(True)
    sums.setCustomProperty(_SUMS_OF, layer.id())
    sums.setCustomProperty("skipMemoryLayersCheck", 1)
    node = QgsProject.instance().layerTreeRoot().findLayer(layer)
    QgsProject.instance().addMapLayer(sums, False)
    node.parent().insertLayer(node.parent().children().index(node) + 1, sums).setExpanded(False)
    return sums


def _replace_features(layer_id: str, features: list[QgsFeature]) -> None:
    if (layer := QgsProject.instance().mapLayer(layer_id)) is not None:
        layer.dataProvider().truncate()
        layer.dataProvider().addFeatures(features)
        layer.updateExtents()
        layer.triggerRepaint()
