"""The opponent's explosions in reply to each move of a position.

The mover is the player who makes the move, and the replier is the opponent. A reply is a move on one of the replier's
loaded cells, which are the cells that one more orb would explode.

A quiet move adds one orb and explodes nothing. The order of additions and explosions does not affect where the orbs
end up. So the board after a quiet move and a reply can be found by playing the reply alone, and then adding the move's
orb. Each reply is therefore played out once for the position, instead of once for each move. This shortcut does not
work under rules in which an exploding cell loses its surplus orbs.
"""

from typing import NamedTuple

from .cells import Cells, empty_set_like, lowest, read, rest
from .compiler import inlined
from .game import Bitboard, Grid, cascade, loaded, loses_surplus, lost, neighbours, orbs, place, play, settled, swapped
from .memos import Memo, slot_of


class Reply(NamedTuple):
    """The result of one of the opponent's explosions, if the mover had passed."""

    cell: Cells  # the reply, as a set of one cell. The empty set marks an unused slot of the memo
    # The board is seen from the replier's side. Its set `theirs` holds the mover's cells and the empty cells, except
    # those that the explosion reaches.
    board: Bitboard


class Replies(NamedTuple):
    """What the replies to all the moves of one position share."""

    position: Bitboard  # before the move
    quiet: Cells  # the moves that only add one orb, or the empty set if the shortcut above does not work
    memo: Memo  # a cache that holds a `Reply` for each explosion that has been played out


class Greediest(NamedTuple):
    """The replies that gain the most orbs, and whether any reply wins."""

    cells: Cells  # the replies that tie for the largest gain
    gain: int  # the replier's lead in orbs after such a reply, minus its lead if it made a quiet move instead
    wins: bool


@inlined
def lead(p: Bitboard) -> int:
    """The orbs of the player to move in `p`, minus the other player's orbs."""
    return orbs(p, p.mine) - orbs(p, p.theirs)


@inlined
def replies_in(grid: Grid, p: Bitboard, memo: Memo) -> Replies:
    """Prepare the `Replies` of a position, and mark the memo's slots for the opponent's explosions as empty."""
    all_loaded = loaded(grid, p)
    their_loaded = all_loaded & p.theirs
    while their_loaded:
        memo[slot_of(their_loaded)] = Reply(empty_set_like(all_loaded), p)  # `p` is only a placeholder
        their_loaded = rest(their_loaded)
    # `p.mine` is empty before a player's first move. That move may place three orbs, so it never counts as quiet.
    quiet = ~all_loaded if (p.mine and not loses_surplus(grid)) else empty_set_like(all_loaded)
    return Replies(p, quiet, memo)


@inlined
def _after_a_pass(grid: Grid, replies: Replies, cell: Cells) -> Bitboard:
    """The board if the mover passes and the opponent plays `cell`. The result is cached in the memo."""
    slot = slot_of(cell)
    if replies.memo[slot].cell != cell:
        p = replies.position
        # `passed` is seen from the replier's side. The empty cells count as the mover's, so that the result shows which
        # of them the explosion reaches.
        passed = Bitboard(p.ones, p.twos, p.fours, p.theirs, read(grid.all) & ~p.theirs)
        replies.memo[slot] = Reply(cell, cascade(grid, passed, cell))
    return replies.memo[slot].board


@inlined
def play_reply(grid: Grid, replies: Replies, move: Cells, after: Bitboard, cell: Cells) -> Bitboard:
    """The same result as `play(grid, after, cell)`, but quicker if `move` is quiet.

    `after` is the position after `move`. `cell` is the reply, and must be a loaded cell.
    """
    if not move & replies.quiet:
        return play(grid, after, cell)
    alone = _after_a_pass(grid, replies, cell)  # the board after the reply alone, without the move
    spared = alone.theirs & after.theirs  # the mover's cells that the reply alone does not reach
    placed = place(grid, alone, move)
    # `place` has given the move's cell to the replier. Give it back to the mover if it is in `spared`.
    board = Bitboard(placed.ones, placed.twos, placed.fours, placed.mine & ~spared, spared)
    return swapped(settled(grid, board))  # the move's orb may cause further explosions


@inlined
def greediest(grid: Grid, replies: Replies, move: Cells, after: Bitboard) -> Greediest:
    """Find the replier's best explosions. `after` is the position after `move`, seen from the replier's side."""
    all_loaded = loaded(grid, after)
    # An explosion can take orbs only if it starts beside one of the mover's cells, or beside another loaded cell.
    candidates = after.mine & all_loaded & neighbours(grid, after.theirs | all_loaded)
    quiet_lead = lead(after) + 1  # the replier's lead if it makes a quiet move
    none = empty_set_like(all_loaded)
    best = none
    best_gain = 0
    while candidates:
        cell = lowest(candidates)
        candidates = rest(candidates)
        board = play_reply(grid, replies, move, after, cell)
        if lost(board):
            return Greediest(empty_set_like(all_loaded), 0, True)  # the reply wins, so no gain is counted
        gain = -lead(board) - quiet_lead  # `board` is seen from the mover's side, so `lead(board)` is negated
        # A reply that gains more than `best_gain` replaces `best`. One that ties joins `best`, unless its gain is 0.
        still_best = none if gain > best_gain else best
        is_among_best = (gain >= best_gain) & (gain > 0)
        best = still_best | (cell if is_among_best else none)
        best_gain = max(best_gain, gain)
    return Greediest(best, best_gain, False)
