"""The loop that every stage shares: resuming, early stopping and its errors."""

from itertools import count
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tilescribe.core.errors import TrainingError
from tilescribe.training.optim import loop
from tilescribe.training.recipe import Schedule

MAPS = Path("/proc/self/maps")


def test_a_resumed_stage_equals_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    schedule, steps_run = Schedule(steps=6), []

    def fit(name, stop_at=1.0):
        torch.manual_seed(0)
        net, stage = torch.nn.Linear(3, 3), loop.Stage(name, schedule, tmp_path, 0)

        def losses(progress):
            if progress >= stop_at:
                raise KeyboardInterrupt
            steps_run.append(name)
            return {"size": net(torch.randn(4, 3)).square().mean()}

        stage.fit(net, [loop.adamw(list(net.parameters()), schedule)], losses)
        return load_file(stage.result)["weight"]

    with pytest.raises(KeyboardInterrupt):
        fit("broken", stop_at=0.5)
    assert torch.equal(fit("broken"), fit("whole"))
    assert steps_run.count("broken") == 6


@pytest.mark.skipif(not MAPS.exists(), reason="It reads Linux's list of mapped files.")
def test_a_resumed_checkpoint_is_not_left_mapped(tmp_path, monkeypatch):
    """Windows could then neither replace nor delete it."""
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    stage, net, mapped = loop.Stage("s", Schedule(steps=4), tmp_path, 0), torch.nn.Linear(3, 3), []

    def losses(_progress):
        mapped.append(str(stage.checkpoint) in MAPS.read_text())
        if len(mapped) == 2:
            raise KeyboardInterrupt
        return {"size": net.weight.square().mean()}

    with pytest.raises(KeyboardInterrupt):
        stage.fit(net, [loop.adamw([net.weight], stage.schedule)], losses)
    stage.fit(net, [loop.adamw([net.weight], stage.schedule)], losses)
    assert mapped == [False] * 5


def test_a_stage_with_every_loss_switched_off_is_explained(tmp_path):
    with pytest.raises(TrainingError, match="decoder has no loss"):
        loop.Stage("decoder", Schedule(steps=1), tmp_path, 0).fit(
            torch.nn.Linear(1, 1), [], lambda _: {}
        )


@pytest.mark.parametrize("broken_at", [None, 5])
def test_a_plateau_lowers_the_rate_then_stops_at_the_best(tmp_path, monkeypatch, broken_at):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    schedule = Schedule(epochs=20, batch=1, anneal=False, patience=5, decay_after=2)
    tuning, rates, calls = iter([3, 2, 1, *[2] * 17]), [], count()

    def fit():
        net = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.zeros_(net.weight)
        optimizer = torch.optim.SGD(net.parameters(), lr=1)

        def losses(_progress):
            if next(calls) == broken_at:
                raise KeyboardInterrupt
            return {"down": -net.weight.sum()}

        def check():
            rates.append(round(optimizer.param_groups[0]["lr"], 2))
            return next(tuning)

        loop.Stage("stage", schedule, tmp_path, 0).fit(net, [optimizer], losses, 1, check)
        return net.weight.item()

    if broken_at:
        with pytest.raises(KeyboardInterrupt):
            fit()
    assert (fit(), rates) == (3, [1, 1, 1, 1, 1, 0.8, 0.8, 0.64])
