"""The training loop that every stage shares, with progress, checkpoints and resume."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import trange

from ..core.errors import TrainingError
from .recipe import Schedule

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
        """The weights that the finished stage leaves."""
        return self.folder / f"{self.name}.safetensors"

    @property
    def checkpoint(self) -> Path:
        """The weights, optimiser state and step of the unfinished stage."""
        return self.folder / f"{self.name}.partial.safetensors"

    def restore(self, module: nn.Module) -> bool:
        """Load the stage's result into `module` if it has one. True if no training is left."""
        if self.result.exists():
            module.load_state_dict(load_file(self.result))
        return self.result.exists() or not self.schedule.steps

    def fit(
        self,
        module: nn.Module,
        optimizers: Sequence[Optimizer],
        losses: Callable[[float], Mapping[str, Tensor]],
    ) -> None:
        """Minimise the sum of `losses`, which is told the share of steps done.

        The seed and the learning rate depend on the step alone, so a resumed run draws the same
        batches as an unbroken one.
        """
        steps, saved_at = self.schedule.steps, time.monotonic()
        peaks = [optimizer.defaults["lr"] for optimizer in optimizers]
        start = self._resume(module, optimizers)
        module.train()
        progress = trange(start, steps, initial=start, total=steps, desc=self.name, mininterval=2)
        for step in progress:
            torch.manual_seed(self.seed * 10**9 + step)
            terms = losses(step / steps)
            module.zero_grad()
            torch.stack(list(terms.values())).sum().backward()
            nn.utils.clip_grad_norm_(module.parameters(), 2.0)
            for optimizer, peak in zip(optimizers, peaks):
                for group in optimizer.param_groups:
                    group["lr"] = peak * _rate(step, steps)
                optimizer.step()
            if step % LOG_STEPS == 0 or step == steps - 1:
                progress.set_postfix(self._log(step, terms), refresh=False)
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                self._save_checkpoint(step + 1, module, optimizers)
                saved_at = time.monotonic()
        module.eval()
        save_tensors(module.state_dict(), self.result)
        self.checkpoint.unlink(missing_ok=True)

    def _log(self, step: int, terms: Mapping[str, Tensor]) -> dict[str, float]:
        values = {name: round(term.item(), 4) for name, term in terms.items()}
        if not all(map(math.isfinite, values.values())):
            raise TrainingError(f"{self.name} diverged at step {step}. Lower its learning_rate.")
        with (self.folder / f"{self.name}.jsonl").open("a", encoding="utf-8") as log:
            print(json.dumps({"step": step, **values}), file=log)
        return values

    def _save_checkpoint(
        self, step: int, module: nn.Module, optimizers: Sequence[Optimizer]
    ) -> None:
        tensors = {"step": torch.tensor(step), **module.state_dict()}
        for number, optimizer in enumerate(optimizers):
            for parameter, state in optimizer.state_dict()["state"].items():
                tensors |= {f"{number}/{parameter}/{key}": value for key, value in state.items()}
        save_tensors(tensors, self.checkpoint)

    def _resume(self, module: nn.Module, optimizers: Sequence[Optimizer]) -> int:
        if not self.checkpoint.exists():
            return 0
        tensors = load_file(self.checkpoint)
        module.load_state_dict({name: tensors[name] for name in module.state_dict()})
        for number, optimizer in enumerate(optimizers):
            saved = optimizer.state_dict()
            for name, value in tensors.items():
                if name.startswith(f"{number}/"):
                    _, parameter, key = name.split("/")
                    saved["state"].setdefault(int(parameter), {})[key] = value
            optimizer.load_state_dict(saved)
        return int(tensors["step"])


def adamw(parameters: Sequence[Tensor], schedule: Schedule) -> Optimizer:
    """AdamW that spares biases and scales from weight decay."""
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, schedule.learning_rate, betas=(0.9, 0.98), fused=True)


def _rate(step: int, steps: int) -> float:
    """The share of the peak learning rate: a short climb, then a straight fall to zero."""
    return min((step + 1) / (WARM_UP_SHARE * steps), (1 - step / steps) / (1 - WARM_UP_SHARE), 1)


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    """Write beside `path` and rename, so that a kill never leaves half a file."""
    draft = path.with_suffix(".draft")
    save_file({name: value.contiguous().cpu() for name, value in tensors.items()}, draft)
    draft.replace(path)
