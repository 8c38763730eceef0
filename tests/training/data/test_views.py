"""The frozen encoder's features."""

from dataclasses import replace

import pytest
import torch
from tilescribe.models.network import siglip
from tilescribe.models.network.encoder import Encoder
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.views import FrozenEncoder
from tilescribe.training.stages.distillation import TEACHER


@pytest.mark.parametrize(
    ("share", "of_tagged", "of_others"),
    [(0, {True}, {True}), (0.5, {True, False}, {False}), (1, {True}, {False})],
)
def test_only_a_share_of_the_tagged_images_is_altered(
    dataset, small_siglip, tmp_path, share, of_tagged, of_others
):
    examples = read_examples(dataset)
    examples[:12] = [replace(example, tags=("river",)) for example in examples[:12]]
    torch.manual_seed(0)
    views = FrozenEncoder(Encoder(TEACHER), tmp_path / "cache", altered_share=share).views(
        examples, 2
    )
    differs = (views.take(slice(None), 0).regions != views.take(slice(None), 1).regions).flatten(1)
    assert {*differs[:12].any(1).tolist()} == of_tagged
    assert {*differs[12:].any(1).tolist()} == of_others


@pytest.mark.slow
def test_int8_features_are_near_the_exact_ones_and_cached_apart(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(siglip, "DEPTH", 1)
    torch.manual_seed(0)
    exact, examples = (
        FrozenEncoder(Encoder(TEACHER), tmp_path / "cache"),
        read_examples(dataset)[:3],
    )
    for ours, theirs in zip(replace(exact, int8=True).grids(examples), exact.grids(examples)):
        assert 0 < (ours - theirs).float().norm() / theirs.float().norm() < 0.02
