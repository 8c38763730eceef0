"""Choosing a device, with a GPU that is the CPU's runtime and some fault."""

import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from made import ground
from tilescribe.core.errors import ModelError
from tilescribe.models import devices
from tilescribe.models.devices import Gpu, Machine
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference import runtime_onnx, runtime_torch, runtimes
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.models.inference.weights import load_weights

CHIPS = np.stack([ground(224, 224, seed).transpose(1, 2, 0) for seed in range(4)])
MODEL, CPU = ModelFolder.find(), "ONNX Runtime on the CPU"


@pytest.fixture(scope="module")
def cpu():
    weights = load_weights(MODEL)
    return SimpleNamespace(weights=weights, runtime=runtime_onnx.OnnxRuntime(MODEL, weights, "cpu"))


@pytest.fixture(autouse=True)
def machine(monkeypatch, cpu):
    card = Gpu("GTX 1660", (7, 5), (13, 0))
    monkeypatch.setattr(devices, "this_machine", lambda: Machine("linux", "x86_64", card))
    monkeypatch.setattr(runtime_torch, "available_devices", lambda: ["cpu"])
    monkeypatch.setattr("tilescribe.models.inference.captioner.load_weights", lambda _: cpu.weights)


@pytest.fixture
def gpu(monkeypatch, cpu):
    """Tests replace its `encode` or `step`."""
    names = "encode", "step", "from_numpy", "to_numpy", "batch_size", "steps_unchecked"
    fake = SimpleNamespace(
        device="the GPU", threads=1, **{name: getattr(cpu.runtime, name) for name in names}
    )
    loaded = {"cpu": cpu.runtime, "directml": fake}
    monkeypatch.setattr(runtime_onnx, "available_devices", lambda: ["directml", "cpu"])
    monkeypatch.setattr(runtime_onnx, "OnnxRuntime", lambda _, __, device: loaded[device])
    return fake


def spoil(gpu, method, output, factor):
    honest = getattr(gpu, method)

    def spoilt(*inputs):
        outputs = honest(*inputs)
        outputs[output] = outputs[output] * np.float32(factor)
        return outputs

    setattr(gpu, method, spoilt)


def test_a_gpu_that_only_rounds_differently_is_used(gpu):
    spoil(gpu, "encode", 0, 0.995)
    captioner = LocalCaptioner(MODEL, device="directml")
    assert (len(captioner.describe(CHIPS[:1])), captioner.device) == (1, "the GPU")
    assert captioner.notices == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (("encode", 1, np.nan), "hold NaN"),
        (("encode", 0, 0), "differ from the CPU's"),
        (("step", 1, np.nan), "hold NaN"),
        (("step", 1, 2), "differ from the CPU's"),
    ],
)
def test_a_gpu_with_wrong_results_is_left_and_named(gpu, fault, cause):
    spoil(gpu, *fault)
    captioner = LocalCaptioner(MODEL)
    assert captioner.device == CPU
    assert cause in captioner.notices[0]
    assert "could not run on directml, GTX 1660" in captioner.notices[0]
    with pytest.raises(ModelError, match=cause):
        LocalCaptioner(MODEL, device="directml")


@pytest.mark.parametrize(
    ("batches_before", "fault"),
    [(0, ("encode", 0, 0)), (1, ("encode", 0, np.nan)), (1, ("step", 1, np.nan))],
    ids=["wrong on real ground", "later NaN", "later NaN in the decoder"],
)
def test_a_gpu_that_fails_in_a_run_spoils_no_tile(gpu, batches_before, fault):
    captioner = LocalCaptioner(MODEL)
    captioner.describe(CHIPS[:batches_before])
    spoil(gpu, *fault)
    assert captioner.describe(CHIPS[1:2]) == LocalCaptioner(MODEL, device="cpu").describe(
        CHIPS[1:2]
    )
    assert (captioner.device, len(captioner.notices)) == (CPU, 1)


def test_running_out_of_memory_halves_the_batch(gpu):
    captioner, encode = LocalCaptioner(MODEL, device="directml"), gpu.encode

    def cramped(chips, *rest):
        if len(chips) > room:
            raise RuntimeError("8007000E Not enough memory resources are available")
        return encode(chips, *rest)

    gpu.encode, room = cramped, 3
    assert (len(captioner.describe(CHIPS)), captioner.batch_size) == (4, 2)
    room = 0
    with pytest.raises(ModelError, match="no memory for even one chip"):
        captioner.describe(CHIPS)


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("Failed to allocate memory for requested buffer of size 9"),
        RuntimeError("Available memory of 0 is smaller than requested bytes of 9"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        RuntimeError("Invalid buffer size: 9.00 GB"),
        UnicodeDecodeError("utf-8", "8007000E Für diesen Vorgang".encode("cp1252"), 10, 11, "bad"),
    ],
)
def test_each_runtimes_words_for_it_are_known(error):
    assert runtimes.is_out_of_memory(error)
    assert not runtimes.is_out_of_memory(RuntimeError("an illegal memory access was encountered"))


def test_a_gpu_that_no_runtime_lists_is_named():
    (notice,) = runtimes.choose(None, "auto").notices
    assert notice.startswith("GTX 1660 is not used: it needs ONNX Runtime's CUDA 13 build")
    assert runtimes.choose(None, "cpu").notices == []
    with pytest.raises(ModelError, match=r"No cuda device .* GTX 1660"):
        runtimes.choose(None, "cuda")


@pytest.mark.parametrize("broken", ["onnx", "torch"])
def test_one_runtime_that_will_not_import_leaves_the_other(monkeypatch, broken):
    monkeypatch.setitem(sys.modules, f"tilescribe.models.inference.runtime_{broken}", None)
    (candidate,), _, notices = runtimes.choose(None, "auto")
    assert candidate.name == {"onnx": "PyTorch", "torch": "ONNX Runtime"}[broken]
    assert "does not load" in notices[0]
    with pytest.raises(ModelError, match="does not load"):
        runtimes.choose(broken, "auto")


@pytest.mark.skipif(len(runtime_onnx.available_devices()) > 1, reason="This build has a GPU.")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_onnx_runtimes_silent_move_to_the_cpu_is_noticed(monkeypatch):
    monkeypatch.setattr(runtime_onnx, "available_devices", lambda: ["cuda", "cpu"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)
    captioner = LocalCaptioner(MODEL)
    assert captioner.device == CPU
    assert "CUDAExecutionProvider did not load" in captioner.notices[0]
