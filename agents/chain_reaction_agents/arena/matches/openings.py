"""Making opening books.

A book is a list of balanced openings, and an opening is a sequence of moves from the empty board. A book has three
parts, for training, validation and evaluation, and no position is in two parts.
"""

import dataclasses
import functools
import math
import zlib

import numpy as np

from chain_reaction_env import Book, Positions, Rules, RulesLike
from chain_reaction_env.agents.random_agent import RandomAgent
from chain_reaction_env.game.book import PARTS, Opening, shipped_book
from chain_reaction_env.game.rules import as_rules
from chain_reaction_env.plumbing.checks import valid_seed, whole

from ...players.minimax import minimax_values
from ...sizing import balance_depth
from .exposure import exposure

MAX_OPENINGS = 100_000
_TOLERANCE = 2  # the largest lead, in orbs, that still counts as balanced
_BATCH_SIZE = 512  # how many candidate openings are generated in one batch
_PATIENCE = 10  # the search stops after this many batches in a row without a new balanced opening
# On a tiny board, a part may have fewer balanced openings than this. Nearly balanced ones then fill the gap.
_MIN_PART_SIZE = 16
# A position's hash, modulo 5, picks its part from this list. So a fifth of the positions go to validation.
_PART_BY_HASH = ("training", "evaluation", "training", "evaluation", "validation")


def make_book(
    rules: RulesLike, seed: int = 0, training: int = 2000, evaluation: int = 1000, validation: int | None = None
) -> Book:
    """Make a book of random openings that a search finds balanced.

    No two openings give the same position, even after a reflection or a rotation. A position belongs to the same part
    whatever the seed, so one book's training openings are never another's evaluation openings. A small board may have
    fewer openings than were asked for.

    Args:
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`.
        seed: Fixes the openings.
        training: How many openings to make for training.
        evaluation: How many to make for evaluation.
        validation: How many to make for tuning. By default a quarter of `evaluation`.

    Returns:
        The book. Its attribute `met` is the share of the evaluation openings that training is likely to reach.

    Example:
        >>> book = make_book("paper-4x4", training=40, evaluation=20)
        >>> len(book.training)
        40
    """
    rules = as_rules(rules)
    rng = np.random.default_rng(valid_seed(seed))
    sizes = {"training": whole("training", training, 1, MAX_OPENINGS)}
    sizes["evaluation"] = whole("evaluation", evaluation, 1, MAX_OPENINGS)
    if validation is None:
        validation = math.ceil(evaluation / 4)
    sizes["validation"] = whole("validation", validation, 1, MAX_OPENINGS)
    found = _Collection(rules, sizes)
    # The length of the shortest opening, in plies.
    shortest = max(rules.cells // 3, rules.traits.shortest_opening, 3 * rules.players)
    # Games on a tiny board end sooner, so shorter openings are tried if too few were found.
    while shortest and found.unfilled_parts(_MIN_PART_SIZE):
        found.search(shortest, rng)
        shortest //= 2
    parts = found.parts()
    book = Book(rules, int(seed), parts["training"], parts["evaluation"], parts["validation"])
    return dataclasses.replace(book, met=exposure(book))


@functools.lru_cache(maxsize=32)
def book_for(rules: Rules) -> Book:
    """The shipped book for these rules, or else a book made with seed 0."""
    return shipped_book(rules) or make_book(rules)


class _Collection:
    """The openings found so far, by part.

    `unbalanced` holds pairs (imbalance, opening), as a reserve for a part that has too few `balanced` openings.
    """

    def __init__(self, rules: Rules, sizes: dict[str, int]) -> None:
        self.rules = rules
        self.sizes = sizes
        self.seen: set[bytes] = set()
        self.balanced: dict[str, list[Opening]] = {part: [] for part in PARTS}
        self.unbalanced: dict[str, list[tuple[float, Opening]]] = {part: [] for part in PARTS}

    def unfilled_parts(self, enough: int = MAX_OPENINGS) -> list[str]:
        """The parts that need more balanced openings. A part needs its requested size, or `enough` if that is less."""
        return [part for part in PARTS if len(self.balanced[part]) < min(enough, self.sizes[part])]

    def search(self, shortest: int, rng: np.random.Generator) -> None:
        """Try random openings of at least `shortest` plies, until the parts are full or no new ones turn up."""
        idle = 0  # the number of batches in a row without a new balanced opening
        while self.unfilled_parts() and idle < _PATIENCE:
            found_balanced = self._consider(*_random_openings(self.rules, shortest, rng))
            idle = 0 if found_balanced else idle + 1

    def parts(self) -> dict[str, tuple[Opening, ...]]:
        parts = {}
        for part, balanced in self.balanced.items():
            reserve = [opening for _, opening in sorted(self.unbalanced[part])]
            shortfall = max(0, _MIN_PART_SIZE - len(balanced))
            parts[part] = (balanced + reserve[:shortfall])[: self.sizes[part]]
        for openings in parts.values():
            # A 2x2 board has so few positions that a part may be empty. It then takes an opening from the largest part.
            if not openings:
                openings.append(max(parts.values(), key=len).pop())
        return {part: tuple(openings) for part, openings in parts.items()}

    def _consider(self, openings: list[Opening], positions: Positions) -> bool:
        """Add the new openings to the parts that still need some. Return whether a balanced opening was added.

        `positions` holds the position that each opening leads to.
        """
        wanted = self.unfilled_parts()
        new_parts = {}  # the part of each new opening, by the opening's index
        # A canonical key is the same for all the reflections and rotations of a position.
        for index, key in enumerate(positions.canonical()):
            part = _PART_BY_HASH[zlib.crc32(key) % len(_PART_BY_HASH)]
            if key not in self.seen and part in wanted:
                self.seen.add(key)
                new_parts[index] = part
        imbalances = _imbalances(positions.take(list(new_parts)))
        for (index, part), imbalance in zip(new_parts.items(), imbalances, strict=True):
            if imbalance == 0:
                self.balanced[part].append(openings[index])
            elif len(self.balanced[part]) < _MIN_PART_SIZE:
                self.unbalanced[part].append((imbalance, openings[index]))
        return bool((imbalances == 0).any())


def _random_openings(rules: Rules, shortest: int, rng: np.random.Generator) -> tuple[list[Opening], Positions]:
    """Random openings in which no player is out, and the positions that they lead to.

    Their lengths run from `shortest` plies to about a third more than that.
    """
    # The lengths vary over whole rounds of play, so that each player is equally likely to move next.
    extra_rounds = max(1, shortest // 3 // rules.players)
    lengths = shortest + rng.integers(extra_rounds * rules.players, size=_BATCH_SIZE)
    positions = Positions.initial(rules, _BATCH_SIZE)
    moves = np.zeros((_BATCH_SIZE, lengths.max()), np.int64)
    for ply in range(lengths.max()):
        growing = np.flatnonzero((lengths > ply) & ~positions.over())
        current = positions.take(growing)
        moves[growing, ply] = RandomAgent().select_moves(current, rng.integers(0, 2**64, len(growing), np.uint64))
        positions.put(growing, current.play(moves[growing, ply]))
    kept = np.flatnonzero(positions.alive().all(axis=1))  # the games in which nobody is out
    rows = zip(moves[kept].tolist(), lengths[kept].tolist(), strict=True)
    return [tuple(row[:length]) for row, length in rows], positions.take(kept)


def _imbalances(positions: Positions) -> np.ndarray:
    """How unbalanced each position is. A balanced position gets 0."""
    rules = positions.rules
    boards = positions.boards()  # (positions, cells): orb counts, positive for the mover and negative for the others
    # With three or more players, minimax cannot predict who leads. So a position counts as balanced if every player has
    # at least half the mean number of orbs. Matches are still fair, since an agent plays each opening as every player.
    if rules.players > 2:
        # (players, positions): how many orbs each player has.
        orbs = np.array([np.abs(boards).sum(axis=1, where=positions.owners() == seat) for seat in range(rules.players)])
        return np.maximum(orbs.mean(axis=0) / 2 - orbs.min(axis=0), 0)
    # A shallow search comes first. Only the positions that it finds roughly balanced are worth a deep search.
    lead = _lead(positions, depth=1)
    roughly_balanced = np.abs(lead) <= 3 * _TOLERANCE
    lead[roughly_balanced] = _lead(positions.take(roughly_balanced), balance_depth(rules))
    fewest_cells = np.minimum((boards > 0).sum(axis=1), (boards < 0).sum(axis=1))
    cells_needed = min(3, rules.cells // 6)  # how many cells each player must hold
    excess_lead = np.maximum(np.abs(lead) - _TOLERANCE, 0)
    missing_cells = np.maximum(cells_needed - fewest_cells, 0)
    return excess_lead + missing_cells


def _lead(positions: Positions, depth: int) -> np.ndarray:
    """The mover's lead in orbs: the mean of the minimax values at `depth` and at `depth + 1`.

    Odd depths favour the mover, and even depths favour the opponent, so the mean is fairer than either search.
    """
    return (minimax_values(positions, depth) + minimax_values(positions, depth + 1)) / 2
