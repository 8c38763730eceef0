"""The user's own features, in the Caption tab and in Processing."""

from pathlib import Path

import pytest
from driving import settle
from made import NORTH, UTM, WEST, column
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsVectorLayer,
)
from tilescribe.ui.backend.store import OgrStore
from tilescribe.ui.dock.caption_tab.feature_chooser import FEATURES
from tilescribe.ui.project.layers import tile_layers

SHAPES = {
    "plot": "MULTIPOLYGON (((10 -10, 60 -10, 10 -60, 10 -10)))",
    "bow tie": "MULTIPOLYGON (((70 -10, 120 -60, 120 -10, 70 -60, 70 -10)))",
    "farm": "MULTIPOLYGON (((0 -99, 40 -99, 0 -140, 0 -99)), ((290 -9, 330 -9, 290 -50, 290 -9)))",
    "unmapped": "",
}


@pytest.fixture
def parcels(imagery):
    layer = QgsVectorLayer(f"MultiPolygon?crs={UTM}&field=name:string", "parcels", "memory")
    for name, wkt in SHAPES.items():
        feature, shape = QgsFeature(layer.fields()), QgsGeometry.fromWkt(wkt)
        shape.translate(WEST, NORTH)
        feature.setGeometry(shape)
        feature.setAttributes([name])
        layer.dataProvider().addFeatures([feature])
    return QgsProject.instance().addMapLayer(layer)


def previewed(dock):
    settle(dock)
    return dock.caption.preview.note.text()


def test_the_preview_follows_the_filter_and_the_selection(parcels, dock):
    chooser = dock.caption.features
    chooser.kind.setCurrentIndex(FEATURES)
    assert previewed(dock).startswith("4 features, in 4 chips 67 m across. No imagery or no geo")
    assert dock.caption.output.path().name == "parcels_scene_tiles.gpkg"
    parcels.setSubsetString("name != 'farm'")
    assert previewed(dock).startswith("3 features, in 2 chips")
    chooser.selected_only.setChecked(True)
    assert previewed(dock).startswith("No feature is selected")
    parcels.selectByIds([1])
    assert previewed(dock).startswith("1 feature, in 1 chip 67 m across. About")


@pytest.mark.slow
def test_the_dock_captions_and_lists_each_feature(parcels, dock, process):
    dock.caption.features.kind.setCurrentIndex(FEATURES)
    dock.caption.caption_button.click()
    settle(dock)
    (layer,) = tile_layers()
    assert "Captioned 3 of 4 features" in dock.caption.status.text()
    assert [row["name"] for row in layer.getFeatures()] == list(SHAPES)
    found = process("search", INPUT=layer, QUERY="trees", TOP=3, OUTPUT="TEMPORARY_OUTPUT")
    parts = {
        row["name"]: row.geometry().constGet().partCount() for row in found["OUTPUT"].getFeatures()
    }
    assert parts == {"plot": 1, "bow tie": 1, "farm": 2}


@pytest.mark.slow
def test_processing_takes_the_selected_features_even_if_invalid(
    parcels, imagery, process, tmp_path
):
    parcels.selectByIds([2, 3])
    selected = QgsProcessingFeatureSourceDefinition(parcels.id(), selectedFeaturesOnly=True)
    done = process("caption", INPUT=imagery, FEATURES=selected, OUTPUT=str(tmp_path / "out.gpkg"))
    assert column(OgrStore(Path(done["OUTPUT"])), "name") == ["bow tie", "farm"]
    with pytest.raises(QgsProcessingException, match="what the output is made from"):
        process(
            "caption", INPUT=imagery, FEATURES=done["OUTPUT"], OUTPUT=done["OUTPUT"], OVERWRITE=True
        )
