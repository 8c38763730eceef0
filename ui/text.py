"""The plugin's name and icon, and the translation of its strings."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QCoreApplication, QLocale, QTranslator
from qgis.PyQt.QtGui import QIcon

NAME = "TileScribe"
ROOT = Path(__file__).parents[1]


def tr(text: str) -> str:
    """Return `text` in the user's language. pylupdate files a bare `tr` under this context."""
    return QCoreApplication.translate("@default", text)


def load_translator() -> QTranslator:
    """Install `i18n/tilescribe_LANGUAGE.qm` for QGIS's language, if there is one."""
    translator = QTranslator()
    if translator.load(QLocale(QgsApplication.locale()), "tilescribe", "_", str(ROOT / "i18n")):
        QCoreApplication.installTranslator(translator)
    return translator


def icon() -> QIcon:
    """Return the plugin's icon."""
    return QIcon(str(ROOT / "ui" / "icon.svg"))
