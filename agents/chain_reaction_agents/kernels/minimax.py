"""The paper's agent: fixed-depth minimax with alpha-beta pruning and a transposition cache.

A value depends on the position and the remaining depth alone, and the cache compares both in full. So
pruning, ordering and caching save time and change nothing.
"""

import functools

import numpy as np

from chain_reaction_env.kernels.cells import Cells, count, lowest, nothing, rest
from chain_reaction_env.kernels.chance import pick
from chain_reaction_env.kernels.clock import heartbeat
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import (
    Grid,
    Position,
    Row,
    fingerprint,
    legal,
    load,
    loaded,
    lost,
    orbs,
    play,
    same,
    store,
)

WIN = 10_000  # plus the depth left when the game ends, so that sooner wins are better
INFINITY = 20_000
_SLOTS = 1 << 14
_CACHED_DEPTH = 3  # shallower searches cost less than a look-up
_HEARTBEAT_WORK = 1 << 19  # positions x cells, since a position on a large board takes longer


@functools.cache
def _memory_dtype(position: np.dtype) -> np.dtype:
    return np.dtype([("position", position), ("depth", "i2"), ("low", "i2"), ("high", "i2")], align=True)


_SEARCHER = np.dtype([("by_cells", "?"), ("work", "i8")], align=True)


def workspace(position: np.dtype, by_cells: bool) -> tuple[np.ndarray, np.ndarray]:
    """A searcher and its cache, for one thread under one set of rules."""
    return np.array([(by_cells, 0)], _SEARCHER), np.zeros(_SLOTS, _memory_dtype(position))


@inlined
def _lead(by_cells: bool, p: Position) -> int:
    return count(p.mine) - count(p.theirs) if by_cells else orbs(p, p.mine) - orbs(p, p.theirs)


@inlined
def _last_ply(grid: Grid, by_cells: bool, p: Position, beta: int) -> int:
    """`negamax` at depth 1. Moves that explode nothing are equally good, empty cells aside, so try one."""
    blasts = p.mine & loaded(grid, p)
    quiet = legal(grid, p) & ~blasts
    best = -INFINITY
    if quiet:
        empty = quiet & ~p.mine
        best = -_lead(by_cells, play(grid, p, lowest(empty if empty else quiet)))
    while blasts and best < beta:
        child = play(grid, p, lowest(blasts))
        best = max(best, WIN if lost(child) else -_lead(by_cells, child))
        blasts = rest(blasts)
    return best


@routine
def negamax(grid: Grid, searcher: Row, cache: np.ndarray, p: Position, depth: int, alpha: int, beta: int) -> int:
    """The mover's exact value if it lies between alpha and beta; otherwise a bound on the side it lies."""
    if lost(p):
        return -WIN - depth
    if depth <= 1:
        return _last_ply(grid, searcher.by_cells, p, beta) if depth else _lead(searcher.by_cells, p)
    if searcher.work > _HEARTBEAT_WORK:
        searcher.work = 0
        heartbeat()

    entry = cache[0]
    if depth >= _CACHED_DEPTH:
        entry = cache[integer(fingerprint(p) & np.uint64(_SLOTS - 1))]
        if entry.depth == depth and same(load(entry.position), p):
            if entry.low >= beta or entry.low == entry.high:
                return integer(entry.low)
            if entry.high <= alpha:
                return integer(entry.high)

    best, blasts, moves = -INFINITY, p.mine & loaded(grid, p), legal(grid, p)
    while moves and best < beta:
        move = lowest(moves & blasts if moves & blasts else moves)
        moves = moves ^ move
        child, floor = play(grid, p, move), max(alpha, best)
        searcher.work += grid.cells
        if depth == 2 and not lost(child):  # the commonest case, without the cost of a call
            best = max(best, -_last_ply(grid, searcher.by_cells, child, -floor))
        else:
            best = max(best, -negamax(grid, searcher, cache, child, depth - 1, -beta, -floor))

    if depth >= _CACHED_DEPTH:
        store(entry.position, p)
        entry.depth = depth
        entry.low = best if best > alpha else -INFINITY
        entry.high = best if best < beta else INFINITY
    return best


@routine
def _best_moves(grid: Grid, searcher: Row, cache: np.ndarray, p: Position, depth: int) -> Cells:
    best, ties = integer(-INFINITY), nothing(p.mine)
    blasts, moves = p.mine & loaded(grid, p), legal(grid, p)
    while moves:
        move = lowest(moves & blasts if moves & blasts else moves)
        moves = moves ^ move
        value = -negamax(grid, searcher, cache, play(grid, p, move), depth - 1, integer(-INFINITY), 1 - best)
        if value >= best:
            best, ties = value, move if value > best else ties | move
    return ties


@kernel
def choose(
    grids: np.ndarray,
    searchers: np.ndarray,
    cache: np.ndarray,
    records: np.ndarray,
    depth: int,
    noise: np.ndarray,
    out: np.ndarray,
) -> None:
    """One of each position's best moves, picked by its noise."""
    for i in range(len(records)):
        out[i] = pick(noise[i], _best_moves(grids[0], searchers[0], cache, load(records[i]), depth))


@kernel
def values(
    grids: np.ndarray,
    searchers: np.ndarray,
    cache: np.ndarray,
    records: np.ndarray,
    depth: int,
    alpha: int,
    beta: int,
    out: np.ndarray,
) -> None:
    for i in range(len(records)):
        out[i] = negamax(grids[0], searchers[0], cache, load(records[i]), depth, alpha, beta)
