"""The agent that plays with a `BoardNetwork`: by one forward pass, or inside a tree search."""

from typing import Any

import numpy as np

from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.agents.base import LARGE_BATCH, CompiledAgent
from chain_reaction_env.agents.sampling import choose, softmax, valid_temperature
from chain_reaction_env.plumbing.checks import require_extra, whole

from ..plumbing.tensor_files import Tensors
from .compiled_network import CompiledNetwork, Forward, as_evaluator
from .learned import Learned
from .tree import MAX_SIMULATIONS, Found, tree_search

SEARCH: dict[str, Any] = {"considered": 8, "value_scale": 0.5, "rescale": False}


class NetworkAgent(Learned, CompiledAgent):
    """Plays the legal move with the highest logit, or the search's. At a `temperature` above 0 it samples."""

    name = kind = "network"

    def __init__(
        self, tensors: Tensors, rules: Rules, temperature: float = 0, seed: int | None = None, simulations: int = 0
    ) -> None:
        super().__init__(seed)
        self.network, self.rules, self.temperature = CompiledNetwork(tensors), rules, valid_temperature(temperature)
        self.simulations = whole("simulations", simulations, 0, MAX_SIMULATIONS)
        if simulations and self.network.outputs < 2:
            raise ValueError("only a network from alphazero or klent has the values that a search needs")
        self._forward: Forward = self.network

    @classmethod
    def from_contents(
        cls, tensors: Tensors, about: dict[str, Any], temperature: float, seed: int | None, simulations: int | None
    ) -> "NetworkAgent":
        architecture = dict(about["architecture"])
        own = architecture.pop("simulations", 0)
        agent = cls(
            tensors, Rules.parse(about["rules"]), temperature, seed, own if simulations is None else simulations
        )
        if architecture != agent.network.architecture:
            raise ValueError(f"the weights do not fit the architecture {architecture!r:.80}")
        return agent

    def contents(self) -> tuple[Tensors, dict[str, Any]]:
        return self.network.tensors, self.network.architecture | (
            {"simulations": self.simulations} if self.simulations else {}
        )

    def check_rules(self, rules: Rules) -> None:
        super().check_rules(rules)
        if self.simulations:
            rules.require_two_players("tree search")

    def use_device(self, device: str) -> None:
        """Play through PyTorch on this device, in large batches."""
        require_extra("train")
        from .devices import TorchForward

        self._forward = TorchForward.of(self.network, device)
        self.thread_safe, self.games_at_once = False, LARGE_BATCH

    def logits(self, positions: Positions) -> np.ndarray:
        """(n, cells) of the network's policy, or of the search's improved one. Illegal moves have -inf."""
        self.check_rules(positions.rules)
        if self.simulations:
            with np.errstate(divide="ignore"):
                return np.log(self._search(positions).policy)
        return np.where(positions.masks(), self._forward(positions).logits, -np.inf)

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        if self.simulations and not self.temperature:
            self.check_rules(positions.rules)
            return self._search(positions).moves
        return choose(self.logits(positions), self.temperature, noise)

    def move_values(self, state: State) -> dict[int, float]:
        """The probability that it gives each move."""
        chances = softmax(self.logits(Positions.of([state]))[0])
        return {move: float(chances[move]) for move in state.legal_moves()}

    def _search(self, positions: Positions) -> Found:
        return tree_search(positions, as_evaluator(self._forward), self.simulations, **SEARCH)
