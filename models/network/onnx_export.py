"""Exports the network's graphs without their weights, for old and new ONNX Runtimes alike."""

from __future__ import annotations

import copy
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from ...core.captioning.captioner import CHIP_SIZES
from ..folder import ENCODER_GRAPH, FAST_ENCODER_GRAPH, STEP_GRAPH
from ..state import Encoded
from .fast_siglip import FastSiglip2
from .network import Network
from .siglip import Siglip2

OPSET, IR_VERSION = 15, 8
Axes = dict[str, dict[int, str]]
_BEAMS = {0: "batch", 1: "beams"}
_STATE_AXES = {
    "regions": {0: "batch"},
    "image": {0: "batch"},
    "words": {**_BEAMS, 2: "length"},
    **dict.fromkeys(["cost", "word_sum", "hidden", "cell"], _BEAMS),
}


@torch.no_grad()
def export_graphs(network: Network, folder: Path) -> dict[str, list[str]]:
    """Write the graphs into `folder`, and return the names of the weights that each takes."""
    side = CHIP_SIZES[0]
    chips = torch.zeros(2, side, side, 3, dtype=torch.uint8)
    inputs = chips, torch.zeros(network.encoder.input_px, side), torch.zeros(2, dtype=torch.long)
    axes = {
        "chips": {0: "batch", 1: "side", 2: "side"},
        "resize": {1: "side"},
        "style": {0: "batch"},
    }
    step, state = network.beam_step().eval(), Encoded.from_outputs(network(*inputs)).state
    state = state.advance(step)  # Trace with several beams, the general case.
    graphs = {
        ENCODER_GRAPH: _export(network, inputs, axes, folder / ENCODER_GRAPH),
        STEP_GRAPH: _export(step, state, _STATE_AXES, folder / STEP_GRAPH),
    }
    if isinstance(network.encoder.backbone, Siglip2):
        fast = copy.deepcopy(network)
        fast.encoder.backbone = FastSiglip2(network.encoder.backbone).eval()
        graphs[FAST_ENCODER_GRAPH] = _export(fast, inputs, axes, folder / FAST_ENCODER_GRAPH)
    return graphs


def trace(module: nn.Module, inputs: Sequence[Tensor], axes: Axes) -> onnx.ModelProto:
    """Return a module's graph, with its weights. `axes` names each input and its free axes."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Tracing reaches an old opset. With no folding, each weight keeps its name and value.
        torch.onnx.export(
            module,
            tuple(inputs),
            buffer,  # type: ignore[arg-type]
            input_names=list(axes),
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
            training=torch.onnx.TrainingMode.PRESERVE,
        )
    model = onnx.load_from_string(buffer.getvalue())
    model.ir_version = IR_VERSION
    for slot in [slot for slot in model.graph.input if slot.name not in axes]:
        model.graph.input.remove(slot)  # Weights that are no inputs can be fused at load.
    return model


def _export(module: nn.Module, inputs: Sequence[Tensor], axes: Axes, path: Path) -> list[str]:
    model = trace(module, inputs, axes)
    for node in model.graph.node:
        node.ClearField("name")
        node.ClearField("doc_string")
    model.graph.ClearField("value_info")
    used = {name for node in model.graph.node for name in node.input}
    for unused in [tensor for tensor in model.graph.initializer if tensor.name not in used]:
        model.graph.initializer.remove(unused)
    stored = module.state_dict()
    weights = [tensor for tensor in model.graph.initializer if tensor.name in stored]
    for tensor in weights:
        tensor.ClearField("raw_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="supplied-at-load")
    path.write_bytes(model.SerializeToString())
    return [tensor.name for tensor in weights]
