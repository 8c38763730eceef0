import shutil

import pytest
from click.testing import CliRunner
from tilescribe.cli.doctor import doctor
from tilescribe.models.folder import STEP_GRAPH, ModelFolder

pytestmark = pytest.mark.slow


def run(*arguments):
    result = CliRunner().invoke(doctor, arguments, standalone_mode=False, catch_exceptions=False)
    return result.return_value, result.stdout


def test_it_lists_versions_and_hashes_and_captions():
    status, text = run("--device=cpu")
    weights = ModelFolder.find().spec.weights_hash
    parts = "TileScribe 0.", "onnxruntime", f"{weights}, intact", "in use: ONNX Runtime on the CPU"
    assert (status, [part for part in parts if part not in text]) == (0, [])


def test_a_damaged_model_fails_it_and_its_folder_stays_private(tmp_path):
    folder = shutil.copytree(ModelFolder.find().path, tmp_path / "Client X" / "mine")
    (folder / STEP_GRAPH).write_bytes(b"cut")
    status, text = run("--device=cpu", f"--model={folder}")
    assert (status, text.count("does not match its checksum"), "Client" in text) == (1, 2, False)
