"""The settings of a run that most users leave alone. They persist between QGIS sessions."""

from __future__ import annotations

from pathlib import Path

from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QFormLayout, QLineEdit, QSpinBox

from ....core.captioning.captioner import CHIP_SIZES
from ....core.captioning.plan import MAX_OVERLAP, Request, parse_numbers
from ....core.geometry import Area
from ....models.devices import DEVICES
from ....models.folder import DEFAULT_MODEL, bundled_names
from ... import settings
from ...text import tr
from ...widgets import narrow


class ModelChooser(QComboBox):
    """The bundled models, and the user's own."""

    def __init__(self) -> None:
        super().__init__()
        about = {
            DEFAULT_MODEL: tr("efficientnet: fast"),
            "siglip2": tr("siglip2: accurate, slower"),
        }
        for name in sorted(bundled_names(), key=lambda name: name != DEFAULT_MODEL):
            self.addItem(about.get(name, name), name)
        self.addItem(tr("A model folder…"), "")
        self._offer(*settings.model_folders())
        self.setCurrentIndex(max(0, self.findData(settings.MODEL.get())))
        self.activated.connect(self._chosen)
        narrow(self)

    def showPopup(self) -> None:
        """Open the list, with any model that has been taught since it was last open."""
        self._offer(*settings.model_folders())
        super().showPopup()

    def _offer(self, *folders: str) -> None:
        for folder in folders:
            if self.findData(folder) < 0:
                self.insertItem(self.count() - 1, Path(folder).name, folder)

    def _chosen(self) -> None:
        if not self.currentData():
            if folder := QFileDialog.getExistingDirectory(self, tr("Choose a model folder")):
                settings.remember_model(folder)
                self._offer(folder)
            self.setCurrentIndex(max(0, self.findData(folder or settings.MODEL.get())))
        settings.MODEL.set(self.currentData())


class Options(QgsCollapsibleGroupBoxBasic):
    """Resolution, chip size, overlap, bands, device and the limit on tiles."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__(tr("Options"))
        self.resolution, self.bands = QLineEdit(settings.RESOLUTION.get()), QLineEdit()
        self.resolution.setPlaceholderText(tr("automatic"))
        self.resolution.setToolTip(
            tr("Metres per chip pixel. Several, such as 0.3; 1, find both small and large things.")
        )
        self.bands.setPlaceholderText(tr("as the layer shows them"))
        self.bands.setToolTip(tr("Red, green and blue, such as 3,2,1, or one band for grey."))
        self.chip, self.device = QComboBox(), QComboBox()
        for size in CHIP_SIZES:
            self.chip.addItem(f"{size} px", size)
        labels = tr("Automatic"), "CPU", "CUDA", tr("Apple GPU"), "DirectML"
        for device, label in zip(DEVICES, labels):
            self.device.addItem(label, device)
        self.chip.setCurrentIndex(max(0, self.chip.findData(settings.CHIP.get())))
        self.device.setCurrentIndex(max(0, self.device.findData(settings.DEVICE.get())))
        self.overlap, self.limit = QSpinBox(), QSpinBox()
        self.overlap.setRange(0, round(100 * MAX_OVERLAP))
        self.overlap.setSuffix(" %")
        self.overlap.setValue(settings.OVERLAP_PERCENT.get())
        self.limit.setRange(1, 2**31 - 1)
        self.limit.setGroupSeparatorShown(True)
        self.set_web(False)

        form = QFormLayout(self)
        form.addRow(tr("Resolution (m)"), self.resolution)
        form.addRow(tr("Chip"), self.chip)
        form.addRow(tr("Overlap"), self.overlap)
        form.addRow(tr("Bands"), self.bands)
        form.addRow(tr("Device"), self.device)
        form.addRow(tr("Limit on tiles"), self.limit)
        self.setCollapsed(not (self.resolution.text() or self.overlap.value()))
        for signal in (
            self.resolution.textChanged,
            self.bands.textChanged,
            self.chip.currentIndexChanged,
            self.device.currentIndexChanged,
            self.overlap.valueChanged,
            self.limit.valueChanged,
        ):
            signal.connect(self._remember)

    def set_web(self, web: bool) -> None:
        """Switch to the limit for web layers, which is far lower to spare the server."""
        self._limit = settings.WEB_TILE_LIMIT if web else settings.TILE_LIMIT
        self.limit.setValue(self._limit.get())
        self.resolution.setPlaceholderText(tr("needed, such as 0.5") if web else tr("automatic"))
        if web:
            self.setCollapsed(False)

    def request(self, area: Area | None) -> Request:
        """Return what the form asks for. Raises `RasterError` on text that is no numbers."""
        resolutions = self.resolution.text()
        if self.locale().decimalPoint() == "," and "." not in resolutions:
            resolutions = resolutions.replace(", ", ";").replace(",", ".")
        return Request(
            parse_numbers(resolutions, float),
            self.chip.currentData(),
            parse_numbers(self.bands.text(), int),
            self.overlap.value() / 100,
            area,
            self.limit.value(),
        )

    def _remember(self) -> None:
        settings.RESOLUTION.set(self.resolution.text())
        settings.CHIP.set(self.chip.currentData())
        settings.DEVICE.set(self.device.currentData())
        settings.OVERLAP_PERCENT.set(self.overlap.value())
        self._limit.set(self.limit.value())
        self.changed.emit()
