"""EfficientNet-B0's ImageNet weights, which are published for another implementation."""

import pytest
from tilescribe.core.errors import ModelError

torch = pytest.importorskip("torch")

# The four largest of the pooled features that timm's own network gives for `ripple`.
TIMM = {94: 3.5543, 15: 3.5011, 1040: 3.4998, 836: 3.3201}


@pytest.fixture
def trunk():
    from tilescribe.models.network.efficientnet import EfficientNetTrunk

    return EfficientNetTrunk("efficientnet-b0", 128).eval()


@pytest.mark.network
def test_the_features_are_timms_for_an_image_turned_half_round(trunk):
    try:
        trunk.load_pretrained()
    except ModelError as error:
        pytest.skip(str(error))
    ripple = torch.linspace(0, 400, 3 * 128 * 128).sin().view(1, 3, 128, 128)
    values, places = trunk(ripple.flip(2, 3))[1][0].topk(len(TIMM))
    assert dict(zip(places.tolist(), values.tolist())) == pytest.approx(TIMM, abs=2e-3)


def test_a_hub_that_refuses_is_explained(trunk, monkeypatch):
    def refuse(*_, **__):
        raise OSError("403 Forbidden")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(ModelError, match=r"403 Forbidden.*set imagenet to false"):
        trunk.load_pretrained()
