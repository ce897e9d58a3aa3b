"""Monte Carlo tree search: UCT (upper confidence bounds applied to trees) with uniformly random playouts."""

import numpy as np

from chain_reaction_env.kernels.cells import read, singleton_like, write
from chain_reaction_env.kernels.chance import draw, pick
from chain_reaction_env.kernels.compiler import inlined, integer, kernel
from chain_reaction_env.kernels.game import AnyBitboard, Grid, Row, legal
from chain_reaction_env.kernels.python_calls import check_for_stop
from chain_reaction_env.kernels.runner import MAX_PLAYERS
from chain_reaction_env.kernels.turns import load, next_player, over, pay, play_cell, seats_out

_EXPLORATION = 2**0.5
_PLAYOUT_PLIES = 40  # a playout is truncated after this many plies for each cell of the board
_SIMULATIONS_PER_CHECK = 16  # the simulations between calls of `check_for_stop`, which allows Ctrl-C

# The state of one search. `used` is the newest node's index in `nodes`. `player` is the seat to move in the current
# simulation, and `points` holds what each seat has won or lost in that simulation as players go out.
SEARCHER = np.dtype([("rng", "u8"), ("used", "i8"), ("player", "i8"), ("points", "i8", (MAX_PLAYERS,))])


def node_dtype(words: int) -> np.dtype:
    """The dtype of a node. `mover` is the player who made `move`, and `score` sums that player's results.

    `untried` is the set of moves that have no child yet. The children form a linked list: `child` is the first, and
    each child's `sibling` is the next. Node 0 is the root, so a 0 in `child` or `sibling` means no such node.
    """
    links = [(field, "i4") for field in ("parent", "child", "sibling", "move", "mover", "visits")]
    return np.dtype([("untried", "<u8", (words,)), ("score", "f8"), *links], align=True)


@inlined
def _add_node(grid: Grid, nodes: np.ndarray, number: int, parent: int, move: int, p: AnyBitboard) -> None:
    """Set up node `number` for the position `p`, and put it first in its parent's list of children."""
    node = nodes[number]
    # A finished game has no moves to try. The player to move then has no cells, so `p.mine` serves as the empty set.
    write(node.untried, p.mine if over(p) else legal(grid, p))
    node.parent = parent
    node.move = move
    node.child = 0
    node.visits = 0
    node.score = 0
    node.sibling = nodes[parent].child
    nodes[parent].child = number


@inlined
def _fully_tried(node: Row) -> bool:
    """Whether the node has children, and no untried move. A finished game has no children, so it gives False."""
    return node.child != 0 and not read(node.untried)


@inlined
def _most_promising(nodes: np.ndarray, parent: Row) -> int:
    """The child with the highest upper confidence bound.

    The bound is `mean score + _EXPLORATION * sqrt(log(parent.visits) / child.visits)`.
    """
    bonus_scale = _EXPLORATION * np.sqrt(np.log(parent.visits))
    best = 0
    highest = -1.0
    number = parent.child
    while number:
        child = nodes[number]
        bound = child.score / child.visits + bonus_scale / np.sqrt(child.visits)
        if bound > highest:
            best = number
            highest = bound
        number = child.sibling
    return best


@inlined
def _advance(grid: Grid, searcher: Row, p: AnyBitboard, cell: int) -> AnyBitboard:
    """Play one move of a simulation, and update the searcher's current player and points."""
    before = seats_out(p, searcher.player)  # one bit for each seat that is out
    p = play_cell(grid, p, cell)
    searcher.player = next_player(p, searcher.player)
    if seats_out(p, searcher.player) != before:
        pay(searcher.points, grid.players, before, seats_out(p, searcher.player))
    return p


@inlined
def _playout(grid: Grid, searcher: Row, p: AnyBitboard) -> None:
    for _ in range(_PLAYOUT_PLIES * grid.cells):
        if over(p):
            break
        p = _advance(grid, searcher, p, pick(draw(searcher), legal(grid, p)))


@kernel
def grow(grids: np.ndarray, bitboards: np.ndarray, searchers: np.ndarray, nodes: np.ndarray, visits: np.ndarray) -> int:
    """Run `len(nodes) - 1` simulations, and fill `visits` with each root move's visit count.

    `grids`, `bitboards` and `searchers` each hold just one record. These are the board's fixed facts, the root's
    position and a SEARCHER.

    Return the most visited move. A tie goes to the better score. Any tie that remains is broken at random, because
    the root's children were added in a random order.
    """
    grid = grids[0]
    searcher = searchers[0]
    root = load(bitboards[0])
    # The root is node 0. It has no parent and no move, so those are 0 too.
    zero = integer(0)
    _add_node(grid, nodes, zero, zero, zero, root)
    root_player = searcher.player
    for simulation in range(1, len(nodes)):
        if simulation % _SIMULATIONS_PER_CHECK == 0:
            check_for_stop()
        p = root
        number = integer(0)  # the index in `nodes` of the node that the simulation has reached
        searcher.player = root_player
        searcher.points[:] = 0
        while _fully_tried(nodes[number]):
            number = _most_promising(nodes, nodes[number])
            p = _advance(grid, searcher, p, nodes[number].move)
        untried = read(nodes[number].untried)
        if untried:
            move = pick(draw(searcher), untried)
            write(nodes[number].untried, untried ^ singleton_like(untried, move))  # removes `move` from the set
            searcher.used += 1
            nodes[searcher.used].mover = searcher.player
            p = _advance(grid, searcher, p, move)
            _add_node(grid, nodes, searcher.used, number, move, p)
            number = searcher.used
        _playout(grid, searcher, p)
        while number:  # back the result up through every node of the path but the root
            nodes[number].visits += 1
            # The reward, points / (players - 1), runs from -1 to 1. So (1 + reward) / 2 runs from 0 to 1.
            nodes[number].score += (1 + searcher.points[nodes[number].mover] / (grid.players - 1)) / 2
            number = nodes[number].parent
        nodes[0].visits += 1
    number = nodes[0].child
    best = number
    while number:
        child = nodes[number]
        visits[child.move] = child.visits
        if (child.visits, child.score) > (nodes[best].visits, nodes[best].score):
            best = number
        number = child.sibling
    return integer(nodes[best].move)
