"""Loading saved agents, including the trained agents that are shipped with the package."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from chain_reaction_env import BatchAgent, Rules, RulesLike
from chain_reaction_env.agents.base import Turns
from chain_reaction_env.game.rules import as_rules
from chain_reaction_env.plumbing.checks import one_of
from chain_reaction_env.plumbing.formats import reading
from chain_reaction_env.plumbing.paths import FilePath

from ..networks import NETWORKS
from ..plumbing.tensor_files import load_agent_file
from .learned import DATA, shipped_file
from .network_agent import CompiledPolicy, NetworkAgent
from .value import DEFAULT_DEPTH, ValueAgent


def load_agent(
    path: FilePath,
    depth: int | None = None,
    simulations: int | None = None,
    temperature: float = 0,
    transfer: bool = False,
    device: str | None = None,
    seed: int | None = None,
) -> BatchAgent:
    """Load an agent from its file.

    `depth` applies only to a value agent. `simulations`, `temperature` and `device` apply only to a neural network.
    With `transfer`, the agent may play under rules that it was not trained for.
    """
    agent: ValueAgent | NetworkAgent
    with reading(path):
        tensors, about = load_agent_file(path)
        kind = one_of("kind", about["kind"], ("value", *NETWORKS))
        if kind == "value":
            if temperature or simulations is not None:
                raise ValueError("a value agent has no temperature or simulations: give it a depth instead")
            agent = ValueAgent.from_contents(tensors, about, DEFAULT_DEPTH if depth is None else depth, seed)
        elif depth is not None:
            raise ValueError("a network takes no depth: one from alphazero or klent looks ahead if you set simulations")
        else:
            agent = NetworkAgent.from_contents(tensors, about, temperature, seed, simulations)
            if device is not None:
                agent.use_device(device)
    agent.transfer = one_of("transfer", transfer, (False, True))
    agent.file = Path(path)
    return agent


shipped_policy = functools.partial(load_agent, DATA / "policy-paper-5x5.safetensors")
shipped_klent = functools.partial(load_agent, DATA / "klent-paper-5x5.safetensors")
shipped_ppo = functools.partial(load_agent, DATA / "ppo-paper-5x5.safetensors")
shipped_alphazero = functools.partial(load_agent, DATA / "alphazero-paper-5x5.safetensors")


class ShippedFeatures(CompiledPolicy):
    """The `ppo-features` agent. For each set of rules, it plays with the shipped network that suits them best."""

    name = "ppo-features"

    def __init__(self, temperature: float = 0, transfer: bool = False, seed: int | None = None) -> None:
        # The base class requires a `forward` function. `_scores` below never calls `forward`, so any function will do.
        super().__init__(_load_shipped, "features-v2", temperature=temperature, seed=seed)
        self.name = type(self).name  # replace the name that the base class has just set
        self.transfer = one_of("transfer", transfer, (False, True))

    def check_rules(self, rules: Rules) -> None:
        self.agent_for(rules)  # raises a ValueError if no shipped network may play these rules

    def agent_for(self, rules: Rules) -> NetworkAgent:
        return _load_shipped(self._file(rules))

    def shipped_weights(self, rules: Rules) -> str:
        return self._file(rules).stem

    def module(self, rules: RulesLike = "paper-5x5") -> Any:
        """Return a copy of the network for `rules` as a `torch.nn.Module`, which maps features to logits and values."""
        rules = as_rules(rules)
        module = self.agent_for(rules).module()
        module.rules = None if self.transfer else rules
        return module

    def _file(self, rules: Rules) -> Path:
        return shipped_file("ppo-features", rules, self.transfer, command="train")

    def _scores(self, turns: Turns) -> np.ndarray:
        return self.agent_for(turns.positions.rules).network(turns.positions).logits


@functools.cache
def _load_shipped(path: FilePath) -> NetworkAgent:
    return NetworkAgent.from_contents(*load_agent_file(path), temperature=0, seed=None, simulations=None)
