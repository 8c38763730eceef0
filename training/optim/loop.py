"""The training loop that every stage shares, with progress, checkpoints and resume."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load, load_file
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import trange

from ...core.errors import TrainingError
from ..recipe import Schedule
from .device import DivergedError
from .stopping import Plateau
from .tensor_files import save_tensors

CHECKPOINT_SECONDS = 120.0
LOG_STEPS = 50
WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class Stage:
    """One stage of a recipe, and the folder that keeps its checkpoints."""

    name: str
    schedule: Schedule
    folder: Path
    seed: int

    @property
    def result(self) -> Path:
        """The file of the finished stage's weights."""
        return self.folder / f"{self.name}.safetensors"

    @property
    def checkpoint(self) -> Path:
        """The file of the unfinished stage's weights, optimiser state and step."""
        return self.folder / f"{self.name}.partial.safetensors"

    @property
    def log(self) -> Path:
        """The file with a line of JSON for every few steps, and for each check on `tune`."""
        return self.folder / f"{self.name}.jsonl"

    def restore(self, module: nn.Module) -> bool:
        """Load the stage's result into `module` if it has one. Return whether training is done."""
        if self.result.exists():
            _load_into(module, load_file(self.result))
        return self.result.exists() or not self.schedule.runs

    def fit(
        self,
        module: nn.Module,
        optimizers: Sequence[Optimizer],
        losses: Callable[[float], Mapping[str, Tensor]],
        samples: int = 1,
        tuning_loss: Callable[[], float] | None = None,
    ) -> None:
        """Minimise the sum of `losses`, which is called with the share of steps done.

        The seed depends on the step alone, so a resumed run draws the same batches as an unbroken
        one. `tuning_loss` is called after each epoch of `samples`, for early stopping.
        """
        schedule, plateau = self.schedule, Plateau(self.schedule)
        epoch = math.ceil(samples / schedule.batch)
        steps = schedule.epochs * epoch or schedule.steps
        start, seconds = self._resume(module, optimizers, plateau)
        saved_at, started = time.monotonic(), time.process_time() - seconds
        progress = trange(start, steps, initial=start, total=steps, desc=self.name, mininterval=2)
        module.train()
        for step in progress:
            torch.manual_seed(self.seed * 10**9 + step)
            if not (terms := losses(step / steps)):
                raise TrainingError(f"{self.name} has no loss. Set one of its weights above 0.")
            rate = plateau.rate * (_rate_factor(step, steps) if schedule.anneal else 1)
            _optimizer_step(module, optimizers, torch.stack(list(terms.values())).sum(), rate)
            last, validation = step == steps - 1, {}
            if tuning_loss and schedule.patience and (last or (step + 1) % epoch == 0):
                with torch.no_grad():
                    module.eval()
                    validation = {"tune": tuning_loss()}
                plateau.observe(validation["tune"], module.train().state_dict())
            seconds = time.process_time() - started
            if step % LOG_STEPS == 0 or last or validation:
                values = {name: term.item() for name, term in terms.items()} | validation
                progress.set_postfix(self._log(step, seconds, values), refresh=False)
            if plateau.exhausted:
                break
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                position = {"step": torch.tensor(step + 1), "seconds": torch.tensor(seconds)}
                self._save_checkpoint(position | plateau.state() | module.state_dict(), optimizers)
                saved_at = time.monotonic()
        module.eval().load_state_dict(plateau.best_weights or module.state_dict())
        save_tensors(module.state_dict(), self.result)
        self.checkpoint.unlink(missing_ok=True)

    def _log(self, step: int, seconds: float, values: dict[str, float]) -> dict[str, float]:
        values = {name: round(value, 4) for name, value in values.items()}
        if not all(map(math.isfinite, values.values())):
            raise DivergedError(f"{self.name} diverged at step {step}. Lower its learning_rate.")
        with self.log.open("a", encoding="utf-8") as log:
            print(json.dumps({"step": step, "cpu_seconds": round(seconds), **values}), file=log)
        return values

    def _save_checkpoint(self, tensors: dict[str, Tensor], optimizers: Sequence[Optimizer]) -> None:
        for number, optimizer in enumerate(optimizers):
            for parameter, state in optimizer.state_dict()["state"].items():
                tensors |= {f"{number}/{parameter}/{key}": value for key, value in state.items()}
        save_tensors(tensors, self.checkpoint)

    def _resume(
        self, module: nn.Module, optimizers: Sequence[Optimizer], plateau: Plateau
    ) -> tuple[int, float]:
        if not self.checkpoint.exists():
            self.log.unlink(missing_ok=True)
            return 0, 0.0
        tensors = load(self.checkpoint.read_bytes())  # Windows replaces no file that is mapped.
        _load_into(module, tensors)
        for number, optimizer in enumerate(optimizers):
            saved = optimizer.state_dict()
            for name, value in tensors.items():
                if name.startswith(f"{number}/"):
                    _, parameter, key = name.split("/")
                    saved["state"].setdefault(int(parameter), {})[key] = value
            optimizer.load_state_dict(saved)
        plateau.restore(tensors)
        return int(tensors["step"]), float(tensors["seconds"])


def _load_into(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    module.load_state_dict({name: tensors[name] for name in module.state_dict()})


def _optimizer_step(
    module: nn.Module, optimizers: Sequence[Optimizer], loss: Tensor, rate: float
) -> None:
    """Take one step with clipped gradients, at `rate` times each optimiser's learning rate."""
    module.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(module.parameters(), 2.0)
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = optimizer.defaults["lr"] * (1 if group.get("steady") else rate)
        optimizer.step()


def adamw(parameters: Sequence[Tensor], schedule: Schedule) -> Optimizer:
    """Build an AdamW with no weight decay on biases and scales."""
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, schedule.learning_rate, betas=(0.9, 0.98), fused=True)


def _rate_factor(step: int, steps: int) -> float:
    """Return the share of the peak learning rate: a linear warm-up, then linear decay to zero."""
    return min((step + 1) / (WARM_UP_SHARE * steps), (1 - step / steps) / (1 - WARM_UP_SHARE), 1)
