"""Choosing the device to train on. The GPU is a name, with the CPU's gradient times a factor."""

import pytest
from tilescribe.core.errors import TrainingError
from tilescribe.models.inference import runtime_torch
from tilescribe.training.optim import device


@pytest.fixture
def train(monkeypatch):
    def train(asked, factor=1.0, error=None):
        def work(chosen):
            if error and chosen != "cpu":
                raise error
            return chosen

        notices, gradient = [], device._gradient("cpu")
        with monkeypatch.context() as patch:
            patch.setattr(runtime_torch, "available_devices", lambda: ["cuda", "cpu"])
            patch.setattr(device, "_gradient", lambda on: gradient * (1 if on == "cpu" else factor))
            return device.train_on(asked, work, notices.append), " ".join(notices)

    return train


def test_the_choice_is_obeyed(train):
    assert [train(asked) for asked in ("auto", "cpu")] == [("cuda", ""), ("cpu", "")]
    with pytest.raises(TrainingError, match="no mps device"):
        train("mps")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"factor": float("nan")}, "differ from the CPU's"),
        ({"factor": 0}, "differ from the CPU's"),
        ({"error": RuntimeError("CUDA out of memory")}, "out of memory"),
        ({"error": device.DivergedError("lesson diverged")}, "diverged"),
    ],
)
def test_only_auto_leaves_a_faulty_gpu(train, fault, cause):
    chosen, notice = train("auto", **fault)
    assert (chosen, cause in notice) == ("cpu", True)
    with pytest.raises(TrainingError, match=cause):
        train("cuda", **fault)


def test_bad_data_is_not_blamed_on_the_gpu(train):
    with pytest.raises(TrainingError, match=r"^No tile"):
        train("auto", error=TrainingError("No tile is reviewed."))
