"""The paper's agent: fixed-depth minimax with alpha-beta pruning and a transposition cache.

A value depends only on the position and the remaining depth. A cache entry is used only if both match exactly. So
pruning, move ordering and caching save time without changing any result.

A leaf is scored by the user's heuristic in `judge`, or by counting cells or orbs if `judge` is None. Numba compiles a
separate search for each case, so the tests of `judge is None` take no time.

A cell is "loaded" if one more orb would explode it, and `all_loaded` is the set of loaded cells. A "blast" is a move
on a loaded cell. Any other move is "quiet". A "killer" is a move that recently caused a cut-off, and so is tried early.

`p` is a position from the mover's side. A set of cells or moves has one bit for each cell. A single `move` is a set of
one cell, so `moves ^ move` removes it from `moves`. `singleton_like(moves, cell)` makes the set {cell}, with the type
of `moves`.

`check_for_stop` lets Python run for a moment, so that Ctrl-C can stop the search. The arrays `grids` and `searchers`
each hold just one record.
"""

import functools

import numpy as np

from chain_reaction_env.kernels.cells import (
    MAX_WORDS,
    Cells,
    count,
    empty_set_like,
    first_cell,
    lowest,
    rest,
    singleton_like,
)
from chain_reaction_env.kernels.chains import linked
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, pasted, routine
from chain_reaction_env.kernels.game import (
    Bitboard,
    Grid,
    Row,
    exploding,
    fingerprint,
    legal,
    load,
    loaded,
    loses_surplus,
    lost,
    neighbours,
    orbs,
    place,
    play,
    same,
    store,
    swapped,
    unsettled,
    wave,
)
from chain_reaction_env.kernels.python_calls import check_for_stop

from .judges import INFINITY, Judge, judged, only_judge, win_for
from .ties import rank_of

WIN = 10_000  # a win is worth this plus the remaining depth, so that sooner wins are better
_SLOTS = 1 << 14  # the size of the cache
_PLIES = 32  # more than the depth of any search
_UNSORTED_DEPTH = 3  # a search deeper than this first sorts the root's moves by a search of 2 plies
_MIN_CACHED_DEPTH = 3  # the least depth that is cached, since a shallower search costs less than a look-up
# The work between calls of `check_for_stop`. It is counted as positions x cells, since a position on a large board
# takes longer.
_WORK_PER_CHECK = 1 << 19


@functools.cache
def _cache_entry_dtype(position: np.dtype) -> np.dtype:
    """The dtype of a cache entry. `low` and `high` are bounds on the position's value at that depth."""
    return np.dtype([("position", position), ("depth", "i8"), ("low", "i8"), ("high", "i8")], align=True)


_SEARCHER = np.dtype(
    [
        ("by_cells", "?"),  # true if a leaf is scored by cells, and false if by orbs
        ("work", "i8"),  # the work since the last call of `check_for_stop`
        ("killers", "i8", (_PLIES,)),  # for each remaining depth, the last move that caused a cut-off
        ("promise", "i8", (64 * MAX_WORDS,)),  # for each cell, the root move's value in a shallow search
        ("rank", "i8", (64 * MAX_WORDS,)),  # for each cell, the root move's place in the order that breaks ties
    ],
    align=True,
)


def workspace(position: np.dtype, by_cells: bool) -> tuple[np.ndarray, np.ndarray]:
    """Make a searcher (the record of a search's state) and its cache, for one thread under one set of rules."""
    searcher = np.zeros(1, _SEARCHER)
    searcher["by_cells"] = by_cells
    return searcher, np.zeros(_SLOTS, _cache_entry_dtype(position))


@inlined
def _lead(by_cells: bool, p: Bitboard) -> int:
    """The mover's lead over the opponent, in cells or in orbs."""
    return count(p.mine) - count(p.theirs) if by_cells else orbs(p, p.mine) - orbs(p, p.theirs)


@inlined
def _attacks(grid: Grid, p: Bitboard, all_loaded: Cells) -> Cells:
    """The mover's blasts that hit an enemy cell, either directly or by setting off one loaded cell in between."""
    touching = neighbours(grid, p.theirs) & all_loaded  # the loaded cells beside an enemy cell
    return p.mine & (touching | (neighbours(grid, touching) & all_loaded))


@inlined
def _after_blast(grid: Grid, p: Bitboard, move: Cells) -> tuple[Bitboard, Cells]:
    """Play a blast as `game.cascade` does. Return the board, and the cells that explode after the first wave."""
    board = place(grid, p, move)
    next_wave = move
    later = empty_set_like(move)
    while unsettled(board, next_wave):
        board = wave(grid, board, next_wave)
        next_wave = exploding(grid, board)
        later = later | next_wave
    return board, later


@inlined
def _last_ply(grid: Grid, searcher: Row, p: Bitboard, alpha: int, beta: int) -> int:
    """A quicker `negamax` for depth 1, when cells or orbs are counted.

    Quiet moves need not be played. They are all equally good, except that a move on an empty cell gains a cell.
    """
    by_cells = searcher.by_cells
    if not p.mine:  # the player's first move: the variant decides how many orbs it places, so play one to see
        return _lead(by_cells, place(grid, p, lowest(legal(grid, p))))
    all_loaded = loaded(grid, p)
    blasts = p.mine & all_loaded
    best = -INFINITY
    quiet = legal(grid, p) & ~blasts
    lead = _lead(by_cells, p)
    if quiet:
        # A quiet move always gains one orb, but it gains a cell only if that cell was empty.
        gains_one = not by_cells or bool(quiet & ~p.mine)
        best = lead + gains_one
    if best >= beta or not blasts:
        return best
    # A lonely blast captures nothing and sets off no other cell, so it gains at most one orb, or three cells.
    lonely = blasts & ~neighbours(grid, p.theirs | all_loaded)
    lonely_bound = lead + (3 if by_cells else 1)
    if lonely and lonely_bound <= max(alpha, best):  # too low to matter, so use the bound and skip these blasts
        best = max(best, lonely_bound)
        blasts = blasts ^ lonely
    killer = singleton_like(blasts, searcher.killers[1])  # the killer for depth 1
    while blasts and best < beta:
        move = killer if killer & blasts else lowest(blasts)
        blasts = blasts ^ move
        board, later_waves = _after_blast(grid, p, move)
        value = _lead(by_cells, board) if board.theirs else WIN
        # `alike` will hold the other blasts in the same connected group of loaded cells as `move`. They set off the
        # same explosions, so their boards differ only in where the added orb lies, and they need not be played.
        # This shortcut has two conditions. The cell of `move` must not have exploded twice. And the rules must keep
        # the surplus (a cell's orbs beyond its critical mass), so that the order of explosions does not matter.
        alike = blasts & ~loaded(grid, board)  # a quick first filter: the blasts whose cells are no longer loaded
        if alike and board.theirs and not (later_waves & move) and not loses_surplus(grid):
            alike = alike & linked(grid, all_loaded, move)
            blasts = blasts ^ alike
            # Playing cell c of `alike` would give `board` with one orb shifted from the cell of `move` to c. The shift
            # gains a cell if the orb lands on an empty cell without leaving an empty cell behind.
            fills_a_gap = bool(alike & ~board.mine)
            leaves_a_gap = bool(move & board.ones & ~board.twos)  # the cell of `move` holds exactly one orb
            value += by_cells and fills_a_gap and not leaves_a_gap
        best = max(best, value)
        if best >= beta:
            searcher.killers[1] = first_cell(move)
    return best


@inlined
def _judged_leaf(judge: Judge, p: Bitboard) -> int:
    """The mover's value of a leaf. The user's heuristic always sees the board from the searching agent's side.

    If that agent made the last move, the leaf's mover is its opponent, so the sides are swapped and the value negated.
    """
    return -judged(judge, swapped(p)) if judge.moves_last else judged(judge, p)


@inlined
def preferred(moves: Cells, first: Cells, second: Cells, third: Cells, fourth: Cells) -> Cells:
    """Return `moves & first`. If that is empty, try `moves & second`, and so on.

    If all four are empty, return `moves`.
    """
    chosen = (moves & fourth) if (moves & fourth) else moves
    chosen = (moves & third) if (moves & third) else chosen
    chosen = (moves & second) if (moves & second) else chosen
    return (moves & first) if (moves & first) else chosen


@routine
def negamax(
    grid: Grid, searcher: Row, cache: np.ndarray, judge: Judge | None, p: Bitboard, depth: int, alpha: int, beta: int
) -> int:
    """The position's value for the mover.

    The value is exact if it lies between alpha and beta. Otherwise the result is an upper bound (at or below alpha)
    or a lower bound (at or above beta).
    """
    if lost(p):
        return -win_for(judge, integer(WIN)) - depth
    if judge is None:
        if depth <= 1:
            return _last_ply(grid, searcher, p, alpha, beta) if depth else _lead(searcher.by_cells, p)
    elif depth == 0:
        return _judged_leaf(judge, p)
    if searcher.work > _WORK_PER_CHECK:
        searcher.work = 0
        check_for_stop()

    entry = cache[0]  # a placeholder, which is not used at the depths that are not cached
    if depth >= _MIN_CACHED_DEPTH:
        entry = cache[integer(fingerprint(p) & np.uint64(_SLOTS - 1))]
        if entry.depth == depth and same(load(entry.position), p):
            if entry.low >= beta or entry.low == entry.high:
                return entry.low
            if entry.high <= alpha:
                return entry.high

    best = -INFINITY
    all_loaded = loaded(grid, p)
    moves = legal(grid, p)
    attacks = _attacks(grid, p, all_loaded)
    exposed = neighbours(grid, p.theirs & all_loaded)  # the cells beside the enemy's loaded cells
    killer = singleton_like(moves, searcher.killers[depth])
    # `solid` holds the moves to try after the attacks. When cells are counted, these are the blasts, which gain cells.
    # When orbs are counted, they are the quiet moves on cells that are not `exposed`.
    solid = all_loaded if searcher.by_cells else ~(all_loaded | exposed)
    move = moves  # a placeholder, so that `move` is defined after the loop
    while moves and best < beta:
        move = lowest(preferred(moves, killer, attacks & exposed, attacks, solid))
        moves = moves ^ move
        child = play(grid, p, move)
        floor = max(alpha, best)
        searcher.work += grid.cells
        if judge is None:  # the commonest cases are handled here, to save the cost of a recursive call
            if depth == 2 and not lost(child):
                best = max(best, -_last_ply(grid, searcher, child, -beta, -floor))
                continue
        elif depth == 1 and not lost(child):
            best = max(best, -_judged_leaf(judge, child))
            continue
        best = max(best, -negamax(grid, searcher, cache, judge, child, depth - 1, -beta, -floor))

    if best >= beta:
        searcher.killers[depth] = first_cell(move)
    if depth >= _MIN_CACHED_DEPTH:
        store(entry.position, p)
        entry.depth = depth
        entry.low = best if best > alpha else -INFINITY
        entry.high = best if best < beta else INFINITY
    return best


@inlined
def _most_promising(searcher: Row, moves: Cells) -> Cells:
    """The move with the best value in the shallow search. A tie goes to the earliest in the tie-breaking order."""
    best = first_cell(moves)
    others = rest(moves)
    while others:
        cell = first_cell(others)
        others = rest(others)
        wins_a_tie = searcher.rank[cell] < searcher.rank[best]
        value_to_beat = searcher.promise[best] - wins_a_tie  # subtracting True (1) lets an equal value win
        best = cell if searcher.promise[cell] > value_to_beat else best
    return singleton_like(moves, best)


@inlined
def _set_moves_last(judge: Judge | None, plies: int) -> None:
    """Tell the judge whether the searching agent makes the last move in a search of this depth."""
    if judge is not None:
        judge.moves_last = plies % 2 == 1


@pasted
def _best_move(
    grid: Grid, searcher: Row, cache: np.ndarray, judge: Judge | None, p: Bitboard, depth: int, noise: np.uint64
) -> int:
    """The best move. If several are equally good, it is the earliest in the tie-breaking order of `ties.py`."""
    moves = legal(grid, p)
    chosen = first_cell(moves)
    if not rest(moves):  # there is only one legal move
        return chosen
    lowest_value = integer(-INFINITY)
    # A deep search first gives each move a value from a search of 2 plies, so that it can try the best moves first.
    # The move itself is the first ply, so its child is searched to depth 1.
    _set_moves_last(judge, integer(2))
    unscored = moves if depth > _UNSORTED_DEPTH else empty_set_like(moves)
    while unscored:
        cell = first_cell(unscored)
        child = play(grid, p, lowest(unscored))
        searcher.promise[cell] = -negamax(grid, searcher, cache, judge, child, integer(1), lowest_value, -lowest_value)
        searcher.rank[cell] = rank_of(noise, cell)
        unscored = rest(unscored)

    _set_moves_last(judge, depth)
    best = lowest_value
    chosen_rank = 0
    while moves:
        blasts = moves & loaded(grid, p)
        move = _most_promising(searcher, moves) if depth > _UNSORTED_DEPTH else lowest(blasts if blasts else moves)
        moves = moves ^ move
        rank = rank_of(noise, first_cell(move))  # the move's place in the tie-breaking order
        # The move must beat `floor`. If it precedes `chosen` in that order, a tie with `best` is enough.
        floor = best - (rank < chosen_rank)
        child = play(grid, p, move)
        # Most moves are no better than the best so far, and a null-window search (beta = alpha + 1) shows that soonest.
        test_first = best > lowest_value and depth > _UNSORTED_DEPTH
        if test_first and -negamax(grid, searcher, cache, judge, child, depth - 1, -floor - 1, -floor) <= floor:
            continue
        value = -negamax(grid, searcher, cache, judge, child, depth - 1, lowest_value, -floor)
        if value > floor:
            best = value
            chosen = first_cell(move)
            chosen_rank = rank
    return chosen


@kernel
def choose(
    grids: np.ndarray,
    searchers: np.ndarray,
    cache: np.ndarray,
    judges: np.ndarray | None,
    bitboards: np.ndarray,
    depth: int,
    noise: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with a best move for each position. The position's `noise` breaks ties."""
    judge = only_judge(judges)
    for i in range(len(bitboards)):
        out[i] = _best_move(grids[0], searchers[0], cache, judge, load(bitboards[i]), depth, noise[i])


@kernel
def values(
    grids: np.ndarray,
    searchers: np.ndarray,
    cache: np.ndarray,
    judges: np.ndarray | None,
    bitboards: np.ndarray,
    depth: int,
    alpha: int,
    beta: int,
    out: np.ndarray,
) -> None:
    """Fill `out` with the `negamax` value of each position."""
    judge = only_judge(judges)
    for i in range(len(bitboards)):
        out[i] = negamax(grids[0], searchers[0], cache, judge, load(bitboards[i]), depth, alpha, beta)
