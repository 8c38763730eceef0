"""Minimum-risk training."""

from dataclasses import replace

import pytest
import torch
from tilescribe.models.folder import Decoding, ModelFolder
from tilescribe.models.inference.runtime_torch import load_network
from tilescribe.models.inference.weights import load_weights
from tilescribe.models.network.decoder import Prompt
from tilescribe.training.stages.risk import beam_costs, risk, search_beams


def test_the_best_beam_gets_cheaper_and_the_worst_dearer():
    costs = torch.ones(1, 3, requires_grad=True)
    loss = risk(costs, torch.tensor([[2.0, 4.0, 0.0]]))
    loss.backward()
    assert loss.item() == pytest.approx(2)
    assert (-costs.grad).round(decimals=4).sign().tolist() == [[0, -1, 1]]


def test_no_risk_is_left_once_the_best_beam_leads():
    assert risk(torch.tensor([[1.0, 5.0]]), torch.tensor([[4.0, 0.0]])) < 1e-6


@pytest.mark.slow
def test_the_costs_that_learn_are_those_that_the_search_paid():
    model = ModelFolder.find()
    model = replace(model, spec=replace(model.spec, decoding=Decoding(image_weight=0)))
    network = load_network(model, load_weights(model)).eval()
    torch.manual_seed(0)
    features = network.encoder(255 * torch.rand(3, 3, 1, 1) * torch.rand(3, 3, 160, 160))
    style = torch.tensor([*map(model.spec.styles.index, ("rsicd", "rsicd", "ucm"))])
    prompt = Prompt(style, network.heads.perceive(features, style).hint)
    beams = search_beams(network, features, prompt)
    state, step = network.first_state(features, prompt), network.beam_step()
    for _ in range(max(len(beam) for of_chip in beams for beam in of_chip)):
        state = state.advance(step)
    costs = beam_costs(network, features, prompt, beams)
    assert costs.requires_grad
    torch.testing.assert_close(costs, state.cost, atol=0.01, rtol=0)
