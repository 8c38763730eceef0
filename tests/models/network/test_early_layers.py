"""DINOv2's pooled features, with the mean and the spread of chosen layers' patches."""

import pytest
from tilescribe.core.errors import ModelError
from tilescribe.models.folder import Architecture

torch = pytest.importorskip("torch")


def encoder(**settings):
    from tilescribe.models.network.encoder import Encoder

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


def test_spreads_come_last_and_are_the_deviations_among_patches():
    pixels = 255 * torch.rand(2, 3, 56, 56)
    plain = encoder(backbone="dinov2-small", early_layers=[4])(pixels).pooled
    wide = encoder(backbone="dinov2-small", early_layers=[4], spread_layers=[8, 12])
    wide.backbone.pool = 1
    features = wide(pixels)
    usual, eighth, last = features.pooled.split([1152, 384, 384], dim=1)
    assert torch.equal(usual, plain)
    assert torch.allclose(last, features.regions.std(1, correction=0), atol=1e-6)
    wide.backbone.encoder["layer"][8].mlp["fc2"].weight.zero_()
    after = wide(pixels).pooled
    assert torch.equal(after[:, 1152:1536], eighth)
    assert not torch.allclose(after[:, 1536:], last)


@pytest.mark.parametrize(("backbone", "layers"), [("dinov2-small", [13]), ("resnet18", [12])])
def test_a_spread_that_is_not_there_is_explained(backbone, layers):
    with pytest.raises(ModelError, match=r"no spread layers .* Give numbers from 1 to 12"):
        encoder(backbone=backbone, spread_layers=layers)
