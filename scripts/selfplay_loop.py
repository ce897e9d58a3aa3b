"""Self-play in plain NumPy: python scripts/selfplay_loop.py [ROUNDS]

The 5x5 board has 16 overlapping squares of 2x2 cells. A table holds a weight for each pattern of orbs in each square,
and a position's value is the tanh of the sum of its 16 weights. The agent picks the move that leaves the opponent the
worst position. Learning shifts each position's value towards the value of its best move.
"""

import sys

import numpy as np

from chain_reaction_agents import evaluate
from chain_reaction_env import BatchAgent, Book, Positions, Rules

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 20_000  # a round plays one move in every game
GAMES = 256  # games that are played side by side
RATE = 0.01  # the learning rate

rules = Rules.paper()
rng = np.random.default_rng(0)
table = np.zeros(16 * 7**4)  # 16 squares of 4 cells, each with 7 possible contents


def patterns(positions: Positions) -> np.ndarray:
    """Each position's 16 indices into the table, one for each square, as an array (n, 16)."""
    # A cell becomes a digit from 0 (three of the opponent's orbs) to 6 (three orbs of the player to move).
    digits = positions.boards().reshape(-1, 5, 5).clip(-3, 3).astype(int) + 3
    # A square's four digits make one number in base 7.
    codes = digits[:, :-1, :-1] + 7 * digits[:, :-1, 1:] + 49 * digits[:, 1:, :-1] + 343 * digits[:, 1:, 1:]
    return codes.reshape(-1, 16) + 7**4 * np.arange(16)  # each square has its own section of the table


def value(positions: Positions) -> np.ndarray:
    """Each position's value from -1 to 1, for the player to move. In a finished game, that player has lost."""
    return np.where(positions.over(), -1, np.tanh(table[patterns(positions)].sum(axis=1)))


def move_values(positions: Positions) -> np.ndarray:
    """Each move's value for the player who makes it, as an array (n, cells). An illegal move gets -inf."""
    children, parents, moves = positions.children()
    values = np.full((len(positions), rules.cells), -np.inf)
    values[parents, moves] = -value(children)
    return values


class Greedy(BatchAgent):
    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return move_values(positions).argmax(axis=1)


starts = Book.shipped(rules).positions("training")  # mid-game positions in which neither side is ahead
games = starts.take(np.arange(GAMES))
for _ in range(ROUNDS):
    values = move_values(games)
    errors = values.max(axis=1) - value(games)
    np.add.at(table, patterns(games), RATE * errors[:, None])  # unlike +=, this counts a repeated index each time
    # A little noise on the values makes the agent explore.
    games = games.play((values + rng.gumbel(0, 0.02, values.shape)).argmax(axis=1))
    over = games.over()
    games.put(over, starts.take(rng.integers(len(starts), size=over.sum())))  # a new game replaces each finished one

print(evaluate(Greedy(), "minimax:depth=2"))
