"""DINOv2's pooled features, with the mean patches of earlier layers."""

import pytest
from tilescribe.core.errors import ModelError
from tilescribe.models.folder import Architecture

torch = pytest.importorskip("torch")


def encoder(**settings):
    from tilescribe.models.encoder import Encoder

    torch.manual_seed(0)
    return Encoder(Architecture(input_px=56, **settings)).eval()


def test_early_layers_follow_the_usual_features():
    pixels = 255 * torch.rand(2, 3, 56, 56)
    plain = encoder(backbone="dinov2-small")(pixels).pooled
    wide = encoder(backbone="dinov2-small", early_layers=[4, 8])
    usual, fourth, eighth = wide(pixels).pooled.split([768, 384, 384], dim=1)
    assert torch.equal(usual, plain)
    wide.backbone.encoder["layer"][5].mlp["fc2"].weight.zero_()
    after = wide(pixels).pooled
    assert torch.equal(after[:, 768:1152], fourth)
    assert not torch.allclose(after[:, 1152:], eighth)


@pytest.mark.parametrize(
    ("backbone", "layers"),
    [
        ("dinov2-small", [0]),
        ("dinov2-small", [12]),
        ("dinov2-small", ["4"]),
        ("efficientnet-b0", [4]),
    ],
)
def test_a_layer_that_is_not_there_is_explained(backbone, layers):
    with pytest.raises(ModelError, match="Give numbers from 1 to 11"):
        encoder(backbone=backbone, early_layers=layers)
