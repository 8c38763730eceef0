from contextlib import nullcontext
from pathlib import Path

import pytest
from made import FakeCaptioner
from tilescribe.core.captioning.captioner import Hardware
from tilescribe.core.errors import WorkerError
from tilescribe.core.jobs.doctor import doctor


@pytest.fixture
def diagnose(backend, monkeypatch):
    captioner = FakeCaptioner(["a road between fields"])
    captioner.notices.append("PyTorch could not run on cuda (its results hold NaN).")
    monkeypatch.setattr(backend, "start_captioner", lambda *_: nullcontext(captioner))
    return lambda *facts: doctor(backend, captioner, Hardware(), facts)


def test_it_tells_what_ran_what_did_not_and_what_was_said(diagnose):
    diagnosis = diagnose("numpy 2.0")
    assert diagnosis.works
    assert str(diagnosis).splitlines() == [
        "numpy 2.0",
        "Device chosen: auto, runtime: any",
        "Passed over: PyTorch could not run on cuda (its results hold NaN).",
        "Device in use: a test, in batches of 2",
        "Caption of drawn fields and trees, by fake: a road between fields",
    ]


def test_a_fault_is_reported_with_the_facts(diagnose, backend, monkeypatch):
    def refuse(*_):
        raise WorkerError("The worker is not set up.")

    monkeypatch.setattr(backend, "start_captioner", refuse)
    diagnosis = diagnose("numpy 2.0")
    assert not diagnosis.works
    assert diagnosis.text.splitlines()[::2] == [
        "numpy 2.0",
        "Captioning fails: The worker is not set up.",
    ]


@pytest.mark.parametrize(
    "private",
    [
        r"C:\Users\SECRET Smith\Client SECRET\a.tif",
        "C:/Users/O'SECRET/a.tif",
        r"\\SECRET\share\a.tif",
        "/media/SECRET/My SECRET/a.tif",
        "../SECRET/a.tif",
        f'File "{Path.home()}/SECRET/a.tif", line 3',
        "https://ann:SECRET@SECRET.example/SECRET/a.tif?key=SECRET",
        "PG:password=SECRET table=a.tif",
    ],
)
def test_the_text_names_no_folder_host_or_credential(diagnose, private):
    line = diagnose(f"Last error: {private} cannot be opened.").text.splitlines()[0]
    assert ("SECRET" in line, "a.tif" in line, line.endswith("cannot be opened.")) == (
        False,
        True,
        True,
    )
