"""Self-play on the public API: python scripts/selfplay_loop.py [ROUNDS]

A table holds a value for each 2x2 pattern in each place. The agent picks the move that leaves the opponent
the worst position, and each position's value moves towards what that choice promised.
"""

import sys

import numpy as np

from chain_reaction_agents import evaluate
from chain_reaction_env import BatchAgent, Book, Positions, Rules

rules = Rules.paper()
rng = np.random.default_rng(0)
table = np.zeros(16 * 7**4)


def patterns(positions: Positions) -> np.ndarray:
    """(n, 16) indices into the table."""
    b = positions.boards().reshape(-1, 5, 5).clip(-3, 3).astype(int) + 3
    codes = b[:, :-1, :-1] + 7 * b[:, :-1, 1:] + 49 * b[:, 1:, :-1] + 343 * b[:, 1:, 1:]
    return codes.reshape(-1, 16) + 7**4 * np.arange(16)


def value(positions: Positions) -> np.ndarray:
    """From -1 to 1, for the player to move."""
    return np.where(positions.over(), -1, np.tanh(table[patterns(positions)].sum(axis=1)))


def move_values(positions: Positions) -> np.ndarray:
    children, parents, moves = positions.children()
    values = np.full((len(positions), rules.cells), -np.inf)
    values[parents, moves] = -value(children)
    return values


class Greedy(BatchAgent):
    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return move_values(positions).argmax(axis=1)


starts = Book.shipped(rules).positions("training")
games = starts.take(np.arange(256))
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 20_000):
    values = move_values(games)
    np.add.at(table, patterns(games), 0.01 * (values.max(axis=1) - value(games))[:, None])
    games = games.play((values + rng.gumbel(0, 0.02, values.shape)).argmax(axis=1))
    over = games.over()
    games.put(over, starts.take(rng.integers(len(starts), size=over.sum())))

print(evaluate(Greedy(), "minimax:depth=2"))
