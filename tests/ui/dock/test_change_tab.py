"""The Change tab and `tilescribe:compare`, on two dates that differ in their second tile."""

import numpy as np
import pytest
from driving import wait_until
from made import FakeTagger, column, ground, write_raster
from qgis.core import QgsProcessingException
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from tilescribe.ui.project.layers import show_tiles

WOODS = ground(224, 672)
BUILT = np.concatenate([WOODS[..., :224], ground(224, 224, 1), WOODS[..., 448:]], axis=2)


@pytest.fixture
def dates(caption, store, tmp_path):
    woods, village = {"trees": 1.0}, {"houses": 1.0}
    paths = []
    for year, pixels, second in ((2018, WOODS, woods), (2024, BUILT, village)):
        tagger = FakeTagger({"first": woods, "second": second, "third": woods})
        caption(write_raster(tmp_path / f"{year}.tif", pixels), captioner=tagger)
        paths.append(store.path.rename(tmp_path / f"town {year}.gpkg"))
    return paths


def test_two_dates_are_compared_and_reviewed_from_the_keyboard(dock, dates, backend, tmp_path):
    for path in reversed(dates):
        show_tiles(path)
    panel, output = dock.change, backend.open_store(tmp_path / "town_2024_change.gpkg")
    dock.tabs.setCurrentWidget(panel)
    panel.list_layers()
    assert (panel.form.before.currentText(), panel.form.output.path()) == ("town 2018", output.path)
    panel.form.compare_button.click()
    wait_until(lambda: panel.form.task is None)
    assert not panel.form.status.text()
    wait_until(lambda: panel.hits)
    (hit,) = panel.hits
    assert hit.caption == "houses where there were trees"
    assert "1 of 3 tiles changed" in panel.news.text()
    assert panel.form.after.count() == 2  # The result is no date.

    wait_until(lambda: panel._thumbnails.get(hit))
    picture = panel._thumbnails.get(hit)
    for left, pixels in ((0, WOODS), (224, BUILT)):
        assert picture.pixelColor(left + 100, 50).getRgb()[:3] == tuple(pixels[:, 50, 324])

    def stored():
        return [column(output, name)[1] for name in ("review", "change", "gained")]

    unreviewed = stored()
    panel.gallery.choose(0)
    QTest.keyClick(panel.gallery, Qt.Key.Key_R)
    assert stored() == ["rejected", None, ""]
    QTest.keyClick(panel.gallery, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert stored() == unreviewed
    QTest.keyClick(panel.gallery, Qt.Key.Key_A)
    assert stored() == ["accepted", 1, "houses"]
    panel.query.setText("unchanged trees")
    wait_until(lambda: len(panel.hits) == 2)


def test_the_tab_says_what_it_needs(dock):
    dock.change.form.compare_button.click()
    assert "Caption each date first" in dock.change.form.status.text()


def test_the_algorithm_compares_and_keeps_its_inputs(process, dates, tmp_path):
    before, after = map(str, dates)
    results = process("compare", BEFORE=before, AFTER=after, OUTPUT=str(tmp_path / "change.gpkg"))
    assert (results["COUNT"], results["CHANGED"]) == (3, 1)
    assert show_tiles(tmp_path / "change.gpkg").renderer().classAttribute() == "change"
    with pytest.raises(QgsProcessingException, match="is made from"):
        process("compare", BEFORE=before, AFTER=after, OUTPUT=after, OVERWRITE=True)
