"""The features of each legal move. The first 87 say what the move leads to, by counting things on two boards.

    the position  --the move-->  the board after the move  --the reply-->  the board after the reply

The reply is the opponent's explosion that most lowers the mover's lead in orbs. If no explosion lowers it more than a
quiet move (one that explodes nothing) would, the opponent is taken to pass. If several replies tie, their counts are
averaged, so that no direction on the board is favoured.

A cell is loaded if one more orb would explode it, two short if it needs two more, and three short if it needs at least
three. A chain is a connected group of loaded cells, together with the other cells that the group would make explode.
A chain hits its own cells and their neighbours. A side's threats are the chains that it could set off. They are read
off the board without playing a move: see `chains.py`.

The features after the first 87 describe the board around the move: see `surroundings.py`. Saved models depend on the
order and the meaning of all the features. docs/features.md describes each.
"""

from typing import Any, NamedTuple

import numpy as np

from . import surroundings
from .cells import Cells, count, empty_set_like, first_cell, has, lowest, read, rest
from .chains import Chain, best_chains, by_orbs_short
from .columns import CELL, UNITS, Column, add, flat_index
from .compiler import inlined, integer, kernel, pasted, routine
from .game import (
    Bitboard,
    Grid,
    legal,
    load,
    loaded,
    lost,
    near_loaded,
    neighbours,
    orbs,
    orbs_at,
    play,
    steps,
    swapped,
)
from .memos import new_memo
from .replies import Replies, Reply, greediest, lead, play_reply, replies_in

# Counts are scaled to suit any board. With UNITS = 4 and CELL = 2, on a board of n cells:
#     a count of orbs                              becomes  count * UNITS / n
#     a count of cells, or of pairs of neighbours  becomes  count * CELL * UNITS / n
#
# LIMIT is the bound on every feature. A board has fewer than two pairs of neighbours for each cell, so a scaled count
# of pairs stays below 2 * CELL * UNITS = 16. Only `reply_takes` has to be clipped.
LIMIT = 16


class Move(NamedTuple):
    """The features of the move itself. Each lies between 0 and 1."""

    legal: float
    wins: float
    loses: float
    mass: float  # the cell's critical mass, divided by 4
    rim: float
    empty: float
    loads: float
    explodes: float
    enemies: float  # this and the next two count neighbours of the cell, and are divided by 4
    loaded_enemies: float
    loaded_friends: float


class Gains(NamedTuple):
    """What the move and the reply gain, counted in orbs."""

    move_takes: int
    move_lead: int
    reply_takes: int


class Threats(NamedTuple):
    """What one side's chains could do to the other."""

    orbs: int  # the orbs that the best chain takes
    second: int  # the orbs that the next best chain takes
    cells: int  # the other side's cells that the best chain hits
    size: int  # the cells that explode in the best chain
    spared: int  # the other side's orbs that the best chain does not hit
    wipes_out: int  # not 0 if the best chain hits all the other side's cells
    answer: int  # the orbs that the other side's best chain (its answer) would take afterwards
    loaded_left: int  # the other side's loaded cells that are not hit, and do not explode in the answer
    safe_orbs: int  # the other side's orbs in safe cells. A cell is safe if none of this side's chains hits it
    safe_loaded: int  # the other side's loaded cells that are safe
    safe_front: int  # the other side's two-short cells that are safe, and lie beside a cell of this side


class Side(NamedTuple):
    """How many of one side's cells are loaded, two short and three short.

    The rim is the board's outermost cells. A calm cell has no dangerous enemy beside it: see `_side`.
    """

    loaded: int
    two_short: int
    three_short: int
    rim_loaded: int
    rim_two_short: int
    rim_three_short: int
    loaded_pairs: int
    nearly_loaded_pairs: int
    calm_loaded: int
    calm_two_short: int
    calm_three_short: int


class Contacts(NamedTuple):
    """Counts of neighbouring cells that belong to opposite sides, followed by the mover's lead.

    In `contact_1_2`, for example, the mover's cell is one orb short of exploding, and the opponent's cell is two short.
    """

    contact_1_1: int
    contact_1_2: int
    contact_2_1: int
    contact_2_2: int
    contact_1_3: int
    contact_3_1: int
    reply_lead: int


def _names_for_both_sides(prefix: str, group: Any) -> list[str]:
    """The names of a group's features, first for the mover's side and then for the opponent's."""
    return [f"{side}_{prefix}{name}" for side in ("my", "their") for name in group._fields]


NAMES = (
    *Move._fields,
    *Gains._fields,
    *(f"move_{name}" for name in _names_for_both_sides("threat_", Threats)),
    *(f"reply_{name}" for name in _names_for_both_sides("threat_", Threats)),
    *(f"reply_{name}" for name in _names_for_both_sides("", Side)),
    *Contacts._fields,
    *surroundings.NAMES,
)
COUNT = len(NAMES)
BOARD = NAMES.index("board")
_OUTCOME_COUNT = COUNT - len(surroundings.NAMES)  # the number of features that say what a move leads to
# The number of features in each kind of observation. Each kind takes that many from the start of NAMES.
COUNTS = {"features": _OUTCOME_COUNT, "features-v2": COUNT}
# The index in NAMES of a single feature, or of the first feature of a group
_GAINS, _AFTER_MOVE, _AFTER_REPLY = map(NAMES.index, ("move_takes", "move_my_threat_orbs", "reply_my_threat_orbs"))
_LOSES, _REPLY_TAKES, _SIDES = map(NAMES.index, ("loses", "reply_takes", "reply_my_loaded"))


@inlined
def _rim(grid: Grid) -> Cells:
    """The cells that lack a neighbour on at least one side."""
    east, west, south, north = steps(grid, read(grid.all))
    return read(grid.all) & ~(east & west & south & north)


@inlined
def _pairs(grid: Grid, these: Cells, those: Cells) -> int:
    """The number of pairs of neighbours with one cell in each set. The sets must be equal or disjoint."""
    this_east, _, this_south, _ = steps(grid, these)
    that_east, _, that_south, _ = steps(grid, those)
    # Each pair is marked once: a pair in a row at its east cell, and a pair in a column at its south cell.
    in_rows = (this_east & those) | (that_east & these)
    in_columns = (this_south & those) | (that_south & these)
    return count(in_rows) + count(in_columns)


@inlined
def _threats(grid: Grid, p: Bitboard, chain: Chain, their_chain: Chain) -> Threats:
    """The threats made by the mover of `p`. `chain` is the mover's best chain, and `their_chain` the opponent's."""
    all_loaded = loaded(grid, p)
    within_two = near_loaded(grid, p)[0]  # the cells that are at most two short
    spared = p.theirs & ~chain.hit
    safe = p.theirs & ~chain.reach
    # The chain loads the two-short cells that it hits. The cells that explode in it are no longer loaded.
    loaded_after = (all_loaded | (chain.hit & within_two)) & ~chain.exploding
    # The opponent's answer starts in a spared cell. It can take the mover's cells, which by then include `chain.hit`.
    # If the mover's chain takes no orbs, the answer is simply the opponent's best chain on the present board.
    answer = best_chains(grid, p, loaded_after, spared, p.mine | chain.hit) if chain.orbs else their_chain
    return Threats(
        chain.orbs,  # orbs
        chain.second,  # second
        CELL * count(chain.hit & p.theirs),  # cells
        CELL * count(chain.exploding),  # size
        orbs(p, spared),  # spared
        0 if spared or not p.theirs else grid.cells,  # wipes_out: once scaled, it is 0 or UNITS
        answer.orbs,  # answer
        CELL * count(loaded_after & spared & ~answer.exploding),  # loaded_left
        orbs(p, safe),  # safe_orbs
        CELL * count(safe & all_loaded),  # safe_loaded
        CELL * count(safe & within_two & ~all_loaded & neighbours(grid, p.mine)),  # safe_front
    )


@routine
def _add_threats(grid: Grid, p: Bitboard, column: Column, first: int) -> None:
    """Add the mover's `Threats` and then the opponent's, starting at feature number `first`."""
    all_loaded = loaded(grid, p)
    my_chain = best_chains(grid, p, all_loaded, p.mine, p.theirs)
    their_chain = best_chains(grid, p, all_loaded, p.theirs, p.mine)
    threats = _threats(grid, p, my_chain, their_chain)
    add(column, first, threats)
    add(column, first + len(threats), _threats(grid, swapped(p), their_chain, my_chain))


@inlined
def _side(grid: Grid, p: Bitboard) -> Side:
    one, two, three = by_orbs_short(grid, p, p.mine)  # the cells that are loaded, two short and three short
    their_one, their_two, _ = by_orbs_short(grid, p, p.theirs)
    # Hot cells are beside a loaded enemy. Warm cells are beside an enemy that is loaded or two short.
    hot = neighbours(grid, their_one)
    warm = neighbours(grid, their_one | their_two)
    rim = _rim(grid)
    return Side(
        loaded=CELL * count(one),
        two_short=CELL * count(two),
        three_short=CELL * count(three),
        rim_loaded=CELL * count(one & rim),
        rim_two_short=CELL * count(two & rim),
        rim_three_short=CELL * count(three & rim),
        loaded_pairs=CELL * _pairs(grid, one, one),
        nearly_loaded_pairs=CELL * _pairs(grid, one, two),
        calm_loaded=CELL * count(one & ~warm),
        calm_two_short=CELL * count(two & ~hot),
        calm_three_short=CELL * count(three & ~warm),
    )


@inlined
def _contacts(grid: Grid, p: Bitboard) -> Contacts:
    one, two, three = by_orbs_short(grid, p, p.mine)
    their_one, their_two, their_three = by_orbs_short(grid, p, p.theirs)
    return Contacts(
        contact_1_1=CELL * _pairs(grid, one, their_one),
        contact_1_2=CELL * _pairs(grid, one, their_two),
        contact_2_1=CELL * _pairs(grid, two, their_one),
        contact_2_2=CELL * _pairs(grid, two, their_two),
        contact_1_3=CELL * _pairs(grid, one, their_three),
        contact_3_1=CELL * _pairs(grid, three, their_one),
        reply_lead=lead(p),
    )


@routine
def _add_sides_and_contacts(grid: Grid, p: Bitboard, column: Column) -> None:
    """Add each player's `Side` and the `Contacts`, for the board after the reply."""
    my_side = _side(grid, p)
    add(column, _SIDES, my_side)
    add(column, _SIDES + len(my_side), _side(grid, swapped(p)))
    add(column, _SIDES + 2 * len(my_side), _contacts(grid, p))


@inlined
def _move_features(grid: Grid, p: Bitboard, move: Cells, wins: bool) -> Move:
    """The `Move` features of a legal move."""
    # The move explodes its cell if the cell is one orb short, and loads it if it is two short.
    explodes, loads, _ = by_orbs_short(grid, p, move)
    around = neighbours(grid, move)
    all_loaded = loaded(grid, p)
    if not p.mine and grid.opens_with_three:  # a first move's three orbs load its cell
        loads = move
    # `move` is a set of one cell, so `count(move & cells)` is 1 if the move is among `cells`, and otherwise 0.
    return Move(
        legal=1.0,
        wins=1.0 if wins else 0.0,
        loses=0.0,  # this is filled in once the replies are known
        # `threes` and `pairs` are the cells with a critical mass of 3 and of 2.
        mass=(4 - count(move & read(grid.threes)) - 2 * count(move & read(grid.pairs))) / 4,
        rim=float(count(move & _rim(grid))),
        empty=float(count(move & ~p.mine)),
        loads=float(count(loads)),
        explodes=float(count(explodes)),
        enemies=count(around & p.theirs) / 4,
        loaded_enemies=count(around & p.theirs & all_loaded) / 4,
        loaded_friends=count(around & p.mine & all_loaded) / 4,
    )


@pasted
def _add_replies(grid: Grid, replies: Replies, move: Cells, after: Bitboard, tied: Cells, scaled: Column) -> None:
    """Add the features of the board after the reply, averaged over `tied`, the set of equally good replies.

    `after` is the position after `move`. `scaled` is the move's column, whose weight scales counts to the board's size.

    The result must not depend on the order of the replies, which changes when the board is rotated. A sum of three or
    more floats can depend on their order, unless they are whole numbers. So with three or more replies, the raw counts
    are summed first and scaled afterwards.
    """
    ties = count(tied)
    share = scaled.weight / np.float32(ties)
    scales_afterwards = ties >= 3
    column = Column(scaled.out, scaled.start, scaled.stride, np.float32(1) if scales_afterwards else share)
    while tied:
        board = play_reply(grid, replies, move, after, lowest(tied))
        _add_threats(grid, board, column, integer(_AFTER_REPLY))
        _add_sides_and_contacts(grid, board, column)
        tied = rest(tied)
    if scales_afterwards:
        for feature in range(_AFTER_REPLY, _OUTCOME_COUNT):
            column.out.flat[flat_index(column, feature)] *= share


@pasted
def _add_pass(grid: Grid, board: Bitboard, scaled: Column) -> None:
    """Add the features of the board after a pass. A pass changes nothing, so the threats are simply copied."""
    out = scaled.out
    for i in range(_AFTER_REPLY - _AFTER_MOVE):
        out.flat[flat_index(scaled, _AFTER_REPLY + i)] = out.flat[flat_index(scaled, _AFTER_MOVE + i)]
    _add_sides_and_contacts(grid, board, scaled)


@pasted
def _write_outcomes(grid: Grid, replies: Replies, move: Cells, out: np.ndarray, start: int, stride: int) -> None:
    """Write the features that say what one move leads to.

    A winning move gets only its `Move` features. A losing move gets no features that describe the reply.
    """
    p = replies.position
    plain = Column(out, start, stride, np.float32(1))
    scaled = Column(out, start, stride, np.float32(UNITS / grid.cells))
    after = play(grid, p, move)  # seen from the opponent's side
    add(plain, 0, _move_features(grid, p, move, lost(after)))  # the `Move` features begin at feature 0
    if lost(after):  # the opponent has lost, so the move wins
        return
    board = swapped(after)  # the same board, seen from the mover's side
    reply = greediest(grid, replies, move, after)
    taken = orbs(p, p.theirs) - orbs(board, board.theirs)
    out.flat[flat_index(plain, _LOSES)] = reply.wins
    add(scaled, _GAINS, Gains(taken, lead(board), reply.gain))
    reply_takes = flat_index(plain, _REPLY_TAKES)
    out.flat[reply_takes] = min(out.flat[reply_takes], np.float32(LIMIT))
    _add_threats(grid, board, scaled, integer(_AFTER_MOVE))
    if reply.cells:  # some reply gains orbs, and none wins
        _add_replies(grid, replies, move, after, reply.cells, scaled)
    elif not reply.wins:
        _add_pass(grid, board, scaled)


@inlined
def moves_of(grid: Grid, p: Bitboard) -> Cells:
    """The moves that have features, which are normally the legal moves.

    There are none once a player has won. There are also none if the mover has cells and the opponent has none. That
    is the case when the first player looks at the board before the second player's first move.
    """
    return empty_set_like(p.mine) if lost(p) or (p.mine and not p.theirs) else legal(grid, p)


# The layout of the flat output array: the number of features, and then four strides. A stride is the distance from one
# position, move, cell or feature to the next. It is 0 if the array has no such axis: see `FeatureWriter`.
LAYOUT = np.dtype([(name, "i8") for name in ("features", "next_position", "next_move", "next_cell", "next_feature")])


@kernel
def write(
    grids: np.ndarray,
    layouts: np.ndarray,
    bitboards: np.ndarray,
    chosen: np.ndarray,
    wanted: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write the features of the moves in the `chosen` positions, and return the number of moves.

    If `wanted` is not empty, it holds a set of cells for each position, and only those moves are written.

    No other kernel may call this function or the routines that it calls. Numba would spend seconds compiling that
    code again for each caller.
    """
    grid = grids[0]
    layout = layouts[0]
    stride = layout.next_feature
    # `memo` is a cache of replies. The argument is a dummy `Reply`, of which only the type matters.
    memo = new_memo(Reply(read(grid.all), load(bitboards[0])))
    written = 0  # the number of moves written so far
    for i in chosen:
        p = load(bitboards[i])
        moves = (moves_of(grid, p) & read(wanted[i].cells)) if len(wanted) else moves_of(grid, p)
        start = i * layout.next_position + written * layout.next_move
        # Clear this position's part of the output, because the features are added to what is there.
        # The output has either an axis of positions or an axis of moves, so `next_position` or `next_move` is 0.
        for index in range(start, start + layout.next_position + count(moves) * layout.next_move):
            out[np.uint64(index)] = 0
        replies = replies_in(grid, p, memo)
        while moves:
            move = lowest(moves)
            move_start = i * layout.next_position + written * layout.next_move + first_cell(move) * layout.next_cell
            _write_outcomes(grid, replies, move, out, move_start, stride)
            if layout.features > _OUTCOME_COUNT:
                surroundings.write_surroundings(grid, p, move, out, move_start + _OUTCOME_COUNT * stride, stride)
            moves = rest(moves)
            written += 1
        # If the output has an axis of cells, write the `board` feature for every cell, and not only for legal moves.
        if layout.features > BOARD and layout.next_cell:
            for cell in range(grid.cells):
                # The first factor is -1 for the opponent's cells, and 1 for all others.
                orbs_there = (1 - 2 * has(p.theirs, cell)) * min(orbs_at(p, cell), 3)
                out[np.uint64(start + BOARD * stride + cell * layout.next_cell)] = orbs_there
    return written
