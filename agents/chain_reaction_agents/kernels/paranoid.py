"""Paranoid alpha-beta search, for three or more players.

The searching player maximises its value, and assumes that all the others play to minimise it.

A cell is "loaded" if one more orb would explode it, and a "quiet" move is a move that explodes nothing. `p` is a
position, and `p.out` has one bit for each seat that is out. A "judge" holds a user's heuristic: see `judges.py`.
The arrays `grids` and `searchers` each hold just one record.

A set of moves has one bit for each cell. A single `move` is a set of one cell, so `moves ^ move` removes it from
`moves`.
"""

import numpy as np

from chain_reaction_env.kernels.cells import Cells, count, first_cell, lowest, rest, singleton_like
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import Grid, Row, legal, loaded, neighbours, orbs
from chain_reaction_env.kernels.party import Party, cells_of, load, over, play, seen_by
from chain_reaction_env.kernels.python_calls import check_for_stop

from .judges import INFINITY, Judge, judged, only_judge, win_for
from .threats import chains
from .ties import rank_of

WIN = 1_000_000  # a win is worth this plus the remaining depth, so that sooner wins and later losses are better
# How a leaf is scored, unless `judge` holds a user's heuristic: by the lead in orbs, by the lead in cells, or by
# `_threat_score`. The built-in agent named "search" uses THREATS.
ORBS, CELLS, THREATS = range(3)
_NODES_PER_CHECK = 4096  # the nodes between calls of `check_for_stop`, which allows Ctrl-C and returns the time

SEARCHER = np.dtype(
    [
        ("heuristic", "i8"),  # ORBS, CELLS or THREATS
        ("max_nodes", "i8"),
        ("seconds", "f8"),
        ("nodes", "i8"),
        ("deadline", "f8"),
        ("seat", "i8"),  # the searching player
        ("stopped", "?"),  # whether the nodes or the time have run out
    ],
    align=True,
)


@inlined
def _threat_score(grid: Grid, p: Party, seat: int) -> int:
    """The position's value for `seat`, in hundredths of an orb.

    Outlasting the others matters most, so the score favours cells that no chain of enemy explosions reaches.
    """
    own = seen_by(p, seat, p.out)  # the same board, with the cells of `seat` as `mine`
    loaded_cells = loaded(grid, own)
    unused = p.ones  # stands in for the three sets that record each cell's owner, since `chains` does not read them
    # `enemy` is `own` with `mine` and `theirs` swapped, as if all the other players were one player, about to move.
    enemy = Party(p.ones, p.twos, p.fours, own.theirs, own.mine, unused, unused, unused, seat, p.out)
    safe = own.mine & ~neighbours(grid, chains(grid, enemy))
    gone = 0  # the number of players who are out
    for other in range(grid.players):
        gone += (p.out >> other) & 1
    safe_loaded = safe & loaded_cells
    return 40 * orbs(own, own.mine) + 60 * orbs(own, safe) + 50 * count(safe) + 30 * count(safe_loaded) + 1000 * gone


@inlined
def _score(grid: Grid, searcher: Row, judge: Judge | None, p: Party) -> int:
    """The value of a leaf for the searching player."""
    if judge is not None:
        return judged(judge, seen_by(p, searcher.seat, p.out))
    if searcher.heuristic == THREATS:
        return _threat_score(grid, p, searcher.seat)
    own = cells_of(p, searcher.seat)
    others = (p.mine | p.theirs) & ~own
    return count(own) - count(others) if searcher.heuristic == CELLS else orbs(p, own) - orbs(p, others)


@inlined
def _candidates(grid: Grid, searcher: Row, p: Party) -> Cells:
    """The moves to search, which are normally all the legal moves.

    With the heuristic THREATS, the other players try only their exploding moves and one quiet move.
    """
    moves = legal(grid, p)
    if searcher.heuristic != THREATS or p.mover == searcher.seat:
        return moves
    loaded_cells = loaded(grid, p)
    return (moves & loaded_cells) | lowest(moves & ~loaded_cells)


@routine
def _value(grid: Grid, searcher: Row, judge: Judge | None, p: Party, depth: int, alpha: int, beta: int) -> int:
    """The position's value for the searching player.

    The value is exact if it lies between alpha and beta. Otherwise the result is an upper bound (at or below alpha)
    or a lower bound (at or above beta).
    """
    searcher.nodes += 1
    if searcher.nodes % _NODES_PER_CHECK == 0:
        now = check_for_stop()
        searcher.stopped |= now > searcher.deadline
    searcher.stopped |= searcher.nodes >= searcher.max_nodes
    if (p.out >> searcher.seat) & 1:  # the searching player is out
        return -win_for(judge, integer(WIN)) - depth
    if over(p):  # the searching player is still in, so it has won
        return win_for(judge, integer(WIN)) + depth
    if depth == 0:
        return _score(grid, searcher, judge, p)
    maximising = p.mover == searcher.seat
    moves = _candidates(grid, searcher, p)
    loaded_cells = loaded(grid, p)
    while moves and alpha < beta and not searcher.stopped:
        move = lowest((moves & loaded_cells) if (moves & loaded_cells) else moves)
        value = _value(grid, searcher, judge, play(grid, p, move), depth - 1, alpha, beta)
        moves = moves ^ move
        if maximising:
            alpha = max(alpha, value)
        else:
            beta = min(beta, value)
    return alpha if maximising else beta


@routine
def _best_move(
    grid: Grid, searcher: Row, judge: Judge | None, p: Party, depth: int, first: Cells, noise: np.uint64
) -> int:
    """The best move. If several are equally good, it is the earliest in the tie-breaking order of `ties.py`.

    The moves in `first` are searched before the others.
    """
    best = integer(-INFINITY)
    chosen = 0
    chosen_rank = 0
    moves = legal(grid, p)
    while moves:
        move = lowest((moves & first) if (moves & first) else moves)
        moves = moves ^ move
        rank = rank_of(noise, first_cell(move))  # the move's place in the tie-breaking order
        # The move must beat `floor`. If it precedes `chosen` in that order, a tie with `best` is enough.
        floor = (best - 1) if rank < chosen_rank else best
        value = _value(grid, searcher, judge, play(grid, p, move), depth - 1, floor, integer(INFINITY))
        if value > floor:
            best = value
            chosen = first_cell(move)
            chosen_rank = rank
    return chosen


@inlined
def _start(searcher: Row, p: Party) -> None:
    searcher.seat = p.mover
    searcher.nodes = 0
    searcher.stopped = False
    searcher.deadline = (check_for_stop() + searcher.seconds) if searcher.seconds < np.inf else np.inf


@kernel
def choose(
    grids: np.ndarray,
    searchers: np.ndarray,
    judges: np.ndarray | None,
    bitboards: np.ndarray,
    depth: int,
    noise: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with a best move for each position. The position's `noise` breaks ties.

    With the heuristic THREATS, each position is searched to depth 1, then one round deep, then two rounds deep, and so
    on. With three players, those depths are 1, 3 and 6. The deepening stops at `depth`, or when the nodes or the time
    run out. With any other heuristic, there is a single search to `depth`.
    """
    grid = grids[0]
    searcher = searchers[0]
    judge = only_judge(judges)
    for i in range(len(bitboards)):
        p = load(bitboards[i])
        _start(searcher, p)
        current_depth = 1 if searcher.heuristic == THREATS else depth
        chosen = _best_move(grid, searcher, judge, p, current_depth, loaded(grid, p), noise[i])
        while current_depth < depth and not searcher.stopped:
            current_depth = min(depth, (current_depth // grid.players + 1) * grid.players)  # the end of the next round
            previous_best = singleton_like(p.mine, chosen)  # the set {chosen}, of the same Numba type as `p.mine`
            deeper = _best_move(grid, searcher, judge, p, current_depth, previous_best, noise[i])
            chosen = chosen if searcher.stopped else deeper  # an unfinished search is discarded
        out[i] = chosen


@kernel
def move_values(
    grids: np.ndarray,
    searchers: np.ndarray,
    judges: np.ndarray | None,
    bitboards: np.ndarray,
    depth: int,
    out: np.ndarray,
) -> None:
    """Fill `out`, of shape (cells,), with the value of each legal move in one position."""
    grid = grids[0]
    searcher = searchers[0]
    judge = only_judge(judges)
    p = load(bitboards[0])
    moves = legal(grid, p)
    while moves:
        _start(searcher, p)
        child = play(grid, p, lowest(moves))
        out[first_cell(moves)] = _value(grid, searcher, judge, child, depth - 1, integer(-INFINITY), integer(INFINITY))
        moves = rest(moves)
