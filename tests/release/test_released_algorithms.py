"""The algorithms and settings of release 0.1.0 (commit c284a81) stay, for good."""

import pytest
from qgis.core import QgsApplication, QgsProcessingParameterDefinition, QgsSettings
from tilescribe.ui.worker.environment import worker_python

# The required parameters, the optional ones, and the outputs.
ALGORITHMS = {
    "caption": (
        "INPUT OUTPUT",
        "RESOLUTION EXTENT AREA RESUME OVERWRITE MODEL CHIP BANDS OVERLAP MAX_TILES DEVICE",
        "OUTPUT CAPTIONED FAILED",
    ),
    "search": ("INPUT QUERY OUTPUT", "TOP CUT EXTENT AREA", "OUTPUT COUNT"),
    "export": ("INPUT OUTPUT", "QUERY TOP CUT SELECTED FORMAT RASTER OVERWRITE", "OUTPUT"),
    "train": ("INPUT OUTPUT", "MODEL RASTER", "OUTPUT"),
    "setup": ("", "GPU WHEELS DINOV2", "REPORT"),
}


def algorithm(name):
    return QgsApplication.processingRegistry().algorithmById(f"tilescribe:{name}")


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_parameter_is_still_there_and_no_new_one_is_required(plugin, name):
    required, optional, outputs = (set(names.split()) for names in ALGORITHMS[name])
    parameters = algorithm(name).parameterDefinitions()
    assert required | optional <= {parameter.name() for parameter in parameters}
    assert outputs <= {output.name() for output in algorithm(name).outputDefinitions()}
    assert required >= {
        parameter.name()
        for parameter in parameters
        if parameter.defaultValue() is None
        and not parameter.flags() & QgsProcessingParameterDefinition.Flag.FlagOptional
    }


def test_numbered_choices_keep_their_numbers(plugin):
    devices = algorithm("caption").parameterDefinition("DEVICE").options()
    assert devices[:4] == ["auto", "cpu", "cuda", "mps"]
    assert algorithm("export").parameterDefinition("FORMAT").options()[:9] == [
        "By extension",
        "HTML report",
        "GeoPackage",
        "GeoJSON",
        "CSV",
        "Shapefile",
        "KML",
        "Chips with RSICD-style JSON",
        "Chips with COCO JSON",
    ]


def test_the_workers_python_is_named_by_a_variable_or_a_setting(monkeypatch, stack, tmp_path):
    stack.callback(QgsSettings().remove, "tilescribe/python")
    QgsSettings().setValue("tilescribe/python", str(tmp_path / "from the setting"))
    monkeypatch.setenv("TILESCRIBE_PYTHON", str(tmp_path / "from the variable"))
    assert worker_python().name == "from the variable"
    monkeypatch.delenv("TILESCRIBE_PYTHON")
    assert worker_python().name == "from the setting"
