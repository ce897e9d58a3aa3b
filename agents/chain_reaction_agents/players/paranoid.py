"""The paranoid search, which the agents `minimax` and `search` use in games of three or more players.

It assumes that all the opponents work together against the player who is searching.
"""

import math

import numpy as np

from chain_reaction_env import Positions, State
from chain_reaction_env.agents.base import blank_moves

from ..kernels import paranoid

UNLIMITED = 2**62  # a budget of nodes that never runs out
# The ways to score a leaf. The agent `minimax` uses "orb" or "cell", and the agent `search` uses "threats".
_HEURISTICS = {"orb": paranoid.ORBS, "cell": paranoid.CELLS, "threats": paranoid.THREATS}


def choose(
    positions: Positions,
    noise: np.ndarray,
    heuristic: str,
    depth: int,
    nodes: int = UNLIMITED,
    seconds: float = math.inf,
    judges: np.ndarray | None = None,
) -> np.ndarray:
    """Return the chosen move for each position.

    `noise` has a random number for each position, which breaks ties. `judges`, if it is given, holds a user's
    heuristic, which scores the leaves in place of `heuristic`.
    """
    moves = blank_moves(positions, noise)  # the kernel fills this array
    searcher = _searcher(heuristic, nodes, seconds)
    paranoid.choose(positions.rules.grid, searcher, judges, positions.bitboards, depth, noise, moves)
    return moves


def move_values(state: State, heuristic: str, depth: int, judges: np.ndarray | None = None) -> dict[int, int]:
    """Each legal move's value, in the integers that the search uses. A win is `paranoid.WIN` or more."""
    values = np.zeros(state.rules.cells, np.int64)
    searcher = _searcher(heuristic, UNLIMITED, math.inf)
    paranoid.move_values(state.rules.grid, searcher, judges, Positions.of([state]).bitboards, depth, values)
    return {move: int(values[move]) for move in state.legal_moves()}


def _searcher(heuristic: str, nodes: int, seconds: float) -> np.ndarray:
    """Make the record that holds one search's settings and state."""
    settings = _HEURISTICS[heuristic], nodes, seconds
    initial_state = 0, 0, 0, False  # the fields nodes, deadline, seat and stopped
    return np.array([settings + initial_state], paranoid.SEARCHER)
