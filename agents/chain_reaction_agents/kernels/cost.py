"""Learning to predict the size of a proof. The move that is likeliest to win often does not have the smallest proof.

The attacker is the player whose win is to be proved. The other player is the defender, whose moves are "defences".

A position's cost is log(size of the attacker's proof), and a move's cost is the cost of the position that it leads to.
The attacker needs only one winning move, but must answer every defence. So a position's proof has this size:

    attacker to move:  size = the smallest of the moves' sizes
    defender to move:  size = the largest of the moves' sizes + _UNSHARED * (the sum of the others)

`_UNSHARED` is below 1 because the proofs overlap. Two value networks, one for each equation, learn the costs by
TD(lambda). They learn from games in which the defender prefers costly moves.

`p` is a position from the side of its mover, the player to move. `lost(p)` says whether that player has lost.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import first_cell, lowest, rest
from chain_reaction_env.kernels.chance import below, draw
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import Bitboard, Grid, Row, legal, load, lost, play, play_cell, store

from .value import ValueNetwork, logit, regress

HOPELESS = 60.0  # the cost of a position that the attacker has lost
_UNIT = 10.0  # a cost is a network's output times this
# Different defences can lead to the same positions, so their proofs overlap. Each defence but the costliest therefore
# adds only this fraction of its proof's size.
_UNSHARED = 0.3
_TRACE = 0.6  # the lambda of TD(lambda)
# The fractions of each side's moves that are played at random.
_RANDOM_ATTACKS = 0.03
_RANDOM_DEFENCES = 0.2
# A move is relevant if its cost is within this distance of the best move's cost. TD(lambda) carries no error back
# through an irrelevant move, since the play after such a move says nothing about the position before it.
_RELEVANT = 2.0

# A student is one thread's record. `rate` and `hidden_rate` are the learning rates of a network's lookup tables and of
# its hidden layer. `work` counts the moves that the thread has evaluated.
STUDENT = np.dtype([("rng", "u8"), ("rate", "f8"), ("hidden_rate", "f8"), ("work", "i8")], align=True)
OPTION = np.dtype([("move", "i8"), ("cost", "f8")], align=True)  # a legal move and its predicted cost


class Guides(NamedTuple):
    """Two networks: one for positions with the attacker to move, and one for those with the defender to move."""

    attacking: ValueNetwork
    defending: ValueNetwork


class Workspace(NamedTuple):
    """The memory that one thread learns with."""

    students: np.ndarray  # one STUDENT
    options: np.ndarray  # OPTION (cells,)
    history: np.ndarray  # a `history_dtype` record for each ply, up to the most plies that a game may have


def history_dtype(position: np.dtype) -> np.dtype:
    """The dtype of one ply of a game.

    `cost` is the position's cost, as computed from the predicted costs of its moves.
    `predicted` is the predicted cost of the move that was played, or NaN if that move was not relevant (`_RELEVANT`).
    """
    return np.dtype([("position", position), ("cost", "f8"), ("predicted", "f8")], align=True)


@inlined
def cost(grid: Grid, guides: Guides, p: Bitboard, attacking: bool) -> float:
    """The predicted cost of `p`. `attacking` says whether its mover is the attacker."""
    if lost(p):
        return HOPELESS if attacking else 0.0
    output = logit(grid, guides.attacking, p) if attacking else logit(grid, guides.defending, p)
    return min(max(_UNIT * float(output), 0.1), HOPELESS)


@inlined
def _uniform(student: Row) -> float:
    """A random number that is uniform in [0, 1)."""
    return below(draw(student), integer(1 << 24)) / (1 << 24)


@routine
def _list_options(grid: Grid, guides: Guides, p: Bitboard, attacking: bool, options: np.ndarray) -> tuple[int, int]:
    """Fill `options` with the legal moves and their costs. Return how many there are, and the best one's index."""
    moves = legal(grid, p)
    found = 0
    best = 0
    sign = 1 if attacking else -1  # the attacker's best move is the cheapest, and the defender's is the costliest
    while moves:
        options[found].move = first_cell(moves)
        options[found].cost = cost(grid, guides, play(grid, p, lowest(moves)), not attacking)
        best = found if sign * options[found].cost < sign * options[best].cost else best
        moves = rest(moves)
        found += 1
    return found, best


@inlined
def _defend(student: Row, options: np.ndarray, found: int, highest_cost: float) -> tuple[int, float]:
    """Pick a defence at random, with a probability proportional to the size of the proof that answers it.

    The defences are `options[:found]`, and `highest_cost` is their highest cost. Return the picked defence's index, and
    the cost of answering all the defences.
    """
    chosen = 0
    total_size = 0.0
    for option in range(found):
        size = np.exp(options[option].cost - highest_cost)  # relative to the costliest defence, whose size is 1
        total_size += size
        # Switching with probability size / total_size keeps each defence's chance proportional to its size.
        chosen = option if _uniform(student) * total_size < size else chosen
    others_size = total_size - 1  # all the defences but the costliest
    cost_of_all = highest_cost + np.log(1 + _UNSHARED * others_size)
    return chosen, min(HOPELESS, cost_of_all)


@routine
def _play_game(grid: Grid, guides: Guides, space: Workspace, p: Bitboard, attacking: bool) -> int:
    """Play one game from `p`, record it in `space.history`, and return its number of plies."""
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
        step.predicted = options[chosen].cost if relevant else np.nan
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
    """Play games from one position until `work` moves have been evaluated, and learn after each game.

    `bitboards` holds just that position, and `attacking` says whether its mover is the attacker. `grids` holds just one
    Grid, which describes the board.
    """
    grid = grids[0]
    student = space.students[0]
    while student.work < work:
        target = np.nan
        plies = _play_game(grid, guides, space, load(bitboards[0]), attacking)
        for ply in range(plies - 1, -1, -1):
            step = space.history[ply]
            # The loop runs backwards, so `target` still holds the target of ply + 1.
            td_error = target - step.predicted  # NaN at the last move, and at a move that was not relevant
            target = step.cost + (0 if np.isnan(td_error) else _TRACE * td_error)
            # `attacking` describes ply 0, and the same player moves at every even ply.
            network = guides.attacking if attacking == (ply % 2 == 0) else guides.defending
            regress(grid, network, load(step.position), target / _UNIT, student.rate, student.hidden_rate)
