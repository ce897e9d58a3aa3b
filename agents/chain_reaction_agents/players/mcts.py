"""The `mcts` agent."""

import numpy as np

from chain_reaction_env import Positions, State
from chain_reaction_env.agents.base import CompiledAgent, blank_moves
from chain_reaction_env.plumbing.checks import whole

from ..kernels import mcts


class MCTS(CompiledAgent):
    """Monte Carlo tree search with upper confidence bounds (UCT) and random playouts.

    It plays the move that it visited most.
    """

    name = "mcts"

    def __init__(self, simulations: int = 1000, seed: int | None = None) -> None:
        super().__init__(seed)
        self.simulations = whole("simulations", simulations, 1, 10**7)

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        moves, _ = self._search(positions, noise)
        return moves

    def move_values(self, state: State) -> dict[int, float]:
        """Each move's share of the visits, in the search that `select_move` would run now."""
        [chosen], [visits] = self._search(Positions.of([state]), self._next_noise())
        # The tiny bonus breaks ties in favour of the chosen move.
        return {move: float(visits[move] / self.simulations + 1e-9 * (move == chosen)) for move in state.legal_moves()}

    def _search(self, positions: Positions, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the chosen moves, of shape (n,), and the visit counts, of shape (n, cells)."""
        moves = blank_moves(positions, noise)
        rules = positions.rules
        # Each position gets a record for the state of its search. `noise` holds the seeds of the random playouts.
        searchers = np.zeros(len(noise), mcts.SEARCHER)
        searchers["rng"] = noise
        searchers["player"] = positions.players
        # A tree has its root and at most one node for each simulation. All the searches reuse this one array.
        nodes = np.empty(self.simulations + 1, mcts.node_dtype(rules.words))
        visits = np.zeros((len(positions), rules.cells), np.int64)
        for i in range(len(positions)):
            moves[i] = mcts.grow(rules.grid, positions.bitboards[i : i + 1], searchers[i : i + 1], nodes, visits[i])
        return moves, visits
