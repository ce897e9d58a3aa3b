"""Measuring how many of a book's evaluation openings an agent reaches during ordinary training."""

import functools

import numpy as np

from chain_reaction_env import BatchAgent, Book, Positions
from chain_reaction_env.agents.random_agent import RandomAgent

from ...players.minimax import Minimax

GAMES = 100_000
_EXPLORATION = 0.1
# The largest board that is measured, in cells. On larger boards the games take minutes, and there are far too many
# possible openings for training to reach those of the book.
_LARGEST = 64


def share_met(book: Book, agent: BatchAgent, starts: Positions, plies: int, games: int = GAMES, seed: int = 0) -> float:
    """The share of evaluation openings, in any orientation, that `agent` passes through against itself.

    Each game begins at a random one of `starts` and lasts at most `plies` plies. One move in ten is random.
    """
    rules = book.rules
    rng = np.random.default_rng(seed)
    random = RandomAgent()
    openings = book.positions("evaluation")
    wanted = np.column_stack([_keys(openings.transformed(k)) for k in range(len(rules.symmetries))])
    # This table is indexed by the top 22 bits of a hash. One lookup rules out nearly every position, which is much
    # quicker than searching `wanted`.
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
    """The share of the book's evaluation openings that training reaches, or None if it is unknown.

    This is the book's `met`. If the book has none and the board is small enough, it is measured now, by greedy games
    from the training openings and from the empty board.
    """
    return _measured(book) if book.met is None and book.rules.cells <= _LARGEST else book.met


@functools.lru_cache(maxsize=8)
def _measured(book: Book) -> float:
    # About a fifth of the starts are the empty board, whose opening is ().
    starts = Positions.from_moves(book.rules, [*book.training, *[()] * (len(book.training) // 4 + 1)])
    return share_met(book, Minimax(1, "orb"), starts, max(map(len, book.evaluation)) + 8)


def _keys(positions: Positions) -> np.ndarray:
    """A 64-bit hash of each board."""
    keys = np.zeros(len(positions), np.uint64)
    for word in positions.bitboards.view(np.uint64).reshape(len(positions), positions.bitboards.itemsize // 8).T:
        # Mix in each 64-bit word with an xorshift, and multiply by 2**64 divided by the golden ratio.
        keys = (keys ^ (keys >> np.uint64(31)) ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return keys
