"""The Processing provider."""

from __future__ import annotations

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..tasks import stop_all
from ..text import NAME, icon
from .base import running
from .caption import Caption
from .collect import Collect
from .compare import Compare
from .confirm import Confirm
from .doctor import Doctor
from .export import Export
from .search import Search
from .setup import Setup
from .summarize import Check, Summarize
from .train import Train

ALGORITHMS = (
    Caption,
    Search,
    Confirm,
    Collect,
    Export,
    Summarize,
    Check,
    Compare,
    Train,
    Setup,
    Doctor,
)


class Provider(QgsProcessingProvider):
    """Offers the algorithms whose ids begin with `tilescribe:`."""

    def id(self) -> str:
        """Return the prefix of the algorithms' ids."""
        return "tilescribe"

    def name(self) -> str:
        """Return the name in the toolbox."""
        return NAME

    def icon(self) -> QIcon:
        """Return the plugin's icon."""
        return icon()

    def defaultVectorFileExtension(self, _has_geometry: bool = True) -> str:
        """Return gpkg: a tile layer is a GeoPackage, whatever the user prefers elsewhere."""
        return "gpkg"

    def loadAlgorithms(self) -> None:
        """Add one of each."""
        for kind in ALGORITHMS:
            self.addAlgorithm(kind())

    def stop_running(self) -> None:
        """End the runs that are under way."""
        stop_all(running)
