"""The paper's agent: fixed-depth minimax with alpha-beta pruning and a transposition cache.

A value depends on the position and the remaining depth alone, and the cache compares both in full. So
pruning, ordering and caching save time and change nothing.
"""

import functools

import numpy as np

from chain_reaction_env.kernels.cells import MAX_WORDS, Cells, count, first_cell, lowest, nothing, only, rest
from chain_reaction_env.kernels.chance import pick
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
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
    orbs,
    play,
    same,
    store,
)
from chain_reaction_env.kernels.heartbeat import heartbeat

WIN = 10_000  # plus the depth left when the game ends, so that sooner wins are better
INFINITY = 20_000
_SLOTS = 1 << 14
_PLIES = 32  # more than any depth
_LOOK = 3  # a deeper search first sorts the root's moves by a search of 2 plies
_CACHED_DEPTH = 3  # shallower searches cost less than a look-up
_HEARTBEAT_WORK = 1 << 19  # positions x cells, since a position on a large board takes longer


@functools.cache
def _memory_dtype(position: np.dtype) -> np.dtype:
    return np.dtype([("position", position), ("depth", "i2"), ("low", "i2"), ("high", "i2")], align=True)


_SEARCHER = np.dtype(
    [
        ("by_cells", "?"),
        ("work", "i8"),
        ("killers", "i8", (_PLIES,)),  # by the depth left: the last move that caused a cut-off
        ("promise", "i8", (64 * MAX_WORDS,)),  # by cell: a root move's value in a shallow search
    ],
    align=True,
)


def workspace(position: np.dtype, by_cells: bool) -> tuple[np.ndarray, np.ndarray]:
    """A searcher and its cache, for one thread under one set of rules."""
    searcher = np.zeros(1, _SEARCHER)
    searcher["by_cells"] = by_cells
    return searcher, np.zeros(_SLOTS, _memory_dtype(position))


@inlined
def _lead(by_cells: bool, p: Bitboard) -> int:
    return count(p.mine) - count(p.theirs) if by_cells else orbs(p, p.mine) - orbs(p, p.theirs)


@inlined
def _attacks(grid: Grid, p: Bitboard, full: Cells) -> Cells:
    """The mover's blasts that reach the enemy, directly or through one more loaded cell."""
    touching = neighbours(grid, p.theirs) & full
    return p.mine & (touching | (neighbours(grid, touching) & full))


@inlined
def _last_ply(grid: Grid, by_cells: bool, p: Bitboard, alpha: int, beta: int) -> int:
    """`negamax` at depth 1. Moves that explode nothing are equally good, empty cells aside."""
    if not p.mine:  # a first move, whose worth depends on the variant
        return -_lead(by_cells, play(grid, p, lowest(legal(grid, p))))
    full = loaded(grid, p)
    blasts = p.mine & full
    best = -INFINITY
    quiet = legal(grid, p) & ~blasts
    lead = _lead(by_cells, p)
    if quiet:
        best = lead + (not by_cells or bool(quiet & ~p.mine))
    if best >= beta or not blasts:
        return best
    # A blast that takes nothing and sets nothing off gains at most one orb, or three cells.
    lonely = blasts & ~neighbours(grid, p.theirs | full)
    most = lead + (3 if by_cells else 1)
    if lonely and most <= max(alpha, best):
        best = max(best, most)
        blasts = blasts ^ lonely
    while blasts and best < beta:
        child = play(grid, p, lowest(blasts))
        blasts = rest(blasts)
        best = max(best, WIN if lost(child) else -_lead(by_cells, child))
    return best


@inlined
def preferred(moves: Cells, first: Cells, second: Cells, third: Cells, fourth: Cells) -> Cells:
    """Those of `moves` in the earliest set that has any, or else all of them."""
    chosen = moves & fourth if moves & fourth else moves
    chosen = moves & third if moves & third else chosen
    chosen = moves & second if moves & second else chosen
    return moves & first if moves & first else chosen


@routine
def negamax(grid: Grid, searcher: Row, cache: np.ndarray, p: Bitboard, depth: int, alpha: int, beta: int) -> int:
    """The mover's exact value if it lies between alpha and beta; otherwise a bound on the side it lies."""
    if lost(p):
        return -WIN - depth
    if depth <= 1:
        return _last_ply(grid, searcher.by_cells, p, alpha, beta) if depth else _lead(searcher.by_cells, p)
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

    best = -INFINITY
    full = loaded(grid, p)
    moves = legal(grid, p)
    attacks = _attacks(grid, p, full)
    exposed = neighbours(grid, p.theirs & full)
    killer = only(moves, searcher.killers[depth])
    # Any blast gains cells. For orbs, a quiet move out of the enemy's reach is better than one that takes nothing.
    solid = full if searcher.by_cells else ~(full | exposed)
    move = moves
    while moves and best < beta:
        move = lowest(preferred(moves, attacks & exposed, attacks, killer, solid))
        moves = moves ^ move
        child = play(grid, p, move)
        floor = max(alpha, best)
        searcher.work += grid.cells
        if depth == 2 and not lost(child):  # the commonest case, without the cost of a call
            best = max(best, -_last_ply(grid, searcher.by_cells, child, -beta, -floor))
        else:
            best = max(best, -negamax(grid, searcher, cache, child, depth - 1, -beta, -floor))

    if best >= beta and not move & attacks:
        searcher.killers[depth] = first_cell(move)
    if depth >= _CACHED_DEPTH:
        store(entry.position, p)
        entry.depth = depth
        entry.low = best if best > alpha else -INFINITY
        entry.high = best if best < beta else INFINITY
    return best


@inlined
def _look_ahead(grid: Grid, searcher: Row, cache: np.ndarray, p: Bitboard) -> None:
    moves = legal(grid, p)
    low = integer(-INFINITY)
    high = integer(INFINITY)
    while moves:
        child = play(grid, p, lowest(moves))
        searcher.promise[first_cell(moves)] = -negamax(grid, searcher, cache, child, integer(1), low, high)
        moves = rest(moves)


@inlined
def _most_promising(searcher: Row, moves: Cells) -> Cells:
    best = first_cell(moves)
    others = rest(moves)
    while others:
        cell = first_cell(others)
        others = rest(others)
        best = cell if searcher.promise[cell] > searcher.promise[best] else best
    return only(moves, best)


@routine
def _best_moves(grid: Grid, searcher: Row, cache: np.ndarray, p: Bitboard, depth: int) -> Cells:
    best = integer(-INFINITY)
    ties = nothing(p.mine)
    moves = legal(grid, p)
    if not rest(moves):
        return moves
    if depth > _LOOK:
        _look_ahead(grid, searcher, cache, p)
    while moves:
        blasts = moves & loaded(grid, p)
        if depth > _LOOK:
            move = _most_promising(searcher, moves)
        else:
            move = lowest(blasts if blasts else moves)
        moves = moves ^ move
        value = -negamax(grid, searcher, cache, play(grid, p, move), depth - 1, integer(-INFINITY), 1 - best)
        if value >= best:
            ties = move if value > best else ties | move
            best = value
    return ties


@kernel
def choose(
    grids: np.ndarray,
    searchers: np.ndarray,
    cache: np.ndarray,
    bitboards: np.ndarray,
    depth: int,
    noise: np.ndarray,
    out: np.ndarray,
) -> None:
    """One of each position's best moves, picked by its noise."""
    for i in range(len(bitboards)):
        out[i] = pick(noise[i], _best_moves(grids[0], searchers[0], cache, load(bitboards[i]), depth))


@kernel
def choose_one(
    grids: np.ndarray, searchers: np.ndarray, cache: np.ndarray, bitboards: np.ndarray, depth: int, noise: int
) -> int:
    """`choose` for one position, from the upper half of its noise."""
    best = _best_moves(grids[0], searchers[0], cache, load(bitboards[0]), depth)
    return pick(np.uint64(noise) << np.uint64(32), best)


@kernel
def values(
    grids: np.ndarray,
    searchers: np.ndarray,
    cache: np.ndarray,
    bitboards: np.ndarray,
    depth: int,
    alpha: int,
    beta: int,
    out: np.ndarray,
) -> None:
    for i in range(len(bitboards)):
        out[i] = negamax(grids[0], searchers[0], cache, load(bitboards[i]), depth, alpha, beta)
