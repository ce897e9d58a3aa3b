"""The features of each legal move. The first 87 say what it leads to, as counts of two boards.

    the position  --the move-->  the board after the move  --the reply-->  the board after the reply

The reply is the explosion that most lowers the mover's lead in orbs, or a pass if none does more than a quiet move
would. If several tie, their counts are averaged, so that no direction on the board is favoured. No other move is
played: what a chain threatens is read off the board, by `chains.py`.

Saved models depend on the order and the meaning of these numbers. docs/environment.md describes each.
"""

from typing import Any, NamedTuple

import numpy as np

from . import surroundings
from .cells import Cells, count, first_cell, has, lowest, nothing, read, rest
from .chains import dragged_along, levels, linked
from .columns import CELL, UNITS, Column, add, place_of
from .compiler import inlined, integer, routine
from .game import Bitboard, Grid, legal, loaded, lost, near_loaded, neighbours, orbs, orbs_at, play, steps, swapped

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
_REPLY_TAKES, _SIDES = map(NAMES.index, ("reply_takes", "reply_my_loaded"))


class _Chain(NamedTuple):
    """The chain that would take most orbs. Chains that tie count as one."""

    exploding: Cells
    hit: Cells
    orbs: int
    second: int  # the orbs that the next best takes
    reach: Cells  # holds all the prey that any of the chains would hit


@inlined
def _rim(grid: Grid) -> Cells:
    east, west, south, north = steps(grid, read(grid.all))
    return read(grid.all) & ~(east & west & south & north)


@inlined
def _lead(p: Bitboard) -> int:
    return orbs(p, p.mine) - orbs(p, p.theirs)


@inlined
def _pairs(grid: Grid, these: Cells, those: Cells) -> int:
    east, west, south, north = steps(grid, these)
    odd, most = east ^ west ^ south, (east & west) | (south & (east ^ west))  # three sets added, as two digits
    return count(odd & those) + 2 * count(most & those) + count(north & those)


@inlined
def _better(best: _Chain, exploding: Cells, hit: Cells, taken: int) -> _Chain:
    """`best`, with one more chain looked at. It has no branch, since the processor could not guess it."""
    none, beats, counts = nothing(hit), taken > best.orbs, (taken >= best.orbs) & (taken > 0)
    return _Chain(
        (none if beats else best.exploding) | (exploding if counts else none),
        (none if beats else best.hit) | (hit if counts else none),
        max(best.orbs, taken),
        max(best.second, min(best.orbs, taken)),
        best.reach | hit,
    )


@inlined
def _best_chain(grid: Grid, p: Bitboard, full: Cells, attacker: Cells, prey: Cells) -> _Chain:
    best, fuses = _Chain(nothing(full), nothing(full), integer(0), integer(0), nothing(full)), full & attacker
    # Most loaded cells have no loaded neighbour. Each of those is a chain by itself, and drags nothing along.
    lone = fuses & ~neighbours(grid, full)
    fuses, lone = fuses & ~lone, lone & neighbours(grid, prey)
    while lone:
        cell, lone = lowest(lone), rest(lone)
        hit = cell | neighbours(grid, cell)
        best = _better(best, cell, hit, orbs(p, hit & prey))
    while fuses:
        chain = linked(grid, full, lowest(fuses))
        fuses, exploding = fuses & ~chain, dragged_along(grid, p, full, chain)
        hit = exploding | neighbours(grid, exploding)
        best = _better(best, exploding, hit, orbs(p, hit & prey))
    return best


@inlined
def _threats(grid: Grid, p: Bitboard, chain: _Chain, other: _Chain) -> Threats:
    """Of the mover of `p`, whose best chain is `chain`. The opponent's is `other`."""
    full, by_two = loaded(grid, p), near_loaded(grid, p)[0]
    spared, safe = p.theirs & ~chain.hit, p.theirs & ~chain.reach
    # The cells that would then be loaded: those that were and are not spent, and those two short that are hit
    left = (full | (chain.hit & by_two)) & ~chain.exploding
    answer = _best_chain(grid, p, left, spared, p.mine | chain.hit) if chain.orbs else other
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
    mine, theirs = _best_chain(grid, p, full, p.mine, p.theirs), _best_chain(grid, p, full, p.theirs, p.mine)
    threats = _threats(grid, p, mine, theirs)
    add(column, first, threats)
    add(column, first + len(threats), _threats(grid, swapped(p), theirs, mine))


@inlined
def _side(grid: Grid, p: Bitboard) -> Side:
    (one, two, three), (their_one, their_two, _), rim = levels(grid, p, p.mine), levels(grid, p, p.theirs), _rim(grid)
    hot, warm = neighbours(grid, their_one), neighbours(grid, their_one | their_two)
    return Side(
        CELL * count(one), CELL * count(two), CELL * count(three),
        CELL * count(one & rim), CELL * count(two & rim), CELL * count(three & rim),
        _pairs(grid, one, one), CELL * _pairs(grid, one, two),  # the first meets each pair from both ends
        CELL * count(one & ~warm), CELL * count(two & ~hot), CELL * count(three & ~warm),
    )  # fmt: skip


@routine
def _add_shape(grid: Grid, p: Bitboard, column: Column) -> None:
    mine, theirs = _side(grid, p), _side(grid, swapped(p))
    (a1, a2, a3), (b1, b2, b3) = levels(grid, p, p.mine), levels(grid, p, p.theirs)
    contacts = Contacts(
        CELL * _pairs(grid, a1, b1), CELL * _pairs(grid, a1, b2), CELL * _pairs(grid, a2, b1),
        CELL * _pairs(grid, a2, b2), CELL * _pairs(grid, a1, b3), CELL * _pairs(grid, b1, a3), _lead(p),
    )  # fmt: skip
    add(column, _SIDES, mine)
    add(column, _SIDES + len(mine), theirs)
    add(column, _SIDES + 2 * len(mine), contacts)


@inlined
def _greediest(grid: Grid, p: Bitboard) -> tuple[Cells, int, bool]:
    """The mover's best explosions, how much more than a quiet move they gain, and whether one wins."""
    full, best, most, quiet = loaded(grid, p), nothing(p.mine), 0, _lead(p) + 1
    moves = p.mine & full & neighbours(grid, p.theirs | full)  # the others take nothing, and set nothing off
    while moves:
        move, moves = lowest(moves), rest(moves)
        after = play(grid, p, move)
        if lost(after):
            return nothing(best), 0, True
        gain = -_lead(after) - quiet
        if gain > most:
            best, most = move, gain
        elif gain == most and gain:
            best = best | move
    return best, most, False


@inlined
def _about(grid: Grid, p: Bitboard, move: Cells, wins: bool, loses: bool) -> Move:
    (explodes, loads, _), around, full = levels(grid, p, move), neighbours(grid, move), loaded(grid, p)
    if not p.mine and grid.opens_with_three:  # a first move's three orbs load its cell
        loads = move
    return Move(
        legal=1.0,
        wins=1.0 if wins else 0.0,
        loses=1.0 if loses else 0.0,
        mass=(4 - count(move & read(grid.threes)) - 2 * count(move & read(grid.pairs))) / 4,
        rim=float(count(move & _rim(grid))),
        empty=float(count(move & ~p.mine)),
        loads=float(count(loads)),
        explodes=float(count(explodes)),
        enemies=count(around & p.theirs) / 4,
        loaded_enemies=count(around & p.theirs & full) / 4,
        loaded_friends=count(around & p.mine & full) / 4,
    )


@routine
def _write_outcomes(grid: Grid, p: Bitboard, move: Cells, out: np.ndarray, start: int, stride: int) -> None:
    """A move that wins has only its `Move`, and one that loses has nothing about the reply."""
    one, unit = np.float32(1), np.float32(UNITS / grid.cells)
    plain, scaled = Column(out, start, stride, one), Column(out, start, stride, unit)
    after = play(grid, p, move)  # from the opponent's side
    if lost(after):
        add(plain, 0, _about(grid, p, move, True, False))
        return
    replies, gain, loses = _greediest(grid, after)
    board, ties = swapped(after), count(replies)
    add(plain, 0, _about(grid, p, move, False, loses))
    add(scaled, _GAINS, Gains(orbs(p, p.theirs) - orbs(board, board.theirs), _lead(board), gain))
    taken = place_of(plain, _REPLY_TAKES)
    out.flat[taken] = min(out.flat[taken], np.float32(LIMIT))
    _add_threats(grid, board, scaled, integer(_AFTER_MOVE))
    if not ties and not loses:
        for feature in range(_AFTER_MOVE, _AFTER_REPLY):
            add(plain, feature + _AFTER_REPLY - _AFTER_MOVE, (out.flat[place_of(plain, feature)],))
        _add_shape(grid, board, scaled)
    # A sum of three or more is the same in any order only if they are whole numbers, so those are scaled after it.
    share = unit / np.float32(max(1, ties))
    column = Column(out, start, stride, share if ties < 3 else one)
    while replies:
        board, replies = play(grid, after, lowest(replies)), rest(replies)
        _add_threats(grid, board, column, integer(_AFTER_REPLY))
        _add_shape(grid, board, column)
    for feature in range(_AFTER_REPLY, _OUTCOMES if ties >= 3 else 0):
        out.flat[place_of(plain, feature)] *= share


@inlined
def write_move(grid: Grid, p: Bitboard, move: Cells, features: int, out: np.ndarray, start: int, stride: int) -> None:
    """Add a legal move's first `features` to zeros in `out`, from the flat index `start` on and `stride` apart."""
    _write_outcomes(grid, p, move, out, start, stride)
    if features > _OUTCOMES:
        surroundings.write_surroundings(grid, p, move, out, start + _OUTCOMES * stride, stride)


@inlined
def moves_of(grid: Grid, p: Bitboard) -> Cells:
    """The cells that have features: none once a player has won, nor for one who waits for the other's first move."""
    return nothing(p.mine) if lost(p) or (p.mine and not p.theirs) else legal(grid, p)


@inlined
def _write_moves(grid: Grid, p: Bitboard, features: int, out: np.ndarray, row: int) -> None:
    start, moves = row * features * grid.cells, moves_of(grid, p)
    for at in range(start, start + features * grid.cells):
        out.flat[np.uint64(at)] = 0
    while moves:
        write_move(grid, p, lowest(moves), features, out, start + first_cell(moves), grid.cells)
        moves = rest(moves)


@inlined
def write_features(grid: Grid, p: Bitboard, out: np.ndarray, row: int) -> None:
    _write_moves(grid, p, integer(_OUTCOMES), out, row)


@inlined
def write_features_v2(grid: Grid, p: Bitboard, out: np.ndarray, row: int) -> None:
    """Its last plane is `observation="board"`, which has the illegal cells too."""
    _write_moves(grid, p, integer(COUNT), out, row)
    start = (row * COUNT + BOARD) * grid.cells
    for cell in range(grid.cells):
        sign = 1 - 2 * has(p.theirs, cell)
        out.flat[np.uint64(start + cell)] = sign * min(orbs_at(p, cell), 3)
