"""The agent that plays with one of the project's networks, either by one forward pass or inside a tree search."""

from typing import Any

import numpy as np

from chain_reaction_env import BatchAgent, PolicyAgent, Positions, Rules, State
from chain_reaction_env.agents.base import LARGE_BATCH, CompiledAgent, Turns
from chain_reaction_env.agents.sampling import softmax
from chain_reaction_env.game.observations import kind_name
from chain_reaction_env.plumbing.checks import require_extra, whole

from ..networks import NETWORKS
from ..networks.base import Compiled, Forward
from ..plumbing.tensor_files import Tensors
from .learned import Learned
from .tree import MAX_SIMULATIONS, TreeSearchAgent


def with_tree_search(
    network: Forward, simulations: int, considered: int = 8, value_scale: float = 0.5
) -> TreeSearchAgent:
    """Wrap one of the project's networks in a tree search. Both training and play use this function."""

    def evaluator(positions: Positions) -> tuple[np.ndarray, np.ndarray]:
        logits, values, _ = network(positions)
        return logits, np.tanh(values)

    return TreeSearchAgent(evaluator, simulations, considered=considered, value_scale=value_scale, rescale=False)


class CompiledPolicy(PolicyAgent, CompiledAgent):
    """A policy that runs as a compiled kernel. Its `move_values` are the probabilities of the moves."""

    describe = BatchAgent.describe  # show the probabilities as percentages, not as plain numbers

    def move_values(self, state: State) -> dict[int, float]:
        chances = softmax(self.logits(Positions.of([state]))[0])
        return {move: float(chances[move]) for move in state.legal_moves()}


class NetworkAgent(Learned, CompiledPolicy):
    """Plays the legal move with the highest logit or, with `simulations`, the move that a tree search chooses.

    At a `temperature` above 0, the agent samples its move instead.
    """

    rules: Rules

    def __init__(
        self, network: Compiled, rules: Rules, temperature: float = 0, seed: int | None = None, simulations: int = 0
    ) -> None:
        super().__init__(network, network.observation, rules, temperature, seed=seed)
        self.network = network
        self.kind = network.kind
        self.name = "network"
        self.simulations = whole("simulations", simulations, 0, MAX_SIMULATIONS)
        # Only the networks that alphazero and klent train have the key "outputs" in their architecture.
        if simulations and "outputs" not in network.architecture:
            raise ValueError("only a network from alphazero or klent has the values that a search needs")

    @classmethod
    def from_contents(
        cls, tensors: Tensors, about: dict[str, Any], temperature: float, seed: int | None, simulations: int | None
    ) -> "NetworkAgent":
        architecture = dict(about["architecture"])
        saved_simulations = architecture.pop("simulations", 0)
        compiled_class = NETWORKS[about["kind"]].load("compiled")
        network = compiled_class(tensors)
        rules = Rules.parse(about["rules"])
        if simulations is None:
            simulations = saved_simulations
        agent = cls(network, rules, temperature, seed, simulations)
        if architecture != agent.network.architecture:
            raise ValueError(f"the weights do not fit the architecture {architecture!r:.80}")
        return agent

    def contents(self) -> tuple[Tensors, dict[str, Any]]:
        search_settings = {"simulations": self.simulations} if self.simulations else {}
        return self.network.tensors, self.network.architecture | search_settings

    def check_rules(self, rules: Rules) -> None:
        super().check_rules(rules)
        kind_name(self.network.observation, rules)  # raises an error if these rules do not support the observation
        if self.simulations:
            rules.require_two_players("tree search")

    def module(self) -> Any:
        """Return a copy of the network as a `torch.nn.Module`, which maps observations to logits and values."""
        require_extra("train")
        from ..networks.devices import as_module

        module: Any = as_module(self.network)
        if not self.transfer:  # `transfer` lets an agent play under rules that it was not trained for
            module.rules = self.rules  # the module then plays under these rules by default
        return module

    def use_device(self, device: str) -> None:
        """Play through PyTorch on this device, in large batches."""
        require_extra("train")
        from ..networks.devices import TorchForward

        self.forward = TorchForward.of(self.network, device)
        self.thread_safe = False
        self.games_at_once = LARGE_BATCH

    def take_turns(self, turns: Turns) -> np.ndarray:
        self.check_rules(turns.positions.rules)
        if self.simulations and not self.temperature:
            return with_tree_search(self.forward, self.simulations).select_moves(turns.positions, turns.noise)
        return super().take_turns(turns)  # chooses or samples a move from `_scores`

    def _scores(self, turns: Turns) -> np.ndarray:
        """The network's logits or, with `simulations`, the logarithms of the search's improved policy.

        The inherited method passes observations to `self.forward`, but this agent's `forward` takes positions.
        """
        if not self.simulations:
            return self.forward(turns.positions).logits
        with np.errstate(divide="ignore"):  # an illegal move has the probability 0, whose logarithm is -inf
            found = with_tree_search(self.forward, self.simulations).search(turns.positions)
            return np.log(found.policy)
