"""Finding the unreviewed tiles that resemble taught ones."""

import torch
from tilescribe.training.teaching.lookalikes import lookalikes


def test_unreviewed_tiles_of_a_taught_kind_are_told_from_the_rest():
    torch.manual_seed(0)
    looks, camera = torch.randn(5, 64), 10 * torch.randn(64)
    taught, others = torch.arange(40) % 2, torch.arange(200) % 5
    features = [camera + looks[kinds] + torch.randn(len(kinds), 64) for kinds in (taught, others)]
    flags = lookalikes(features[0], taught[:, None] == torch.arange(2), features[1]).float()
    assert flags[others < 2].mean() > 0.95
    assert flags[others >= 2].mean() < 0.05
    assert not lookalikes(features[0], torch.zeros(40, 0, dtype=torch.bool), features[1]).any()
