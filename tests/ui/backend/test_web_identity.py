"""Two layers of one server are two images."""

from urllib.parse import quote

import numpy as np
import pytest
from driving import serve
from qgis.core import QgsProject, QgsRasterLayer
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.errors import StoreError
from tilescribe.core.geometry import Area, Bounds
from tilescribe.core.layer.pictures import Pictures
from tilescribe.ui.backend.toolkit import QgisToolkit

WEB = {"area": Area.of([Bounds(10, 10, 20, 20).polygon]), "resolutions_m": (0.6,)}


def test_another_year_of_a_service_is_another_image(backend, caption, store):
    def answer(path):
        shade = np.full((256, 256, 3), int(path.split("/")[1]) - 1950, dtype=np.uint8)
        return 200, {"Content-Type": "image/png"}, QgisToolkit().encode(shade, "PNG")

    def of(year, key):
        template = quote(f"{url}/{year}/{{z}}/{{x}}/{{y}}.png?key={key}", safe=":/")
        return QgsRasterLayer(f"type=xyz&url={template}&zmin=0&zmax=18", str(year), "wms")

    with serve(answer) as url:
        caption(of(2023, "old"), **WEB)
        with pytest.raises(StoreError, match="another image"):
            caption(of(2019, "old"), IfExists.RESUME, **WEB)
        QgsProject.instance().addMapLayers([of(2019, "new"), of(2023, "new")])
        layer = backend.open_layer(store.path)
        pictures = Pictures(
            layer, backend.open_source, backend.find_rasters(layer.settings.sources)
        )
        assert np.all(pictures.read(None, layer.record(0).bounds, (64, 64)).rgb == 73)
