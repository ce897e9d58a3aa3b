"""The opponent's explosions in reply to each move of a position.

Orbs end up in the same cells in whichever order they are added and explode. So the board after a quiet move and a
reply is the board after the reply alone, with one more orb. Each reply is played out once for the position, and
not once for each move. That does not hold where the surplus is lost.
"""

from typing import NamedTuple

from .cells import Cells, lowest, nothing, read, rest
from .compiler import inlined
from .game import Bitboard, Grid, cascade, loaded, loses_surplus, lost, neighbours, orbs, place, play, settled, swapped
from .memos import Memo, slot_of


class Reply(NamedTuple):
    """An explosion, as it would go if the mover passed."""

    cell: Cells
    board: Bitboard  # from the replier's side, with every cell that it leaves alone as `theirs`, even an empty one


class Replies(NamedTuple):
    position: Bitboard  # before the move
    quiet: Cells  # the moves that add one orb and no more, if they commute with a reply
    memo: Memo  # of `Reply`


class Greediest(NamedTuple):
    cells: Cells  # the replies that tie for the largest gain
    gain: int  # in the lead in orbs, over that of a quiet move
    wins: bool


@inlined
def lead(p: Bitboard) -> int:
    return orbs(p, p.mine) - orbs(p, p.theirs)


@inlined
def replies_in(grid: Grid, p: Bitboard, memo: Memo) -> Replies:
    full = loaded(grid, p)
    explosions = full & p.theirs
    while explosions:
        memo[slot_of(explosions)] = Reply(nothing(full), p)
        explosions = rest(explosions)
    # A player's first move may be of three orbs.
    quiet = ~full if p.mine and not loses_surplus(grid) else nothing(full)
    return Replies(p, quiet, memo)


@inlined
def _after_a_pass(grid: Grid, replies: Replies, cell: Cells) -> Bitboard:
    slot = slot_of(cell)
    if replies.memo[slot].cell != cell:
        p = replies.position
        passed = Bitboard(p.ones, p.twos, p.fours, p.theirs, read(grid.all) & ~p.theirs)
        replies.memo[slot] = Reply(cell, cascade(grid, passed, cell))
    return replies.memo[slot].board


@inlined
def play_reply(grid: Grid, replies: Replies, move: Cells, after: Bitboard, cell: Cells) -> Bitboard:
    """`play(grid, after, cell)`, where `after` is the position after `move`, and `cell` is loaded."""
    if not move & replies.quiet:
        return play(grid, after, cell)
    alone = _after_a_pass(grid, replies, cell)
    spared = alone.theirs & after.theirs
    both = place(grid, alone, move)
    return swapped(settled(grid, Bitboard(both.ones, both.twos, both.fours, both.mine & ~spared, spared)))


@inlined
def greediest(grid: Grid, replies: Replies, move: Cells, after: Bitboard) -> Greediest:
    """The best explosions in `after`, which is the position after `move`."""
    full = loaded(grid, after)
    candidates = after.mine & full & neighbours(grid, after.theirs | full)  # others take and set off nothing
    quiet_lead = lead(after) + 1
    none = nothing(full)
    best = none
    most = 0
    while candidates:
        cell = lowest(candidates)
        candidates = rest(candidates)
        board = play_reply(grid, replies, move, after, cell)
        if lost(board):
            return Greediest(nothing(full), 0, True)
        gain = -lead(board) - quiet_lead
        best = (none if gain > most else best) | (cell if (gain >= most) & (gain > 0) else none)
        most = max(most, gain)
    return Greediest(best, most, False)
