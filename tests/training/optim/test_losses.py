"""Each loss, against values worked out by hand."""

import pytest
import torch
from tilescribe.training.optim.losses import (
    caption_losses,
    contrastive_loss,
    scene_loss,
    tag_loss,
)
from tilescribe.training.optim.padding import PAD


@pytest.mark.parametrize(("query_share", "wanted"), [(0.0, 0.6931), (0.5, 0.7532), (1.0, 0.8133)])
def test_the_contrastive_loss_leans_to_either_side(query_share, wanted):
    """Both queries lie on the first image: images cannot choose, and one query chooses wrongly."""
    images = torch.eye(2)
    loss = contrastive_loss(images, images[[0, 0]], 1.0, query_share)
    assert loss.item() == pytest.approx(wanted, abs=1e-4)


def test_the_caption_losses_ignore_padding():
    predicted = torch.tensor([[[1.0, 0.0], [0.0, 1.0], [9.0, 9.0]]])
    target = torch.tensor([[[1.0, 0.0], [1.0, 0.0], [0.0, 0.0]]])
    mask, image = torch.tensor([[True, True, False]]), torch.tensor([[0.5, 0.0]])
    losses = [loss.item() for loss in caption_losses(predicted, target, mask, image)]
    assert losses == pytest.approx([0.5, 0.25, 0.125])


def test_an_image_of_unknown_kind_adds_nothing_to_the_scene_loss():
    logits = torch.tensor([[0.0, 0.0], [9.0, -9.0]])
    assert scene_loss(logits, torch.tensor([1, PAD])).item() == pytest.approx(0.6931 / 2, abs=1e-4)


def test_a_rare_tags_weight_leaves_its_best_logit_at_the_true_odds():
    """The tag is there in one image of four, and the fifth does not count."""
    targets = torch.tensor([1.0, 0, 0, 0, 1]).view(5, 1, 1).expand(5, 3, 1)
    known = torch.tensor([1.0, 1, 1, 1, 0]).view(5, 1, 1).expand(5, 3, 1)
    slopes = []
    for chance in (0.2, 0.25, 0.3):
        logit = torch.tensor(chance).logit().requires_grad_()
        tag_loss(logit.expand(5, 3, 1), targets, known, torch.tensor([0.01])).backward()
        slopes.append(logit.grad.item())
    assert slopes[0] < 0 < slopes[2]
    assert slopes[1] == pytest.approx(0, abs=1e-6)
