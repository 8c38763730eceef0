"""What a model keeps of its training images."""

import torch
from tilescribe.training.teaching.replay import _Compressed


def test_features_that_hardly_vary_are_recalled():
    for seed in range(40):
        torch.manual_seed(seed)
        features = (0.01 * torch.randn(256)).bfloat16().float().repeat(12, 1)
        for _ in range(4):
            features[torch.randint(12, ()), torch.randint(256, ())] *= 1.004
        recalled = _Compressed.of(features, 160).recall(torch.arange(12), jitter=0)
        assert torch.allclose(recalled, features, rtol=0, atol=1e-7), seed
