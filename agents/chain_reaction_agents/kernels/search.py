"""Iterative-deepening alpha-beta with a transposition table and move ordering.

Leaves are scored by a value network, or by the heuristic `threats.hybrid` if the network is None.

A cell is "loaded" if one more orb would explode it. A "blast" is a move on a loaded cell, and any other move is
"quiet". A "capture" is a blast beside an enemy cell. `p` is a position from the mover's side.

A set of moves has one bit for each cell. A single `move` is a set of one cell, so `moves ^ move` removes it from
`moves`. `singleton_like(moves, cell)` makes the set {cell}, with the type of `moves`.

`ply` counts the moves from the root to a position, and `depth` counts the moves that are left to search below it. A
"killer" is a move that recently caused a cut-off, and so is tried early. The arrays `grids` and `searchers` each hold
just one record.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import Cells, first_cell, lowest, singleton_like
from chain_reaction_env.kernels.chance import STRIDE, pick, scramble
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, pasted, routine
from chain_reaction_env.kernels.game import (
    Bitboard,
    Grid,
    Row,
    fingerprint,
    legal,
    load,
    loaded,
    lost,
    neighbours,
    play,
)
from chain_reaction_env.kernels.python_calls import check_for_stop

from .minimax import preferred
from .threats import hybrid
from .value import ValueNetwork, logit

WIN = 1_000_000  # a win is worth this minus the number of plies until the game ends
DECIDED = WIN - 1000  # a value above this is a forced win, and a value below -DECIDED is a forced loss
INFINITY = 2 * WIN
_UNKNOWN = 2 * INFINITY  # stands for a value that is not in the transposition table
SCORE_PER_LOGIT = 1000  # a network's log-odds are scaled by this
MAX_PLIES = 64
_NODES_PER_CHECK = 1024  # the nodes between calls of `check_for_stop`, which allows Ctrl-C and returns the time
_SLOTS = 1 << 18  # the size of the transposition table

_ENTRY = np.dtype([("key", "u8"), ("value", "i4"), ("move", "i2"), ("depth", "i1"), ("bound", "i1")], align=True)
_EXACT, _AT_LEAST, _AT_MOST = range(3)  # an entry's `bound`: how the true value relates to the stored value
# A searcher holds the state of one thread's search.
_SEARCHER = np.dtype(
    [
        ("salt", "u8"),  # mixed into the keys. Each search has a new salt, so no older entry matches
        ("noise", "u8"),  # random bits, which decide the order of the root's moves
        ("nodes", "i8"),
        ("max_nodes", "i8"),
        ("nodes_until_check", "i8"),
        ("deadline", "f8"),
        ("move", "i8"),  # the best root move so far
        ("value", "i8"),  # that move's value
        ("killers", "i2", (MAX_PLIES,)),  # for each ply, the last move that caused a cut-off
        ("stopped", "?"),
    ],
    align=True,
)


class Workspace(NamedTuple):
    """The memory that one thread searches with."""

    searchers: np.ndarray  # one _SEARCHER
    transpositions: np.ndarray


class Budget(NamedTuple):
    """A search ends when any of these runs out."""

    depth: int
    nodes: int
    seconds: float


class Found(NamedTuple):
    """Each position's best move and value."""

    moves: np.ndarray
    values: np.ndarray


def workspace() -> Workspace:
    return Workspace(np.zeros(1, _SEARCHER), np.zeros(_SLOTS, _ENTRY))


@pasted
def _score(grid: Grid, network: ValueNetwork | None, p: Bitboard) -> int:
    if network is None:
        return hybrid(grid, p)
    return integer(SCORE_PER_LOGIT * logit(grid, network, p))


@inlined
def _count_node(searcher: Row) -> None:
    """Count one node, and stop the search if its nodes or its time have run out."""
    searcher.nodes += 1
    searcher.nodes_until_check -= 1
    if searcher.nodes_until_check <= 0:
        searcher.nodes_until_check = _NODES_PER_CHECK
        now = check_for_stop()
        searcher.stopped |= now > searcher.deadline
    searcher.stopped |= searcher.nodes >= searcher.max_nodes


@inlined
def _next_move(searcher: Row, candidates: Cells, ply: int) -> Cells:
    """Choose which of the `candidates` to try next, and return a set that holds just that move.

    The search keeps the first of several equally good moves. So to break ties at random, the root's moves are tried in
    a random order. If `searcher.noise` is 0, it stays 0, and the choice is always the lowest cell.
    """
    if ply:
        return lowest(candidates)
    searcher.noise = scramble(searcher.noise)
    return singleton_like(candidates, pick(searcher.noise, candidates))


@inlined
def _for_table(value: int, ply: int) -> int:
    """Convert a value for the transposition table. A negative `ply` converts it back.

    A win's value depends on how many plies away it is. The search counts those plies from the root, but the table
    counts them from the stored position.
    """
    if value > DECIDED:
        return value + ply
    if value < -DECIDED:
        return value - ply
    return value


@inlined
def _recall(searcher: Row, entry: Row, key: np.uint64, depth: int, ply: int, alpha: int, beta: int) -> tuple[int, int]:
    """Return the move to try first, and the position's value. The value is _UNKNOWN unless the table settles it."""
    if ply == 0:  # the root starts with the best move of the previous, shallower search
        return searcher.move, _UNKNOWN
    if depth == 1 or entry.key != key:  # the table is not used at depth 1
        return integer(searcher.killers[ply]), _UNKNOWN
    value = _for_table(integer(entry.value), -ply)  # `-ply` undoes the conversion
    # An entry that is not exact is usable only if its bound puts the value outside the window from alpha to beta.
    is_outside = (value >= beta) if entry.bound == _AT_LEAST else (value <= alpha)
    is_usable = entry.depth >= depth and (entry.bound == _EXACT or is_outside)
    return integer(entry.move), (value if is_usable else _UNKNOWN)


@inlined
def _remember(entry: Row, key: np.uint64, move: int, value: int, depth: int, ply: int, alpha: int, beta: int) -> None:
    """Store the best move and the value that a search between alpha and beta has found."""
    entry.key = key
    entry.move = move
    entry.value = _for_table(value, ply)
    entry.depth = depth
    if value >= beta:
        entry.bound = _AT_LEAST
    elif value <= alpha:
        entry.bound = _AT_MOST
    else:
        entry.bound = _EXACT


@routine
def _negamax(
    grid: Grid,
    searcher: Row,
    transpositions: np.ndarray,
    network: ValueNetwork | None,
    p: Bitboard,
    depth: int,
    ply: int,
    alpha: int,
    beta: int,
) -> int:
    """The value of an unfinished position, at depth 1 or more. It is meaningless once `searcher.stopped` is set.

    Each recursive call in the code makes Numba infer this function's types again, which slows compilation. So the
    code has only one such call, and leaves what it can to helpers.
    """
    digest = fingerprint(p)
    entry = transpositions[integer(digest & np.uint64(_SLOTS - 1))]
    key = digest ^ searcher.salt
    hint, known = _recall(searcher, entry, key, depth, ply, alpha, beta)
    if known != _UNKNOWN:
        return known

    moves = legal(grid, p)
    blasts = p.mine & loaded(grid, p)
    captures = blasts & neighbours(grid, p.theirs)
    hinted = singleton_like(moves, hint)
    killer = (
        singleton_like(moves, searcher.killers[ply]) if ply else hinted
    )  # the root uses no killer move, only its hint
    best = integer(-INFINITY)
    best_move = moves  # a placeholder, which the first move replaces
    tried = integer(0)
    while moves and best < beta:
        move = _next_move(searcher, preferred(moves, hinted, captures, killer, blasts), ply)
        moves = moves ^ move
        child = play(grid, p, move)
        _count_node(searcher)
        if lost(child):
            value = WIN - ply - 1
        elif depth == 1:
            value = -_score(grid, network, child)
        else:
            # Every move but the first starts with a "probe": a quick search with a null window (beta = alpha + 1),
            # which asks only whether the move beats `floor`. Without a network, a non-capture tried third or later is
            # `late`, and its probe is one ply shallower.
            floor = alpha if alpha > best else best
            late = network is None and depth >= 3 and tried >= 2 and not (move & captures)
            is_probe = tried > 0
            while True:
                search_depth = depth - 2 if is_probe and late else depth - 1
                ceiling = floor + 1 if is_probe else beta
                value = -_negamax(
                    grid, searcher, transpositions, network, child, search_depth, ply + 1, -ceiling, -floor
                )
                # A probe is enough if the move does not beat `floor`, or if it reaches beta at the full depth.
                if not is_probe or value <= floor or (value >= beta and not late):
                    break
                is_probe = False  # the move seems better, so it is searched again with the whole window
            if searcher.stopped:
                return best
        tried += 1
        if value > best:
            best = value
            best_move = move
            if ply == 0:
                searcher.move = first_cell(move)
                searcher.value = value
        if network is None and depth == 1 and tried >= 2 and not ((move | moves) & blasts):
            break  # only quiet moves remain, and the heuristic sees little difference between them

    if best >= beta:
        searcher.killers[ply] = first_cell(best_move)
    if depth > 1:
        _remember(entry, key, first_cell(best_move), best, depth, ply, alpha, beta)
    return best


@pasted
def think(
    grid: Grid, space: Workspace, network: ValueNetwork | None, p: Bitboard, budget: Budget, noise: np.uint64
) -> None:
    """Search `p`, and leave the best move and its value in the searcher.

    The search at depth 1 always finishes, whatever the budget.
    """
    searcher = space.searchers[0]
    transpositions = space.transpositions
    depth, nodes, seconds = budget
    searcher.salt += STRIDE
    searcher.nodes = 0
    searcher.max_nodes = nodes
    searcher.stopped = False
    searcher.deadline = (check_for_stop() + seconds) if seconds < np.inf else np.inf
    for ply in range(depth):
        searcher.killers[ply] = 0
    searcher.noise = noise
    searcher.move = pick(noise, legal(grid, p))  # the move that the search at depth 1 tries first
    root = integer(0)
    low = integer(-INFINITY)
    high = integer(INFINITY)
    for search_depth in range(1, depth + 1):
        _negamax(grid, searcher, transpositions, network, p, search_depth, root, low, high)
        if searcher.stopped or abs(searcher.value) > DECIDED:
            break


@kernel
def choose(
    grids: np.ndarray,
    space: Workspace,
    network: ValueNetwork | None,
    bitboards: np.ndarray,
    budget: Budget,
    noise: np.ndarray,
    out: Found,
) -> None:
    """Fill `out` with each position's best move and value. At depth 0, or in a finished game, the move is -1."""
    grid = grids[0]
    searcher = space.searchers[0]
    for i in range(len(bitboards)):
        p = load(bitboards[i])
        if lost(p) or budget.depth == 0:
            out.moves[i] = -1
            out.values[i] = -WIN if lost(p) else _score(grid, network, p)
        else:
            think(grid, space, network, p, budget, noise[i])
            out.moves[i] = searcher.move
            out.values[i] = searcher.value
