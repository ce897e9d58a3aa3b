"""The agent that plays with one forward pass of a `BoardNetwork`."""

from typing import Any

import numpy as np

from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.agents.base import CompiledAgent
from chain_reaction_env.agents.sampling import choose, softmax, valid_temperature

from ..tensor_files import Tensors
from .inference import CompiledNetwork
from .learned import Learned, check_trained_for


class NetworkAgent(CompiledAgent, Learned):
    """Plays the legal move with the highest logit or, at a `temperature` above 0, samples one."""

    name = kind = "network"

    def __init__(self, tensors: Tensors, rules: Rules, temperature: float = 0, seed: int | None = None) -> None:
        super().__init__(seed)
        self.network, self.rules, self.temperature = CompiledNetwork(tensors), rules, valid_temperature(temperature)

    @classmethod
    def from_contents(
        cls, tensors: Tensors, about: dict[str, Any], temperature: float, seed: int | None
    ) -> "NetworkAgent":
        agent = cls(tensors, Rules.parse(about["rules"]), temperature, seed)
        if about["architecture"] != agent.contents()[1]:
            raise ValueError(f"the weights do not fit the architecture {about['architecture']!r:.80}")
        return agent

    def contents(self) -> tuple[Tensors, dict[str, Any]]:
        return self.network.tensors, {"channels": self.network.channels, "blocks": self.network.blocks}

    def check_rules(self, rules: Rules) -> None:
        check_trained_for(self.name, self.rules, rules)

    def logits(self, positions: Positions) -> np.ndarray:
        """(n, cells), -inf for illegal moves."""
        self.check_rules(positions.rules)
        return np.where(positions.masks(), self.network(positions).logits, -np.inf)

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return choose(self.logits(positions), self.temperature, noise)

    def move_values(self, state: State) -> dict[int, float]:
        """The probability that the network gives each move."""
        chances = softmax(self.logits(Positions.of([state]))[0])
        return {move: float(chances[move]) for move in state.legal_moves()}
