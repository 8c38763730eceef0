"""Writes a trained network as a model folder."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from ..core.search.query_table import QueryTable
from ..models.folder import FAMILIARITY_FILE, QUERY_FILE, WEIGHTS_FILE, ModelFolder, ModelSpec
from ..models.hub import DINOV2
from ..models.inference.weights import BACKBONE_PREFIX, quantize
from ..models.network.network import Network
from ..models.network.onnx_export import export_graphs


def write_model(spec: ModelSpec, network: Network, table: QueryTable, folder: Path) -> ModelFolder:
    """Write weights, graphs, the query table and `model.json`."""
    network = network.cpu().eval()
    frozen = spec.architecture.backbone == DINOV2
    tensors: dict[str, np.ndarray] = {}
    for name, value in network.state_dict().items():
        if not (frozen and name.startswith(BACKBONE_PREFIX)):
            tensors |= quantize(name, value.contiguous().numpy())
    weights = save(tensors)
    (folder / FAMILIARITY_FILE).unlink(missing_ok=True)
    (folder / WEIGHTS_FILE).write_bytes(weights)
    table.save(folder / QUERY_FILE)
    spec = replace(
        spec,
        embedding_space=table.space,
        weights_hash=hashlib.sha256(weights).hexdigest()[:16],
        graph_weights=export_graphs(network, folder),
    )
    spec.save(folder)
    return ModelFolder.find(folder.resolve())
