"""Finding a model by its name, and a model or a query table by an embedding space."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from tilescribe.core.errors import ModelError
from tilescribe.core.search.query_table import QueryTable, to_int8
from tilescribe.models.folder import (
    QUERY_FILE,
    SPEC_FILE,
    ModelFolder,
    find_model,
    find_query_table,
)

RELEASED_SPACE = "9cd2a4bd47e281f5"
OWN = QueryTable(["own"], *to_int8(np.ones((1, 3))))


def model_in(folder, space, name="mine"):
    folder.mkdir(exist_ok=True)
    replace(ModelFolder.find().spec, name=name, embedding_space=space).save(folder)
    return ModelFolder.find(folder)


def test_a_folders_own_table_comes_before_that_of_its_space(tmp_path):
    model = model_in(tmp_path, RELEASED_SPACE)
    assert "river" in model.query_table().words
    OWN.save(tmp_path / QUERY_FILE)
    assert model.query_table().words == ["own"]


def test_a_folder_with_no_table_at_all_is_damaged(tmp_path):
    with pytest.raises(ModelError, match=r"queries\.npz is missing"):
        model_in(tmp_path, "unheard of").query_table()


def test_a_space_is_never_a_path(tmp_path):
    OWN.save(tmp_path / "outside.npz")
    assert find_query_table(str(tmp_path / "outside")) is None
    assert find_query_table(f"../spaces/{RELEASED_SPACE}") is None


def test_among_the_models_of_a_space_the_layers_own_is_found(tmp_path):
    first, second = (model_in(tmp_path / name, "shared", name) for name in ("first", "second"))
    assert find_model("shared", first.path, second.path, identity=second.info.identity) == second
    assert find_model("shared", first.path, second.path, identity="gone 1") == first


def test_dinov2_gives_the_upgrade_step_unless_it_is_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match=r"^The model dinov2 has been replaced: use siglip2\..*$"):
        ModelFolder.find("dinov2")
    (tmp_path / "dinov2").mkdir()
    shutil.copy(ModelFolder.find().file(SPEC_FILE), "dinov2")
    assert ModelFolder.find("dinov2").path == tmp_path / "dinov2"
