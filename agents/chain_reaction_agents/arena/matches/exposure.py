"""How many of a book's evaluation openings ordinary training runs into."""

import functools

import numpy as np

from chain_reaction_env import BatchAgent, Book, Positions
from chain_reaction_env.agents.random_agent import RandomAgent

from ...players.minimax import Minimax

GAMES = 100_000
_EXPLORATION = 0.1
_LARGEST = 64  # cells. Beyond it these games take minutes, and openings are far too many to meet


def share_met(book: Book, agent: BatchAgent, starts: Positions, plies: int, games: int = GAMES, seed: int = 0) -> float:
    """The share of evaluation openings, in any orientation, that `agent` passes through against itself.

    The games begin at random `starts`, last `plies` at most, and have one random move in ten.
    """
    rules = book.rules
    rng = np.random.default_rng(seed)
    random = RandomAgent()
    openings = book.positions("evaluation")
    wanted = np.column_stack([_keys(openings.transformed(k)) for k in range(len(rules.symmetries))])
    # Nearly every position is ruled out by one look at this array, which is much quicker than a search.
    likely = np.zeros(2**22, bool)
    likely[wanted >> np.uint64(42)] = True
    going = starts.take(rng.integers(len(starts), size=games))
    seen = [_keys(starts)]
    for _ in range(plies):
        noise = rng.integers(0, 2**64, len(going), np.uint64)
        explores = rng.random(len(going)) < _EXPLORATION
        going = going.play(np.where(explores, random.select_moves(going, noise), agent.select_moves(going, noise)))
        going = going.take(~going.over())
        keys = _keys(going)
        seen.append(keys[likely[keys >> np.uint64(42)]])
    return float(np.isin(wanted, np.concatenate(seen)).any(axis=1).mean())


def exposure(book: Book) -> float | None:
    """The book's `met`, measured now if it has none: by greedy games from its training part and the empty board."""
    return _measured(book) if book.met is None and book.rules.cells <= _LARGEST else book.met


@functools.lru_cache(maxsize=8)
def _measured(book: Book) -> float:
    starts = Positions.from_moves(book.rules, [*book.training, *[()] * (len(book.training) // 4 + 1)])
    return share_met(book, Minimax(1, "orb"), starts, max(map(len, book.evaluation)) + 8)


def _keys(positions: Positions) -> np.ndarray:
    """A 64-bit hash of each board."""
    keys = np.zeros(len(positions), np.uint64)
    for word in positions.bitboards.view(np.uint64).reshape(len(positions), positions.bitboards.itemsize // 8).T:
        keys = (keys ^ keys >> np.uint64(31) ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return keys
