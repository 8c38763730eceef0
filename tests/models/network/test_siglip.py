"""SigLIP 2's image tower, and the way that its published weights reach both runtimes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from made import ground
from safetensors.numpy import save, save_file
from tilescribe.core.errors import ModelError
from tilescribe.models import hub
from tilescribe.models.folder import Architecture, ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.models.inference.weights import BACKBONE_PREFIX, load_weights
from tilescribe.models.network import siglip
from tilescribe.models.network.encoder import Encoder
from tilescribe.models.network.network import Network
from tilescribe.models.network.onnx_export import export_graphs

ARCHITECTURE = Architecture(hub.SIGLIP2, 224)


def with_siglip2(model):
    architecture = replace(model.spec.architecture, backbone=hub.SIGLIP2, input_px=224)
    return replace(model, spec=replace(model.spec, architecture=architecture))


@pytest.mark.network
@pytest.mark.slow
@torch.no_grad()
def test_the_published_tower_gives_what_transformers_gives():
    try:
        hub.siglip2_weights()
    except ModelError as error:
        if "cannot be downloaded" not in str(error):
            raise
        pytest.skip(str(error))
    encoder = Encoder(ARCHITECTURE).eval()
    encoder.backbone.load_pretrained()
    features = encoder((torch.arange(3 * 224 * 224) % 251).float().view(1, 3, 224, 224))
    # From transformers' SiglipVisionModel, with avg_pool2d for the regions.
    pooled = [0.073, 0.086, 0.181, -0.277, 0.202]
    regions = [-0.369, 0.165, -0.962, -0.836, -1.376, -1.113, -1.757, -0.288, -0.122]
    assert features.pooled[0, :5].tolist() == pytest.approx(pooled, abs=2e-3)
    assert features.regions[0, ::6, 0].tolist() == pytest.approx(regions, abs=2e-3)


@pytest.mark.slow
def test_both_runtimes_run_it_alike_from_a_file_with_both_towers(monkeypatch, tmp_path):
    monkeypatch.setattr(siglip, "DEPTH", 1)
    monkeypatch.setenv("TILESCRIBE_SIGLIP2", str(tmp_path))
    torch.manual_seed(0)
    spec = with_siglip2(ModelFolder.find()).spec
    network = Network(spec).eval()
    for weight in network.encoder.backbone.parameters():  # Export would merge equal weights.
        weight += 0.01 * torch.randn_like(weight)
    heads, published = {}, {"text_model.head.bias": np.zeros(768, np.float32)}
    for name, tensor in network.state_dict().items():
        file = published if name.startswith(BACKBONE_PREFIX) else heads
        file[name.replace(BACKBONE_PREFIX, "vision_model.")] = tensor.numpy()
    save_file(published, tmp_path / "model.safetensors")
    save_file(heads, tmp_path / "weights.safetensors")
    monkeypatch.setattr("tilescribe.models.inference.weights.is_intact", lambda *_: True)
    graph_weights = export_graphs(network, tmp_path)
    spec = replace(spec, graph_weights=graph_weights, weights_hash="", checksums={})
    model = ModelFolder(tmp_path, spec)

    assert load_weights(model).keys() == network.state_dict().keys()
    chips = np.stack([ground(224, 224, seed).transpose(1, 2, 0) for seed in range(3)])
    by_onnx, by_torch = (
        LocalCaptioner(model.exact, r, "cpu").encode(chips) for r in ("onnx", "torch")
    )
    assert by_onnx.embeddings == pytest.approx(by_torch.embeddings.numpy(), abs=1e-4)
    assert by_onnx.state.regions == pytest.approx(by_torch.state.regions.numpy(), abs=1e-3)
    fast = LocalCaptioner(model, "onnx", "cpu")
    embeddings = fast.encode(chips).embeddings
    assert 0.99 < (embeddings * by_onnx.embeddings).sum(1).min() < 1 - 1e-7
    assert np.array_equal(fast.encode(chips[1:2]).embeddings[0], embeddings[1])


@pytest.mark.parametrize(
    "content",
    [
        save({"layernorm.bias": np.zeros(8, "f")}),
        save({"vision_model.x": np.zeros(8, "f")})[:-4],
        b"",
    ],
    ids=["another model's", "cut short", "empty"],
)
def test_a_wrong_file_is_explained(monkeypatch, tmp_path, content):
    monkeypatch.setenv("TILESCRIBE_SIGLIP2", str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(ModelError, match="is not all of SigLIP 2: set TILESCRIBE_SIGLIP2"):
        load_weights(with_siglip2(ModelFolder.find()))


def test_another_input_size_is_explained():
    with pytest.raises(ModelError, match="Set input_px to 224"):
        Encoder(replace(ARCHITECTURE, input_px=160))
