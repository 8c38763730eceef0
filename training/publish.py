"""Writes a trained network as a model folder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from ..core.search.query_table import QueryTable
from ..models.folder import (
    FAMILIARITY_FILE,
    MEMORY_FILE,
    QUERY_FILE,
    SHARED_SPACE,
    WEIGHTS_FILE,
    ModelFolder,
    ModelSpec,
    checksum,
)
from ..models.hub import FROZEN_BACKBONES
from ..models.inference.weights import BACKBONE_PREFIX, quantize
from ..models.network.network import Network
from ..models.network.onnx_export import export_graphs


def write_model(
    spec: ModelSpec,
    network: Network,
    table: QueryTable | None,
    probes: Mapping[str, np.ndarray],
    folder: Path,
) -> ModelFolder:
    """Write weights, graphs and `model.json`. With no `table`, the model is of the shared space."""
    network = network.cpu().eval()
    frozen = spec.architecture.backbone in FROZEN_BACKBONES
    tensors: dict[str, np.ndarray] = {}
    for name, value in network.state_dict().items():
        if not (frozen and name.startswith(BACKBONE_PREFIX)):
            tensors |= quantize(name, value.contiguous().numpy())
    (folder / WEIGHTS_FILE).write_bytes(save(tensors))
    for optional in (FAMILIARITY_FILE, QUERY_FILE):
        (folder / optional).unlink(missing_ok=True)
    if probes:
        (folder / FAMILIARITY_FILE).write_bytes(save(dict(probes)))
    if table:
        table.save(folder / QUERY_FILE)
    graph_weights = export_graphs(network, folder)
    others = (*graph_weights, FAMILIARITY_FILE, MEMORY_FILE)
    spec = replace(
        spec,
        embedding_space=table.space if table else SHARED_SPACE,
        weights_hash=checksum(folder / WEIGHTS_FILE),
        checksums={name: checksum(folder / name) for name in others if (folder / name).exists()},
        graph_weights=graph_weights,
    )
    spec.save(folder)
    return ModelFolder.find(folder.resolve())
