"""The `perfect` agent."""

import functools

import numpy as np

from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.agents.base import CompiledAgent, blank_moves
from chain_reaction_env.checks import whole

from ..kernels.search import WIN
from ..players.learned import DATA
from ..players.search import Search
from .proof import Proof
from .solver import solve

DEFAULT_NODES = 1000


@functools.lru_cache(maxsize=4)
def shipped_proof(rules: Rules) -> Proof | None:
    path = DATA / f"{rules}.proof"
    return Proof.load(path) if path.exists() else None


def verdict(state: State, nodes: int = DEFAULT_NODES) -> tuple[int | None, int | None]:
    """The proven winner and, if that is the mover, a winning move: by the shipped proof or a small solve."""
    if proof := shipped_proof(state.rules):
        if (move := proof.reply(state)) is not None:
            return state.player, move
        children = map(state.play, state.legal_moves())
        if all(child.winner is None and proof.reply(child) is not None for child in children):
            return 1 - state.player, None
    solution = solve(state, seconds=None, nodes=nodes)
    return solution.winner, solution.move


class Perfect(CompiledAgent):
    """Plays a proven win where the shipped proof or a solve of `nodes` positions has one; else as `search`."""

    name = "perfect"

    def __init__(self, nodes: int = DEFAULT_NODES, seed: int | None = None) -> None:
        super().__init__(seed)
        self.nodes = whole("nodes", nodes, 1, 10**7)
        self._search = Search()

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        cells = blank_moves(positions, noise)
        proven = [verdict(state, self.nodes)[1] for state in positions]
        cells[:] = [-1 if move is None else move for move in proven]
        open_ = np.flatnonzero(cells < 0)
        cells[open_] = self._search.select_moves(positions.take(open_), noise[open_])
        return cells

    def move_values(self, state: State) -> dict[int, float]:
        values, move = self._search.move_values(state), verdict(state, self.nodes)[1]
        return values if move is None else values | {move: WIN}

    def describe(self, value: float) -> str:
        return self._search.describe(value)
