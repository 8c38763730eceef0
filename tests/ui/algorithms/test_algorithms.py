import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tilescribe
from made import NORTH, UTM, WEST, column, glasshouses, ground, write_raster
from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsVectorLayer,
    edit,
)
from tilescribe.ui.backend.store import OgrStore
from tilescribe.ui.project.layers import tile_layers
from tilescribe.ui.text import ROOT

pytestmark = pytest.mark.slow


def test_caption_search_and_export(process, imagery, tmp_path):
    tiles = process("caption", INPUT=imagery, OUTPUT=str(tmp_path / "tiles.gpkg"))
    assert (tiles["CAPTIONED"], tiles["FAILED"]) == (6, 0)
    hits = process("search", INPUT=tiles["OUTPUT"], QUERY="river", TOP=4, OUTPUT="memory:")
    scores = [feature["score"] for feature in hits["OUTPUT"].getFeatures()]
    assert (len(scores), scores) == (4, sorted(scores, reverse=True))
    layer = QgsVectorLayer(tiles["OUTPUT"])
    layer.selectByIds([2, 3])
    process("export", INPUT=layer, SELECTED=True, FORMAT=8, OUTPUT=str(tmp_path / "chips.json"))
    assert len(json.loads((tmp_path / "chips.json").read_bytes())["annotations"]) == 2
    best = {"INPUT": layer, "SELECTED": True, "TOP": 1, "OUTPUT": str(tmp_path / "best.geojson")}
    with pytest.raises(QgsProcessingException, match="Nothing ranks the tiles"):
        process("export", **best)
    ranked = [hit.fid for hit in tilescribe.search(layer, "river", top=6)]
    layer.selectByIds(ranked[-2:])
    (tile,) = json.loads(Path(process("export", QUERY="river", **best)["OUTPUT"]).read_bytes())[
        "features"
    ]
    assert tile["properties"]["tile_id"] == layer.getFeature(ranked[-2])["tile_id"]
    with pytest.raises(QgsProcessingException, match="already exists"):
        process("caption", INPUT=imagery, OUTPUT=tiles["OUTPUT"])
    with pytest.raises(QgsProcessingException, match="would replace the tile layer"):
        process("search", INPUT=tiles["OUTPUT"], QUERY="river", OUTPUT=tiles["OUTPUT"])


def test_reviewed_tiles_teach_a_model_that_the_dock_offers(process, dock, tmp_path):
    chips = [*map(glasshouses, range(6))]
    chips += [ground(224, 224, seed).transpose(1, 2, 0) for seed in range(20)]
    raster = str(write_raster(tmp_path / "farm.tif", np.hstack(chips).transpose(2, 0, 1)))
    layer = QgsVectorLayer(
        process("caption", INPUT=raster, OUTPUT=str(tmp_path / "a.gpkg"))["OUTPUT"]
    )
    model = str(tmp_path / "my modèle")
    with pytest.raises(QgsProcessingException, match="No tile is reviewed"):
        process("train", INPUT=layer, OUTPUT=model)
    with edit(layer):
        for fid in range(1, 6):
            layer.changeAttributeValue(fid, layer.fields().indexOf("caption"), "Many greenhouses")
    with pytest.raises(QgsProcessingException, match="holds other files"):
        process("train", INPUT=layer, OUTPUT=str(tmp_path))
    process("train", INPUT=layer, OUTPUT=model)
    again = process("caption", INPUT=raster, MODEL=model, OUTPUT=str(tmp_path / "b.gpkg"))["OUTPUT"]
    said = column(OgrStore(Path(again)), "caption")
    assert [text == "many greenhouses" for text in said] == [True] * 6 + [False] * 20
    assert process("search", INPUT=again, QUERY="greenhouse", OUTPUT="memory:")["COUNT"] == 6
    dock.caption.model.showPopup()
    dock.caption.model.hidePopup()
    assert dock.caption.model.findData(model) > 0


def test_a_loaded_result_is_styled(plugin, imagery):
    import processing

    extent = f"{WEST},{WEST + 50},{NORTH - 50},{NORTH} [{UTM}]"
    parameters = {"INPUT": imagery, "EXTENT": extent, "OUTPUT": "TEMPORARY_OUTPUT"}
    processing.runAndLoadResults("tilescribe:caption", parameters)
    (layer,) = tile_layers()
    assert (layer.featureCount(), layer.renderer().type()) == (1, "categorizedSymbol")


def test_the_algorithms_chain_in_a_model(plugin, imagery, tmp_path):
    import processing

    source, model = QgsProcessingModelChildParameterSource, QgsProcessingModelAlgorithm("chain")
    fixed, output = source.fromStaticValue, tmp_path / "out.csv"
    steps = {
        "caption": {"INPUT": fixed(imagery.source())},
        "export": {
            "INPUT": source.fromChildOutput("caption", "OUTPUT"),
            "OUTPUT": fixed(str(output)),
        },
        "search": {"INPUT": source.fromChildOutput("caption", "OUTPUT"), "QUERY": fixed("river")},
    }
    for name, inputs in steps.items():
        child = QgsProcessingModelChildAlgorithm(f"tilescribe:{name}")
        child.setChildId(name)
        for key, value in inputs.items():
            child.addParameterSources(key, [value])
        model.addChildAlgorithm(child)
    results = processing.run(model, {})["CHILD_RESULTS"]
    tiles = results["caption"]["OUTPUT"]
    assert results["search"]["COUNT"] == len(tilescribe.search(tiles, "river"))
    table = Path(results["export"]["OUTPUT"]).read_text("utf-8-sig")
    assert all(tile.tile_id in table for tile in tilescribe.search(tiles))


def test_a_layer_that_is_not_ours_is_refused(process):
    scratch = QgsVectorLayer("Polygon", "plots", "memory")
    with pytest.raises(QgsProcessingException, match="no tile layer"):
        process("search", INPUT=scratch, QUERY="river", OUTPUT="memory:")


def test_with_no_worker_the_error_says_how_to_get_one(process, imagery, monkeypatch):
    monkeypatch.delenv("TILESCRIBE_PYTHON")
    with pytest.raises(QgsProcessingException, match="tilescribe:setup"):
        process("caption", INPUT=imagery, OUTPUT="TEMPORARY_OUTPUT")


def test_each_algorithm_has_help(plugin):
    algorithms = QgsApplication.processingRegistry().providerById("tilescribe").algorithms()
    names = "caption check collect compare confirm doctor export search setup summarize train"
    assert sorted(algorithm.name() for algorithm in algorithms) == names.split()
    assert all(len(algorithm.shortHelpString()) > 100 for algorithm in algorithms)


def test_qgis_process(imagery, tmp_path):
    folder = QgsApplication.applicationDirPath()  # Debian 12's wrapper script is broken.
    program = shutil.which("qgis_process.bin", path=folder) or shutil.which("qgis_process")
    plugins = tmp_path / "plug ins"
    plugins.mkdir()
    (plugins / "tilescribe").symlink_to(ROOT)
    variables = os.environ | {
        "QGIS_CUSTOM_CONFIG_PATH": str(tmp_path),
        "QGIS_PLUGINPATH": str(plugins),
    }
    tiles, hits = tmp_path / "tiles.gpkg", tmp_path / "hits.geojson"
    for arguments in (
        ["plugins", "enable", "tilescribe"],
        ["run", "tilescribe:caption", f"--INPUT={imagery.source()}", f"--OUTPUT={tiles}"],
        [
            "run",
            "tilescribe:search",
            f"--INPUT={tiles}",
            "--QUERY=pond",
            "--TOP=2",
            f"--OUTPUT={hits}",
        ],
    ):
        subprocess.run([program, *arguments], env=variables, check=True)
    assert len(OgrStore(tiles).read([]).fids) == 6
    assert len(json.loads(hits.read_bytes())["features"]) == 2

    (cut := tmp_path / "cut.tif").write_bytes(Path(imagery.source()).read_bytes()[:700_000])
    arguments = "run", "tilescribe:caption", f"--INPUT={cut}", f"--OUTPUT={tiles}", "--OVERWRITE=1"
    assert subprocess.run([program, *arguments], env=variables, check=False).returncode == 1
    assert OgrStore(tiles).read(["status"]).columns["status"] == ["captioned"] * 3 + ["failed"] * 3
