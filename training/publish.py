"""Writes a trained network as a model folder, and calibrates its confidence."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch.nn import functional as F

from ..core.query_table import QueryTable, to_int8
from ..models.captioner import LocalCaptioner
from ..models.confidence import evidence, named_scenes
from ..models.folder import QUERY_FILE, WEIGHTS_FILE, ModelFolder
from ..models.hub import DINOV2
from ..models.weights import BACKBONE_PREFIX
from .augment import reframe, weather
from .corpus import IMAGE_PX
from .datasets import Example, load_pixels, read_scenes
from .onnx_export import export_graphs
from .trainer import Trained

MIN_CALIBRATION_IMAGES = 20


def write_model(trained: Trained, glove_words: Sequence[str], folder: Path) -> ModelFolder:
    """Write weights, graphs, the query table and `model.json`."""
    network = trained.network.cpu()
    frozen = trained.spec.architecture.backbone == DINOV2
    # Matrices go to half precision. Batch-norm statistics are few, and need the range.
    weights = save(
        {
            name: (
                value.half() if value.is_floating_point() and value.ndim > 1 else value
            ).contiguous()
            for name, value in network.state_dict().items()
            if not (frozen and name.startswith(BACKBONE_PREFIX))
        }
    )
    (folder / WEIGHTS_FILE).write_bytes(weights)
    table = QueryTable(glove_words, *to_int8(trained.query_rows.cpu().numpy()))
    table.save(folder / QUERY_FILE)
    spec = replace(
        trained.spec,
        embedding_space=table.space,
        weights_hash=hashlib.sha256(weights).hexdigest()[:16],
        graph_weights=export_graphs(network, folder),
    )
    spec.save(folder)
    return ModelFolder.find(folder.resolve())


def calibrate(model: ModelFolder, examples: Sequence[Example]) -> ModelFolder:
    """Fit the confidence on held-out examples, cropped and weathered like real tiles."""
    _, kinds = read_scenes()
    examples = [example for example in examples if example.label in kinds]
    if len(examples) < MIN_CALIBRATION_IMAGES:
        return model
    captioner, log_odds, right = LocalCaptioner(model), [], []
    torch.manual_seed(0)
    for start in range(0, len(examples), captioner.batch_size):
        batch = examples[start : start + captioner.batch_size]
        pixels = torch.from_numpy(load_pixels(batch, IMAGE_PX)).permute(0, 3, 1, 2).float()
        chips = weather(reframe(pixels, 0.4, 1.15), 0.6).permute(0, 2, 3, 1).byte().numpy()
        probabilities, _, captions = captioner.infer(chips)
        named = named_scenes(captions, model.spec.scenes)
        log_odds.append(evidence(probabilities, named))
        right.append(named[np.arange(len(batch)), [kinds[example.label] for example in batch]])
    spec = replace(model.spec, calibration=_platt(np.concatenate(log_odds), np.concatenate(right)))
    spec.save(model.path)
    return replace(model, spec=spec)


def _platt(log_odds: np.ndarray, right: np.ndarray) -> list[float]:
    """The slope and intercept of a logistic regression, held lightly to the identity."""
    x, y = torch.tensor(log_odds, dtype=torch.float), torch.tensor(right, dtype=torch.float)
    identity = torch.tensor([1.0, 0.0])
    line = identity.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([line], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        misfit = F.binary_cross_entropy_with_logits(line[0] * x + line[1], y, reduction="sum")
        total = misfit + (line - identity).square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return [round(value, 3) for value in line.tolist()]
