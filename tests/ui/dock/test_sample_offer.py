"""The sample scene, from a made wheel in a folder that pip is pointed at."""

import hashlib
import os
from zipfile import ZipFile

import numpy as np
import pytest
import qgis.utils
from driving import settle
from qgis.core import QgsPointXY, QgsProject
from tilescribe.core import sample
from tilescribe.ui import settings
from tilescribe.ui.backend.toolkit import QgisToolkit
from tilescribe.ui.dock.sample_offer import SampleOffer


@pytest.fixture
def wheel(monkeypatch, tmp_path):
    """Each tile's grey tells its column."""
    path, info = tmp_path / "fair_py_ops-0.3.19-py3-none-any.whl", "fair_py_ops-0.3.19.dist-info"
    with ZipFile(path, "w") as wheel:
        wheel.writestr(
            f"{info}/METADATA", "Metadata-Version: 2.1\nName: fair-py-ops\nVersion: 0.3.19"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\n")
        for number, column in enumerate(sample.COLUMNS):
            jpeg = QgisToolkit().encode(np.full((256, 256, 3), 30 * number, np.uint8), "JPEG")
            for row in sample.ROWS:
                wheel.writestr(sample.MEMBER.format(column, row), jpeg)
    for name, value in {"CONFIG_FILE": os.devnull, "NO_INDEX": "1", "FIND_LINKS": tmp_path}.items():
        monkeypatch.setenv(f"PIP_{name}", str(value))
    monkeypatch.setattr(settings, "data_folder", lambda: tmp_path / "pro file é")
    return path


@pytest.mark.slow
def test_an_empty_project_is_offered_the_sample(dock, wheel, monkeypatch):
    offer = SampleOffer(qgis.utils.iface, dock.tasks, dock.readiness)
    dock.caption.layout().addWidget(offer)
    offer.button.click()
    settle(dock)
    assert "does not match its checksum" in offer.status.text()

    monkeypatch.setattr(sample, "SHA256", hashlib.sha256(wheel.read_bytes()).hexdigest())
    offer.button.click()
    settle(dock)
    layer = dock.caption.imagery.currentLayer()
    assert (offer.isHidden(), layer.metadata().rights()) == (True, [sample.CREDIT])
    in_second_column = QgsPointXY(9_519_640, 3_202_000)  # 85.5165 E, 27.6265 N
    assert layer.dataProvider().sample(in_second_column, 1)[0] == pytest.approx(30, abs=2)

    QgsProject.instance().clear()
    assert not offer.isHidden()
    wheel.unlink()
    offer.button.click()
    assert dock.caption.imagery.currentLayer().isValid()
