"""These tests need Windows: `make wine` runs them. QGIS is not there, so its modules are mocked."""

import sys
from unittest.mock import MagicMock

if sys.platform == "win32":
    # Wine 8 lacks this function, and shutil can do without it.
    vars(sys.modules["_winapi"]).pop("CopyFile2", None)
    core, qt = MagicMock(), MagicMock()
    core.QgsSettings().value = lambda _key, default: default
    core.QgsNetworkAccessManager.instance().fallbackProxy().hostName.return_value = ""
    qt.QCoreApplication.translate = lambda _context, text: text
    sys.modules.update({"qgis": MagicMock(), "qgis.core": core})
    sys.modules.update({f"qgis.PyQt.Qt{name}": qt for name in ("Core", "Gui", "Network")})
else:
    collect_ignore_glob = ["*"]
