"""Learning what a proof will cost, since the likeliest win is often not the smallest.

A position's cost is the logarithm of the size of the attacker's proof. The attacker needs one move, so the cost is
that of the cheapest. Every defence needs an answer, so their sizes add up. Two value networks learn these two
equations by TD(lambda), in games where the defender prefers what is dear.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import first_cell, lowest, rest
from chain_reaction_env.kernels.chance import below, draw
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import Bitboard, Grid, Row, legal, load, lost, play, play_cell, store

from .value import ValueNetwork, logit, regress

HOPELESS = 60.0  # the cost where the attacker has lost
_UNIT = 10.0  # of cost, for 1 of a network's output
_UNSHARED = 0.3  # of the answers to all but the dearest defence, the part that is new and no transposition
_TRACE = 0.6
# Shares of the moves
_RANDOM_ATTACKS = 0.03
_RANDOM_DEFENCES = 0.2
_RELEVANT = 2.0  # what follows a move that is further than this from the best says nothing about the position

STUDENT = np.dtype([("rng", "u8"), ("rate", "f8"), ("hidden_rate", "f8"), ("work", "i8")], align=True)
OPTION = np.dtype([("move", "i8"), ("cost", "f8")], align=True)


class Guides(NamedTuple):
    """For a position whose mover is the attacker, and for one whose mover is not."""

    attacking: ValueNetwork
    defending: ValueNetwork


class Workspace(NamedTuple):
    """One thread's."""

    students: np.ndarray  # one STUDENT
    options: np.ndarray  # OPTION (cells,)
    history: np.ndarray  # `history_dtype` (most plies,)


def history_dtype(position: np.dtype) -> np.dtype:
    """`foreseen` is the cost of the move that was played, or NaN if that was not relevant."""
    return np.dtype([("position", position), ("cost", "f8"), ("foreseen", "f8")], align=True)


@inlined
def cost(grid: Grid, guides: Guides, p: Bitboard, attacking: bool) -> float:
    if lost(p):
        return HOPELESS if attacking else 0.0
    output = logit(grid, guides.attacking, p) if attacking else logit(grid, guides.defending, p)
    return min(max(_UNIT * float(output), 0.1), HOPELESS)


@inlined
def _uniform(student: Row) -> float:
    return below(draw(student), integer(1 << 24)) / (1 << 24)


@routine
def _list_options(grid: Grid, guides: Guides, p: Bitboard, attacking: bool, options: np.ndarray) -> tuple[int, int]:
    """Return how many there are, and which is best for the mover."""
    moves = legal(grid, p)
    found = 0
    best = 0
    sign = 1 if attacking else -1
    while moves:
        options[found].move = first_cell(moves)
        options[found].cost = cost(grid, guides, play(grid, p, lowest(moves)), not attacking)
        best = found if sign * options[found].cost < sign * options[best].cost else best
        moves = rest(moves)
        found += 1
    return found, best


@inlined
def _defend(student: Row, options: np.ndarray, found: int, dearest: float) -> tuple[int, float]:
    """A defence drawn by the size of its answer, and the cost of answering them all."""
    chosen = 0
    sizes = 0.0
    for option in range(found):
        size = np.exp(options[option].cost - dearest)
        sizes += size
        chosen = option if _uniform(student) * sizes < size else chosen
    return chosen, min(HOPELESS, dearest + np.log(1 + _UNSHARED * (sizes - 1)))


@routine
def _play_game(grid: Grid, guides: Guides, space: Workspace, p: Bitboard, attacking: bool) -> int:
    """Fill the history, and return its length."""
    student = space.students[0]
    options = space.options
    plies = 0
    while not lost(p) and plies < len(space.history):
        step = space.history[plies]
        found, best = _list_options(grid, guides, p, attacking, options)
        chosen = best
        step.cost = options[best].cost
        if not attacking:
            chosen, step.cost = _defend(student, options, found, options[best].cost)
        if _uniform(student) < (_RANDOM_ATTACKS if attacking else _RANDOM_DEFENCES):
            chosen = below(draw(student), found)
        relevant = abs(options[chosen].cost - options[best].cost) < _RELEVANT
        step.foreseen = options[chosen].cost if relevant else np.nan
        store(step.position, p)
        p = play_cell(grid, p, options[chosen].move)
        attacking = not attacking
        plies += 1
        student.work += found
    return plies


@kernel
def study(
    grids: np.ndarray, guides: Guides, space: Workspace, bitboards: np.ndarray, attacking: bool, work: int
) -> None:
    """Play games from one position until `work` moves have been weighed, learning after each."""
    grid = grids[0]
    student = space.students[0]
    while student.work < work:
        target = np.nan
        for ply in range(_play_game(grid, guides, space, load(bitboards[0]), attacking) - 1, -1, -1):
            step = space.history[ply]
            td_error = target - step.foreseen
            target = step.cost + (0 if np.isnan(td_error) else _TRACE * td_error)
            network = guides.attacking if attacking == (ply % 2 == 0) else guides.defending
            regress(grid, network, load(step.position), target / _UNIT, student.rate, student.hidden_rate)
