"""Weights that still parse, but are not the ones that were published, never load."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save
from tilescribe.core.errors import ModelError
from tilescribe.models import hub
from tilescribe.models.folder import (
    ENCODER_GRAPH,
    FAMILIARITY_FILE,
    MEMORY_FILE,
    STEP_GRAPH,
    WEIGHTS_FILE,
    ModelFolder,
)
from tilescribe.models.inference.weights import BACKBONE_PREFIX, load_weights

RELEASED = Path(__file__).parents[2] / "release" / "models" / "trained-efficientnet.tar.xz"
TOWER = {"vision_model.weight": np.arange(1, 9000, dtype=np.float32)}
BOTH_TOWERS = {"text_model.bias": np.ones(8, np.float32), **TOWER, "z": np.ones(8, np.float32)}


@pytest.fixture
def model(tmp_path):
    shutil.unpack_archive(RELEASED, tmp_path)
    return ModelFolder.find(tmp_path / "trained-efficientnet")


def punch_hole(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(4096))


def test_a_released_folder_with_a_hole_is_refused(model):
    assert load_weights(model)
    punch_hole(model.file(WEIGHTS_FILE))
    with pytest.raises(ModelError, match=r"weights\.safetensors does not match its checksum"):
        load_weights(model)


@pytest.mark.parametrize("name", [FAMILIARITY_FILE, MEMORY_FILE, ENCODER_GRAPH, STEP_GRAPH])
def test_a_hole_in_any_other_file_is_noticed(tmp_path, name):
    model = ModelFolder.find(shutil.copytree(ModelFolder.find("siglip2").path, tmp_path / "copy"))
    punch_hole(model.file(name))
    with pytest.raises(ModelError, match=f"{name} does not match its checksum"):
        model.file(name)


@pytest.mark.parametrize("tensors", [TOWER, BOTH_TOWERS], ids=["download", "whole file"])
def test_a_backbone_with_a_hole_is_refused(model, monkeypatch, tmp_path, tensors):
    pinned = {"size_bytes": len(save(TOWER)), "sha256": hashlib.sha256(save(TOWER)).hexdigest()}
    published = replace(hub.FROZEN_BACKBONES[hub.SIGLIP2], **pinned)
    monkeypatch.setitem(hub.FROZEN_BACKBONES, model.spec.architecture.backbone, published)
    monkeypatch.setenv(published.variable, str(tmp_path))
    (file := tmp_path / "model.safetensors").write_bytes(save(tensors))
    assert load_weights(model)[f"{BACKBONE_PREFIX}weight"][-1] == 8999
    punch_hole(file)
    with pytest.raises(ModelError, match="does not match the checksum of SigLIP 2"):
        load_weights(model)
