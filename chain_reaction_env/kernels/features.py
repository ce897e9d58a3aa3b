"""The features of each legal move. The first 87 say what it leads to, as counts of two boards.

    the position  --the move-->  the board after the move  --the reply-->  the board after the reply

The reply is the explosion that most lowers the mover's lead in orbs, or a pass if none does more than a quiet move
would. If several tie, their counts are averaged, so that no direction on the board is favoured. No other move is
played: what a chain threatens is read off the board, by `chains.py`.

Saved models depend on the order and the meaning of these numbers. docs/features.md describes each.
"""

from typing import Any, NamedTuple

import numpy as np

from . import surroundings
from .cells import Cells, count, first_cell, has, lowest, nothing, read, rest
from .chains import Chain, best_chains, levels
from .columns import CELL, UNITS, Column, add, place_of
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

LIMIT = 16  # there are under two pairs of neighbours for each cell. Only `reply_takes` must be held to it


class Move(NamedTuple):
    """Each runs from 0 to 1."""

    legal: float
    wins: float
    loses: float
    mass: float
    rim: float
    empty: float
    loads: float
    explodes: float
    enemies: float
    loaded_enemies: float
    loaded_friends: float


class Gains(NamedTuple):
    """In orbs."""

    move_takes: int
    move_lead: int
    reply_takes: int


class Threats(NamedTuple):
    """What one side's chains could do to the other."""

    orbs: int
    second: int
    cells: int
    size: int
    spared: int
    wipes_out: int
    answer: int
    loaded_left: int
    safe_orbs: int
    safe_loaded: int
    safe_front: int


class Side(NamedTuple):
    """One side's cells, by how many orbs they are short of exploding."""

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
    """Neighbours of the two sides: the mover's cell is the first number short, and the opponent's the second."""

    contact_1_1: int
    contact_1_2: int
    contact_2_1: int
    contact_2_2: int
    contact_1_3: int
    contact_3_1: int
    reply_lead: int


def _named(prefix: str, group: Any) -> list[str]:
    return [f"{side}_{prefix}{name}" for side in ("my", "their") for name in group._fields]


NAMES = (
    *Move._fields,
    *Gains._fields,
    *(f"move_{name}" for name in _named("threat_", Threats)),
    *(f"reply_{name}" for name in _named("threat_", Threats)),
    *(f"reply_{name}" for name in _named("", Side)),
    *Contacts._fields,
    *surroundings.NAMES,
)
COUNT = len(NAMES)
BOARD = NAMES.index("board")
_OUTCOMES = COUNT - len(surroundings.NAMES)
COUNTS = {"features": _OUTCOMES, "features-v2": COUNT}  # each kind of observation has the first so many
_GAINS, _AFTER_MOVE, _AFTER_REPLY = map(NAMES.index, ("move_takes", "move_my_threat_orbs", "reply_my_threat_orbs"))
_LOSES, _REPLY_TAKES, _SIDES = map(NAMES.index, ("loses", "reply_takes", "reply_my_loaded"))


@inlined
def _rim(grid: Grid) -> Cells:
    east, west, south, north = steps(grid, read(grid.all))
    return read(grid.all) & ~(east & west & south & north)


@inlined
def _pairs(grid: Grid, these: Cells, those: Cells) -> int:
    """The pairs of neighbours with a cell in each set. The sets are the same, or have no cell in common."""
    this_east, _, this_south, _ = steps(grid, these)
    that_east, _, that_south, _ = steps(grid, those)
    across = (this_east & those) | (that_east & these)
    along = (this_south & those) | (that_south & these)
    return count(across) + count(along)


@inlined
def _threats(grid: Grid, p: Bitboard, chain: Chain, other: Chain) -> Threats:
    """Of the mover of `p`, whose best chain is `chain`. The opponent's is `other`."""
    full = loaded(grid, p)
    by_two = near_loaded(grid, p)[0]
    spared = p.theirs & ~chain.hit
    safe = p.theirs & ~chain.reach
    # The cells that would then be loaded: those that were and are not spent, and those two short that are hit
    left = (full | (chain.hit & by_two)) & ~chain.exploding
    answer = best_chains(grid, p, left, spared, p.mine | chain.hit) if chain.orbs else other
    return Threats(
        chain.orbs,
        chain.second,
        CELL * count(chain.hit & p.theirs),
        CELL * count(chain.exploding),
        orbs(p, spared),
        0 if spared or not p.theirs else grid.cells,
        answer.orbs,
        CELL * count(left & spared & ~answer.exploding),
        orbs(p, safe),
        CELL * count(safe & full),
        CELL * count(safe & by_two & ~full & neighbours(grid, p.mine)),
    )


@routine
def _add_threats(grid: Grid, p: Bitboard, column: Column, first: int) -> None:
    full = loaded(grid, p)
    mine = best_chains(grid, p, full, p.mine, p.theirs)
    theirs = best_chains(grid, p, full, p.theirs, p.mine)
    threats = _threats(grid, p, mine, theirs)
    add(column, first, threats)
    add(column, first + len(threats), _threats(grid, swapped(p), theirs, mine))


@inlined
def _side(grid: Grid, p: Bitboard) -> Side:
    one, two, three = levels(grid, p, p.mine)
    their_one, their_two, _ = levels(grid, p, p.theirs)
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
    one, two, three = levels(grid, p, p.mine)
    their_one, their_two, their_three = levels(grid, p, p.theirs)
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
def _add_shape(grid: Grid, p: Bitboard, column: Column) -> None:
    mine = _side(grid, p)
    add(column, _SIDES, mine)
    add(column, _SIDES + len(mine), _side(grid, swapped(p)))
    add(column, _SIDES + 2 * len(mine), _contacts(grid, p))


@inlined
def _about(grid: Grid, p: Bitboard, move: Cells, wins: bool) -> Move:
    explodes, loads, _ = levels(grid, p, move)
    around = neighbours(grid, move)
    full = loaded(grid, p)
    if not p.mine and grid.opens_with_three:  # a first move's three orbs load its cell
        loads = move
    return Move(
        legal=1.0,
        wins=1.0 if wins else 0.0,
        loses=0.0,  # until the replies are known
        mass=(4 - count(move & read(grid.threes)) - 2 * count(move & read(grid.pairs))) / 4,
        rim=float(count(move & _rim(grid))),
        empty=float(count(move & ~p.mine)),
        loads=float(count(loads)),
        explodes=float(count(explodes)),
        enemies=count(around & p.theirs) / 4,
        loaded_enemies=count(around & p.theirs & full) / 4,
        loaded_friends=count(around & p.mine & full) / 4,
    )


@pasted
def _add_replies(grid: Grid, replies: Replies, move: Cells, after: Bitboard, tied: Cells, scaled: Column) -> None:
    """The mean over the replies `tied`. A sum of three is the same in any order only if they are whole numbers."""
    ties = count(tied)
    share = scaled.weight / np.float32(ties)
    scales_afterwards = ties >= 3
    column = Column(scaled.out, scaled.start, scaled.stride, np.float32(1) if scales_afterwards else share)
    while tied:
        board = play_reply(grid, replies, move, after, lowest(tied))
        _add_threats(grid, board, column, integer(_AFTER_REPLY))
        _add_shape(grid, board, column)
        tied = rest(tied)
    if scales_afterwards:
        for feature in range(_AFTER_REPLY, _OUTCOMES):
            column.out.flat[place_of(column, feature)] *= share


@pasted
def _add_pass(grid: Grid, board: Bitboard, scaled: Column) -> None:
    """The board after a pass has the same threats as that after the move."""
    out = scaled.out
    for i in range(_AFTER_REPLY - _AFTER_MOVE):
        out.flat[place_of(scaled, _AFTER_REPLY + i)] = out.flat[place_of(scaled, _AFTER_MOVE + i)]
    _add_shape(grid, board, scaled)


@pasted
def _write_outcomes(grid: Grid, replies: Replies, move: Cells, out: np.ndarray, start: int, stride: int) -> None:
    """A move that wins has only its `Move`, and one that loses has nothing about the reply."""
    p = replies.position
    plain = Column(out, start, stride, np.float32(1))
    scaled = Column(out, start, stride, np.float32(UNITS / grid.cells))
    after = play(grid, p, move)  # from the opponent's side
    add(plain, 0, _about(grid, p, move, lost(after)))
    if lost(after):
        return
    board = swapped(after)
    reply = greediest(grid, replies, move, after)
    taken = orbs(p, p.theirs) - orbs(board, board.theirs)
    out.flat[place_of(plain, _LOSES)] = reply.wins
    add(scaled, _GAINS, Gains(taken, lead(board), reply.gain))
    reply_takes = place_of(plain, _REPLY_TAKES)
    out.flat[reply_takes] = min(out.flat[reply_takes], np.float32(LIMIT))
    _add_threats(grid, board, scaled, integer(_AFTER_MOVE))
    if reply.cells:
        _add_replies(grid, replies, move, after, reply.cells, scaled)
    elif not reply.wins:
        _add_pass(grid, board, scaled)


@inlined
def moves_of(grid: Grid, p: Bitboard) -> Cells:
    """The cells that have features: none once a player has won, nor for one who waits for the other's first move."""
    return nothing(p.mine) if lost(p) or (p.mine and not p.theirs) else legal(grid, p)


# How many features there are, and how far each step leads in the flat array that receives them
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
    """The features of the `chosen` positions' moves, or of those in their sets `wanted`. Return how many moves.

    No other kernel may call this, or what it calls. Numba would spend seconds on that code again for each caller.
    """
    grid = grids[0]
    layout = layouts[0]
    stride = layout.next_feature
    memo = new_memo(Reply(read(grid.all), load(bitboards[0])))
    done = 0
    for i in chosen:
        p = load(bitboards[i])
        moves = moves_of(grid, p) & read(wanted[i].cells) if len(wanted) else moves_of(grid, p)
        start = i * layout.next_position + done * layout.next_move
        for at in range(start, start + layout.next_position + count(moves) * layout.next_move):
            out[np.uint64(at)] = 0
        replies = replies_in(grid, p, memo)
        while moves:
            move = lowest(moves)
            at = i * layout.next_position + done * layout.next_move + first_cell(move) * layout.next_cell
            _write_outcomes(grid, replies, move, out, at, stride)
            if layout.features > _OUTCOMES:
                surroundings.write_surroundings(grid, p, move, out, at + _OUTCOMES * stride, stride)
            moves = rest(moves)
            done += 1
        if layout.features > BOARD and layout.next_cell:  # that plane has the illegal cells too
            for cell in range(grid.cells):
                orbs_there = (1 - 2 * has(p.theirs, cell)) * min(orbs_at(p, cell), 3)
                out[np.uint64(start + BOARD * stride + cell * layout.next_cell)] = orbs_there
    return done
