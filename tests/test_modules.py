"""A module plays as it does after its own `eval()`, and is left as it was found."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import FEW, ID
from sb3_contrib import MaskablePPO
from torch import nn

from chain_reaction_agents import evaluate
from chain_reaction_env import PolicyAgent, Rules, make_agent


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer = nn.Linear(175, 25)

    def forward(self, planes):
        return self.layer(planes.flatten(1))


class Noisy(Plain):
    spread = 100

    def train(self, mode=True):
        self.spread = 100 * mode
        return super().train(mode)

    def forward(self, planes):
        return super().forward(planes) + self.spread * torch.randn(len(planes), 25)


class QuietInEval(Plain):
    spread = 100
    forward = lambda self, planes: Plain.forward(self, planes) + self.spread * torch.randn(len(planes), 25)  # noqa: E731

    def eval(self):
        self.spread = 0
        return super().eval()


class Merging(Plain):
    """Its weights are those of `Plain` only once it has merged them, and unmerging does not give them back."""

    def __init__(self):
        super().__init__()
        self.layer.weight.data *= -1

    def train(self, mode=True):
        if mode != self.training:
            self.layer.weight.data *= -1.001 if mode else -1
        return super().train(mode)


class Redrawing(Plain):
    def reset(self):
        self.layer.reset_parameters()


class RedrawingByState(Redrawing):
    def select_move(self, state):
        scores = self(torch.from_numpy(state.observation()[None]))[0].tolist()
        return max(state.legal_moves(), key=scores.__getitem__)


class Lazy(Noisy):
    def __init__(self):
        super().__init__()
        self.unused = nn.LazyLinear(3)
        self.register_buffer("shared", torch.arange(25).expand(8, -1))


def with_scalar(dtype):
    network = Plain().to(dtype)
    network.log_alpha = nn.Parameter(torch.zeros((), dtype=torch.float64 if dtype is torch.float32 else torch.float32))
    return network


def games(agent):
    return [game.moves for game in evaluate(agent, "minimax:depth=1", **FEW).games]


@pytest.mark.parametrize(
    "make",
    [
        Noisy,
        QuietInEval,
        Merging,
        Redrawing,
        RedrawingByState,
        lambda: nn.DataParallel(Redrawing()),
        lambda: with_scalar(torch.float32),
        lambda: with_scalar(torch.float64),
    ],
)
def test_it_plays_as_after_its_own_eval_and_is_left_as_it_was(make):
    network = make()
    before = copy.deepcopy(network)
    assert games(network) == games(Plain())
    assert all(map(torch.equal, network.state_dict().values(), before.state_dict().values()))
    assert all(layer.training for layer in network.modules())
    assert getattr(network, "spread", 100) == 100


def test_weights_that_its_own_eval_leaves_alone_are_not_copied(monkeypatch):
    network = Lazy()
    monkeypatch.setattr(torch.Tensor, "clone", None)
    assert games(network) == games(Plain())


def test_a_report_says_why_a_network_with_reset_is_slow_and_it_may_deny_having_memory():
    network = Redrawing()
    assert "has_memory = False" in str(evaluate(network, "random", 2))
    network.has_memory = False
    assert "has_memory" not in str(evaluate(network, "random", 2))
    assert type(make_agent(network)) is PolicyAgent
    assert games(network) == games(Plain())


def test_a_reset_wipes_neither_batch_statistics_nor_the_memory_of_the_users_own_network():
    class Normed(nn.Sequential):
        calls = 0

        def forward(self, planes):
            self.calls += 1
            return super().forward(planes)

    network = Normed(Plain(), nn.BatchNorm1d(25))
    network[1].running_mean += torch.randn(25)
    expected = games(copy.deepcopy(network))
    Normed.reset = lambda self: self[1].reset_parameters()
    assert games(network) == games(PolicyAgent(network)) == expected
    assert network.calls == 0


def test_an_exported_module_plays_although_it_refuses_eval():
    batch = torch.export.Dim("batch", max=2**31)
    exported = torch.export.export(Plain(), (torch.zeros(2, 7, 5, 5),), dynamic_shapes=({0: batch},))
    assert games(exported.module()) == games(Plain())


@pytest.mark.parametrize("wrap", [nn.DataParallel, torch.optim.swa_utils.AveragedModel])
def test_a_wrapper_keeps_what_its_network_declares(wrap):
    network = nn.Sequential(nn.Flatten(), nn.Linear(25, 25))
    network.rules, network.observation = "classic-5x5", "board"
    assert evaluate(wrap(network), "random", **FEW).rules == Rules.classic(5, 5)


class ActionFirst(Plain):
    def forward(self, planes):
        values = super().forward(planes)
        return nn.functional.one_hot(values.argmax(1), 25).float(), values


class MaskedLogits(Plain):
    def forward(self, observation, mask):
        return super().forward(observation).masked_fill(mask == 0, -np.inf)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (ActionFirst(), "one-hot action first"),
        (nn.ModuleDict({"actor": Plain()}), "has no forward.*its actor"),
        (MaskedLogits(), "mask=None"),
    ],
)
def test_what_does_not_plainly_give_scores_is_refused_with_what_to_pass(network, message):
    with pytest.raises(ValueError, match=message):
        games(network)


def test_a_wrapped_environment_keeps_its_spec_with_a_model_in_training_as_its_opponent():
    model = MaskablePPO("MlpPolicy", gym.make(ID), n_steps=32, batch_size=32).learn(32)
    spec = gym.wrappers.RecordEpisodeStatistics(gym.make(ID, opponent=model)).spec
    assert spec.kwargs["opponent"] is model
    assert gym.make(spec).unwrapped.opponent is model
