"""Measuring how many of a book's evaluation openings an agent reaches during ordinary training.

A book is a list of balanced openings. Its evaluation openings are meant to test an agent on positions that it has not
trained on, but training games may pass through them by chance.
"""

import functools

import numpy as np

from chain_reaction_env import BatchAgent, Book, Positions
from chain_reaction_env.agents.random_agent import RandomAgent

from ...players.minimax import Minimax

GAMES = 100_000
_EXPLORATION = 0.1  # the share of moves that are random
# Boards with more cells than this are not measured. Their games take minutes, and they have so many possible openings
# that training will not reach the few in the book.
_MAX_CELLS = 64


def share_reached(
    book: Book, agent: BatchAgent, starts: Positions, plies: int, games: int = GAMES, seed: int = 0
) -> float:
    """The share of evaluation openings that arise, in any orientation, when `agent` plays against itself.

    Each game begins at a position drawn from `starts`, and lasts at most `plies` moves. One move in ten is random.
    """
    rules = book.rules
    rng = np.random.default_rng(seed)
    random = RandomAgent()
    openings = book.positions("evaluation")
    # (openings, symmetries): the hash of each opening in each of its reflections and rotations.
    opening_hashes = np.column_stack([_board_hashes(openings.transformed(k)) for k in range(len(rules.symmetries))])
    # A quick filter: `may_be_opening[h >> 42]` says whether any opening's hash has the same top 22 bits as the hash h.
    # This one lookup rules out nearly every position, and is much quicker than searching `opening_hashes`.
    may_be_opening = np.zeros(2**22, bool)
    may_be_opening[opening_hashes >> np.uint64(42)] = True
    unfinished = starts.take(rng.integers(len(starts), size=games))
    seen = [_board_hashes(starts)]
    for _ in range(plies):
        noise = rng.integers(0, 2**64, len(unfinished), np.uint64)
        explores = rng.random(len(unfinished)) < _EXPLORATION
        moves = np.where(explores, random.select_moves(unfinished, noise), agent.select_moves(unfinished, noise))
        unfinished = unfinished.play(moves)
        unfinished = unfinished.take(~unfinished.over())
        hashes = _board_hashes(unfinished)
        seen.append(hashes[may_be_opening[hashes >> np.uint64(42)]])
    return float(np.isin(opening_hashes, np.concatenate(seen)).any(axis=1).mean())


def exposure(book: Book) -> float | None:
    """The share of the book's evaluation openings that training reaches, or None if it is unknown.

    A book stores this share as `met`, short for "met in training". If the share is missing and the board is small
    enough, it is measured now. In the measurement, depth-1 minimax plays against itself, from the training openings and
    from the empty board.
    """
    if book.met is not None:
        return book.met
    if book.rules.cells > _MAX_CELLS:
        return None
    return _measure_exposure(book)


@functools.lru_cache(maxsize=8)
def _measure_exposure(book: Book) -> float:
    # Add one empty board for every four training openings. The empty board is the opening with no moves, ().
    empty_boards = [()] * (len(book.training) // 4 + 1)
    starts = Positions.from_moves(book.rules, [*book.training, *empty_boards])
    # A game may reach an opening's position by a longer route, so the games run a few plies past the longest opening.
    plies = max(map(len, book.evaluation)) + 8
    return share_reached(book, Minimax(depth=1, heuristic="orb"), starts, plies, GAMES)


def _board_hashes(positions: Positions) -> np.ndarray:
    """A 64-bit hash of each board."""
    hashes = np.zeros(len(positions), np.uint64)
    # (positions, words): each board is stored as a few 64-bit words.
    words = positions.bitboards.view(np.uint64).reshape(len(positions), positions.bitboards.itemsize // 8)
    for word in words.T:
        # Mix in each 64-bit word with an xorshift, and multiply by 2**64 divided by the golden ratio.
        hashes = (hashes ^ (hashes >> np.uint64(31)) ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return hashes
