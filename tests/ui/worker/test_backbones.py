"""Getting a frozen backbone from the dock and from set-up's algorithm."""

from dataclasses import replace

import pytest
from driving import serve, settle
from qgis.core import QgsFeedback
from qgis.PyQt.QtWidgets import QFileDialog, QMessageBox
from tilescribe.core.captioning.captioner import Hardware
from tilescribe.core.errors import WorkerError
from tilescribe.models.folder import DEFAULT_MODEL, ModelFolder
from tilescribe.models.hub import DINOV2, FROZEN_BACKBONES, SIGLIP2
from tilescribe.ui import settings
from tilescribe.ui.dock.caption_tab.options import ModelChooser
from tilescribe.ui.worker import environment, readiness
from tilescribe.ui.worker.client import WorkerCaptioner, model_variables

WEIGHTS = FROZEN_BACKBONES[SIGLIP2]


@pytest.fixture(autouse=True)
def hub_cache(monkeypatch, stack, tmp_path):
    """An empty cache, and a hub that is down."""
    monkeypatch.setenv(
        "HF_ENDPOINT",
        stack.enter_context(serve(lambda _: (503, {"Content-Type": "text/html"}, b""))),
    )
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache é 地"))
    for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE", "HF_TOKEN", *model_variables()):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "cache é 地" / "hub"


def put_file(folder, size_bytes):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "model.safetensors").open("wb") as file:
        file.truncate(size_bytes)
    return str(folder)


def put_in_cache(hub_cache, weights):
    repository = hub_cache / f"models--{weights.repository.replace('/', '--')}"
    return put_file(repository / "snapshots" / weights.revision, weights.size_bytes)


@pytest.fixture
def model(tmp_path):
    spec = ModelFolder.find().spec
    replace(spec, architecture=replace(spec.architecture, backbone=SIGLIP2)).save(tmp_path)
    return ModelFolder.find(tmp_path)


@pytest.fixture
def click(dock, model, monkeypatch):
    """Asks for the model, gives an answer if prompted, and returns what happened in turn."""

    def click(answer):
        events = []
        monkeypatch.setattr(readiness, "ask", lambda _, text, *__: events.append(text) or answer)
        monkeypatch.setattr(QMessageBox, "warning", lambda *shown: events.append(shown[-1]))
        dock.readiness.then(model, lambda: events.append("ran"))
        settle(dock)
        return events

    return click


@pytest.mark.slow
def test_the_dock_gives_the_size_and_asks_until_it_has_the_file(click, hub_cache):
    (question,) = click(None)
    assert "SigLIP 2 (372 MB" in question
    assert "SigLIP 2 cannot be downloaded" in click("Download")[-1]
    folder = put_in_cache(hub_cache, WEIGHTS)
    assert click("Download") == [question, "ran"]
    assert click(None) == ["ran"]
    assert model_variables() == {"TILESCRIBE_SIGLIP2": folder, "TILESCRIBE_DINOV2": ""}


def test_a_chosen_folder_must_hold_the_complete_file(click, monkeypatch, tmp_path):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda _: str(tmp_path / "copy"))
    put_file(tmp_path / "copy", WEIGHTS.size_bytes // 2)
    assert "has no complete model.safetensors" in click("Choose a folder…")[-1]
    put_file(tmp_path / "copy", WEIGHTS.size_bytes)
    assert click("Choose a folder…")[-1] == "ran"


@pytest.mark.slow
@pytest.mark.parametrize(("parameter", "backbone"), [("SIGLIP2", SIGLIP2), ("DINOV2", DINOV2)])
def test_set_up_gets_the_backbone_asked_for(process, monkeypatch, hub_cache, parameter, backbone):
    monkeypatch.setattr(environment, "install", lambda *_: "Ready.")
    folder = put_in_cache(hub_cache, FROZEN_BACKBONES[backbone])
    process("setup", **{parameter: True})
    assert settings.Setting(f"{parameter.lower()}_folder", "").get() == folder


@pytest.mark.slow
def test_a_run_starts_no_unseen_download(model):
    with pytest.raises(WorkerError, match=r"372 MB.* tilescribe:setup with SIGLIP2"):
        WorkerCaptioner(environment.require_python(), model, Hardware(), QgsFeedback())


def test_a_saved_choice_of_dinov2_gives_way_to_the_default():
    settings.MODEL.set("dinov2")
    assert ModelChooser().currentData() == DEFAULT_MODEL
