"""The agent that plays with one forward pass of a `BoardNetwork`."""

from typing import Any

import numpy as np
import torch

from chain_reaction_env import BatchAgent, Positions, Rules, State
from chain_reaction_env.agents.sampling import choose, valid_temperature
from chain_reaction_env.checks import whole

from ..tensor_files import Tensors
from .learned import Learned, check_trained_for
from .limits import MAX_BLOCKS, MAX_CHANNELS
from .network import BoardNetwork

_PAIRS_AT_ONCE = 2**18  # positions x cells x cells: bounds the memory of a forward pass


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def weights_of(module: torch.nn.Module, prefix: str = "") -> Tensors:
    return {prefix + name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def set_weights(module: torch.nn.Module, tensors: Tensors, prefix: str = "") -> None:
    weights = {name.removeprefix(prefix): torch.tensor(t) for name, t in tensors.items() if name.startswith(prefix)}
    try:
        module.load_state_dict(weights, assign=next(module.parameters()).is_meta)
    except RuntimeError as error:
        raise ValueError(f"the weights do not fit the architecture: {' '.join(str(error).split())[:200]}") from None


class NetworkAgent(BatchAgent, Learned):
    """Plays the legal move with the highest logit or, at a `temperature` above 0, samples one."""

    name = kind = "network"

    def __init__(self, network: BoardNetwork, rules: Rules, temperature: float = 0, seed: int | None = None) -> None:
        super().__init__(seed)
        self.network, self.rules, self.temperature = network, rules, valid_temperature(temperature)

    @classmethod
    def from_contents(
        cls, tensors: Tensors, about: dict[str, Any], temperature: float, seed: int | None
    ) -> "NetworkAgent":
        channels = whole("channels", about["architecture"]["channels"], 1, MAX_CHANNELS)
        blocks = whole("blocks", about["architecture"]["blocks"], 1, MAX_BLOCKS)
        with torch.device("meta"):  # no random weights, so the caller's random numbers are left alone
            network = BoardNetwork(channels, blocks)
        set_weights(network, tensors)
        return cls(network.to(best_device(), torch.float32), Rules.parse(about["rules"]), temperature, seed)

    def contents(self) -> tuple[Tensors, dict[str, Any]]:
        return weights_of(self.network), self.network.architecture

    def check_rules(self, rules: Rules) -> None:
        check_trained_for(self.name, self.rules, rules)

    def logits(self, positions: Positions) -> np.ndarray:
        """(n, cells), -inf for illegal moves."""
        self.check_rules(positions.rules)
        observations = torch.from_numpy(positions.observations()).to(next(self.network.parameters()).device)
        with torch.no_grad():
            parts = observations.split(max(1, _PAIRS_AT_ONCE // self.rules.cells**2))
            logits = torch.cat([self.network(part)[0] for part in parts])
        return np.where(positions.masks(), logits.cpu().numpy(), -np.inf)

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return choose(self.logits(positions), self.temperature, noise)

    def move_values(self, state: State) -> dict[int, float]:
        """The probability that the network gives each move."""
        chances = torch.from_numpy(self.logits(Positions.of([state]))[0]).softmax(0)
        return {move: float(chances[move]) for move in state.legal_moves()}
