"""`Muon` and the networks do what PyTorch expects of any optimiser and module."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from chain_reaction_agents import tree_search
from chain_reaction_agents.networks import NETWORKS
from chain_reaction_agents.sb3 import Muon
from chain_reaction_env import Book


def layers():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(12, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 1))


def learn(network, optimiser, steps=3):
    def closure():
        optimiser.zero_grad()
        loss = (network(torch.eye(12))[:, 0] - torch.arange(12) / 12).square().mean()
        loss.backward()
        return loss

    return [optimiser.step(closure).item() for _ in range(steps)]


def test_muon_goes_on_alike_from_its_state_and_from_a_copy():
    network = layers()
    optimiser = Muon(network.parameters(), 0.02, momentum=0.8)
    before, twin = learn(network, optimiser), copy.deepcopy(network)
    restored = Muon(twin.parameters())
    restored.load_state_dict(copy.deepcopy(optimiser.state_dict()))
    copied, losses = copy.deepcopy((network, optimiser)), learn(network, optimiser, 30)
    assert losses == learn(twin, restored, 30) == learn(*copied, 30)
    assert losses[-1] < before[0] / 10


def test_muon_is_adam_for_what_is_no_hidden_matrix():
    ours, theirs = layers(), layers()
    assert learn(ours, Muon(ours[4].parameters(), 0.01)) == learn(
        theirs, torch.optim.Adam(theirs[4].parameters(), 0.01, eps=1e-6)
    )


def test_muon_heeds_groups_and_frozen_layers_and_leaves_gradients_alone():
    network, before = layers(), layers()
    network[0].requires_grad_(False)
    optimiser = Muon([{"params": network[0].parameters()}, {"params": network[4].parameters(), "lr": 0}], 0.01)
    optimiser.add_param_group({"params": network[2].parameters()})
    learn(network, optimiser)
    assert [torch.equal(network[i].weight, before[i].weight) for i in (0, 2, 4)] == [True, False, True]
    assert network[2].weight.grad is not None


@pytest.fixture(params=NETWORKS.values(), ids=lambda network: network.folder)
def network_and_batch(request):
    torch.manual_seed(0)
    seen = Book.shipped("5x5").positions("training")[:5].observations(request.param.observations[0])
    return request.param.load("module")(16, 2), torch.from_numpy(seen)


def test_an_export_takes_any_batch_and_leaves_the_network_whole(network_and_batch):
    network, seen = network_and_batch
    batch = torch.export.Dim("batch", max=2**31)  # the oldest PyTorch can slice no unbounded one
    exported = torch.export.export(network, (seen[:2].clone(),), dynamic_shapes=({0: batch},))
    assert type(network(seen)[0]) is torch.Tensor
    torch.testing.assert_close(exported.module()(seen), network(seen))


@pytest.mark.parametrize("compiled", [False, True])
def test_a_network_learns_in_any_precision_and_after_inference_mode(network_and_batch, compiled):
    network, seen = network_and_batch
    network.kernel_threads = int(compiled)
    with torch.inference_mode():
        expected = network(seen)[1].clone()
    with torch.autocast("cpu", torch.bfloat16):
        values = [network(seen)[1]]
    values += [copy.deepcopy(network).to(kind)(seen.to(kind))[1] for kind in (torch.float64, torch.bfloat16)]
    for each in [network(seen)[1], *values]:
        each.sum().backward()
        np.testing.assert_allclose(each.detach().float(), expected, atol=0.05)


@pytest.mark.parametrize("kind", [torch.bfloat16, torch.float16, torch.float64])
def test_tree_search_takes_any_precision(kind):
    def evaluator(positions):
        return torch.tensor(positions.boards(), dtype=kind), torch.zeros(len(positions), dtype=kind)

    positions = Book.shipped("5x5").positions("training")[:3]
    plain = tree_search(positions, lambda positions: (positions.boards(), np.zeros(len(positions))), 8)
    assert np.array_equal(tree_search(positions, evaluator, 8).policy, plain.policy)
