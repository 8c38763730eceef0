import numpy as np
import onnx
import pytest
import torch
from made import ground
from tilescribe.core.layer.schema import UNFAMILIAR
from tilescribe.models.folder import BUNDLED, ModelFolder
from tilescribe.models.inference import proof, runtime_torch
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.models.inference.runtime_torch import load_network
from tilescribe.models.inference.weights import load_weights
from tilescribe.models.network.network import Network
from tilescribe.models.state import Encoded

CHIPS = np.stack([ground(224, 224, seed).transpose(1, 2, 0) for seed in range(8)])


@pytest.fixture(scope="module")
def captioner():
    return LocalCaptioner(ModelFolder.find(), "onnx", "cpu")


@pytest.mark.slow
def test_both_runtimes_say_and_look_at_the_same(captioner):
    other = LocalCaptioner(ModelFolder.find(), "torch", "cpu")
    captions = captioner.infer(CHIPS).captions
    assert (other.device, other.infer(CHIPS).captions) == ("PyTorch on the CPU", captions)
    looks = [model.attention(CHIPS[0], " ".join(captions[0])) for model in (captioner, other)]
    assert looks[0] == pytest.approx(looks[1], abs=1e-3)
    assert looks[0].sum((1, 2)) == pytest.approx([1] * len(captions[0]))


@pytest.mark.slow
def test_a_caption_does_not_depend_on_its_batch(captioner):
    alone = [captioner.infer(chip[None]).captions[0] for chip in CHIPS]
    assert captioner.infer(CHIPS).captions == alone


@pytest.mark.slow
def test_half_precision_says_the_same(captioner):
    """The CPU's half precision stands in for CUDA's."""
    half = LocalCaptioner(ModelFolder.find(), "torch", "cpu")
    half._runtime.half = True
    state = half.encode(CHIPS[:2]).state
    assert (state.cell.dtype, state.advance(half._runtime.step).cost.dtype) == (
        torch.half,
        torch.float,
    )
    ours, theirs = half.infer(CHIPS[:2]), captioner.infer(CHIPS[:2])
    assert ours.captions == theirs.captions
    assert ours.embeddings == pytest.approx(theirs.embeddings, abs=0.01)
    proof.check_against_cpu(half._runtime, captioner._runtime, half._inputs(CHIPS[:2]))


def test_the_encoder_and_the_steps_never_wait_for_the_host():
    """The meta device holds no values, so any trip to the host fails on it."""
    network = Network(ModelFolder.find().spec).eval().to("meta")
    inputs = torch.zeros(4, 224, 224, 3), torch.zeros(160, 224), torch.zeros(4, dtype=torch.long)
    state = Encoded.from_outputs(network(*(tensor.to("meta") for tensor in inputs))).state
    for _ in range(3):
        state = state.advance(network.beam_step())
    assert state.words.shape == (4, network.decoding.beams, 4)


def test_the_batch_follows_free_memory():
    sizes = [runtime_torch.batch_size_for(int(gb * 1e9), 224) for gb in (0.1, 2, 8, 80)]
    assert sizes == [8, 48, 192, 512]


def test_noise_is_flagged(captioner):
    noise = np.random.default_rng(5).integers(0, 256, (4, 256, 256, 3), dtype=np.uint8)
    assert {(said.theme, said.confidence < 0.2) for said in captioner.describe(noise)} == {
        (UNFAMILIAR, True)
    }


@pytest.mark.parametrize("graph", sorted(BUNDLED.glob("*/*.onnx")), ids=lambda path: path.name)
def test_graphs_suit_old_runtimes(graph):
    model = onnx.load(graph, load_external_data=False)
    assert (model.ir_version, model.opset_import[0].version) == (8, 15)


@torch.no_grad()
def test_the_probes_read_the_projected_features_that_they_were_fitted_on(captioner):
    model = ModelFolder.find()
    network = load_network(model, load_weights(model))
    chip = CHIPS[:1, :160, :160]  # At the input size, so that nothing is resized.
    features = network.encoder(torch.tensor(chip).permute(0, 3, 1, 2).float())
    wanted = network.from_features(features, torch.tensor([0])).projected_features.numpy()
    assert captioner.infer(chip).projected_features == pytest.approx(wanted, abs=1e-2)
