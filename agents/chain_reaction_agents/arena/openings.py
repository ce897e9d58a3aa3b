"""Making balanced opening books."""

import dataclasses
import functools

import numpy as np

from chain_reaction_env import Book, Positions, Rules
from chain_reaction_env.agents.base import RandomAgent
from chain_reaction_env.book import Opening, shipped_book
from chain_reaction_env.checks import valid_seed, whole

from ..players.minimax import minimax_values

MAX_OPENINGS = 100_000
_TOLERANCE = 2  # orbs
_ROUND = 256  # candidates at a time
_FEWEST = 16  # on a board too small for this many balanced openings, the least unbalanced make up the number


def make_book(rules: Rules, seed: int = 0, training: int = 2000, evaluation: int = 1000) -> Book:
    """Random openings that a search finds level. No two are the same position, even reflected or rotated.

    A small board may have fewer than were asked for. The parts then share what there is in proportion.
    """
    wanted = whole("training", training, 1, MAX_OPENINGS) + whole("evaluation", evaluation, 1, MAX_OPENINGS)
    rng = np.random.default_rng(valid_seed(seed))
    seen: set[bytes] = set()
    level: list[Opening] = []
    uneven: list[tuple[float, Opening]] = []
    idle_rounds = 0
    while len(level) < wanted and idle_rounds < 20:
        openings = _random_openings(rules, rng)
        positions, before = Positions.from_moves(rules, openings), len(level)
        for opening, key, fault in zip(openings, positions.canonical(), _faults(positions), strict=True):
            if key not in seen:
                seen.add(key)
                if not fault:
                    level.append(opening)
                elif len(level) < _FEWEST:
                    uneven.append((fault, opening))
        idle_rounds = idle_rounds + 1 if len(level) == before else 0
    found = level + [opening for _, opening in sorted(uneven)[: max(0, _FEWEST - len(level))]]
    found = [found[i] for i in rng.permutation(min(wanted, len(found)))]
    split = max(1, len(found) * training // wanted)
    return Book(rules, seed, tuple(found[:split]), tuple(found[split:]))


@functools.lru_cache(maxsize=8)
def book_for(rules: Rules) -> Book:
    """The shipped book, or else the one that seed 0 makes."""
    return shipped_book(rules) or make_book(rules)


def practice_book(rules: Rules) -> Book:
    """A book that evaluates on the training part. Choices made by it leave the evaluation part unseen."""
    book = book_for(rules)
    return dataclasses.replace(book, evaluation=book.training)


def _random_openings(rules: Rules, rng: np.random.Generator) -> list[Opening]:
    """Unfinished random games of a third to a half as many plies as there are cells: 8 to 13 on 5x5."""
    lengths = rng.integers(rules.cells // 3, (rules.cells + 1) // 2, _ROUND, endpoint=True)
    positions, moves = Positions.initial(rules, _ROUND), np.zeros((_ROUND, lengths.max()), np.int64)
    for ply in range(lengths.max()):
        going = np.flatnonzero((lengths > ply) & ~positions.over())
        current = positions.take(going)
        moves[going, ply] = RandomAgent().select_moves(current, rng.integers(0, 2**64, len(going), np.uint64))
        positions.put(going, current.play(moves[going, ply]))
    return [tuple(moves[game, : lengths[game]].tolist()) for game in np.flatnonzero(~positions.over())]


def _faults(positions: Positions) -> np.ndarray:
    """0 for a balanced position, and more the further it is from that."""
    rules, boards = positions.rules, positions.boards()
    if rules.variant == "paper":
        depth = 7 if rules.cells <= 64 else 3
    else:
        depth = 5 if rules.cells <= 25 else 3 if rules.cells <= 64 else 1
    # Odd depths flatter the mover and even ones the opponent.
    lead = (minimax_values(positions, depth) + minimax_values(positions, depth + 1)) / 2
    fewest_cells = np.minimum((boards > 0).sum(axis=1), (boards < 0).sum(axis=1))
    return np.maximum(np.abs(lead) - _TOLERANCE, 0) + np.maximum(min(3, rules.cells // 6) - fewest_cells, 0)
