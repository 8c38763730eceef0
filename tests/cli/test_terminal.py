"""Whatever a command prints, and wherever that goes, it is a result or one line."""

import io
import logging
import os
import sys
import warnings
from contextlib import nullcontext

import pytest
from made import FakeCaptioner, column, ground, write_raster
from tilescribe.api.backend.python import PythonBackend
from tilescribe.cli.main import main
from tilescribe.models.folder import ModelFolder

SIGNED = "https://example.org/a.tif?sig=SECRET"


@pytest.fixture
def fake_model(monkeypatch):
    monkeypatch.setattr(ModelFolder, "find", lambda *_: FakeCaptioner())
    monkeypatch.setattr(PythonBackend, "start_captioner", lambda _, model, __: nullcontext(model))


@pytest.fixture
def search(caption, raster, store):
    caption(raster, captioner=FakeCaptioner(["lake\r\nby \x1b[2J\x9b\u202eŁódź"]))
    return ["search", str(store.path), "lake", "--top", "1"]


def fail_with(monkeypatch, error):
    def open_layer(*_):
        print(warnings.formatwarning(f"Retrying {SIGNED}", Warning, "", 0), file=sys.stderr, end="")
        logging.getLogger("a library").error("It failed", exc_info=error)
        raise error

    monkeypatch.setattr(PythonBackend, "open_layer", open_layer)


def test_a_caption_stays_text_on_one_line(tilescribe, search):
    assert tilescribe(*search)[1].endswith("  lake by  [2J Łódź\n")


def test_letters_that_the_terminal_lacks_are_escaped(search, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(search) == 0
    assert sys.stdout.buffer.getvalue().rstrip().endswith(b"\\u0141\xf3d\\u017a")


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe otherwise.")
def test_a_closed_pipe_ends_the_results_but_not_the_work(search, monkeypatch, capfd, stack):
    def closed_pipe():
        reader, writer = os.pipe()
        os.close(reader)
        return stack.enter_context(os.fdopen(writer, "w", buffering=1))

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", closed_pipe())
        assert main(search) == 0
    assert "lake" in capfd.readouterr().out
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed_pipe())
        with pytest.raises(SystemExit):
            main(search)
    assert "Error" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (KeyError(SIGNED), "Something unforeseen went wrong ('https://example.org/a.tif')"),
        (MemoryError(), "There is not enough memory"),
        (OSError(36, "Too long", "a\n\x1bb"), "a b cannot be used (Too long)"),
        (
            UnicodeEncodeError("utf-8", "k\udcf6ln.tif", 1, 2, "surrogates not allowed"),
            r"k\udcf6ln.tif is not in UTF-8",
        ),
    ],
)
def test_any_error_is_one_line_and_no_log_holds_a_secret(
    tilescribe, monkeypatch, caplog, error, cause
):
    fail_with(monkeypatch, error)
    status, _, errors = tilescribe("search", "t.gpkg", "lake")
    warning, line = errors.splitlines()
    assert (status, warning) == (1, ":0: Warning: Retrying https://example.org/a.tif")
    assert line.startswith(f"Error: {cause}")
    assert not caplog.records


def test_a_traceback_can_be_asked_for(tilescribe, monkeypatch):
    fail_with(monkeypatch, KeyError(SIGNED))
    monkeypatch.setenv("TILESCRIBE_TRACEBACK", "1")
    errors = tilescribe("search", "t.gpkg", "lake")[2]
    assert ("Traceback" in errors, "SECRET" in errors) == (True, False)


def test_a_run_with_failed_tiles_fails_and_keeps_the_others(
    tilescribe, fake_model, store, tmp_path
):
    raster = write_raster(tmp_path / "cut.tif", ground(896, 448))
    os.truncate(raster, raster.stat().st_size * 6 // 10)
    status, out, errors = tilescribe("caption", raster, "-o", store.path)
    assert (status, out[:22]) == (1, "Captioned 4 of 8 tiles")
    assert "4 of its tiles could not be read" in errors
    assert column(store, "status") == ["captioned"] * 4 + ["failed"] * 4
