"""Episodes: the games of `runner.py`, as the learner sees them, with rewards and restarts.

The learner is the agent that is being trained. A seat is a player's number, and the learner's seats are marked CALLER.
A slot is a game's index in the batch. A game "waits" when Python must get a move from an opponent. An episode is
"closed" once the learner has been told that it is over. `runner.game_dtype` explains the fields of a game.
"""

from typing import NamedTuple

import numpy as np

from .cells import Cells, count, read
from .chance import below, draw, pick, random_raw
from .compiler import inlined, kernel, routine
from .game import AnyBitboard, Grid, Row, legal, orbs
from .runner import (
    ABANDONED,
    CALLER,
    FORFEITED,
    PLAYING,
    TRUNCATED,
    WAITING,
    WON,
    begin,
    clear_points,
    forfeit,
    let_random_move,
    play_ply,
)
from .turns import accepts, load, players, seats_out, seen_by
from .views import size_of, write_mask, write_observation

# Why a step refused an action. 0 means that it did not.
OUT_OF_RANGE, ILLEGAL, NEEDS_RESET = range(1, 4)
RAISE, LOSE, REPLACE = range(3)  # an illegal move is refused, loses the game, or is replaced by a random move
ANY_SEAT = -1  # the learner's seat is drawn at random for each episode
NO_LIMIT = 2**31 - 1  # the value of `max_steps` if episodes may have any length

# The fields of the record `Episodes.settings[0]`. That record also has the fields of a `views.View`, which say how to
# write observations.
SETTINGS = [
    ("max_steps", "i4"),
    ("seat", "i1"),  # the learner's seat, or ANY_SEAT
    ("illegal_move", "i1"),  # RAISE, LOSE or REPLACE
    ("next_step_autoreset", "?"),  # whether a step on a closed episode starts a new episode
]
# The lineup is the table of all opponents. A game draws its opponent from its pool, which is a slice of that table.
# Each episode has a random 32-bit number, `game.lot`, and gets the first opponent in the pool with `lot < limit`.
# For example, the limits 2**31 and 2**32 make two opponents equally likely.
LINEUP = np.dtype([("limit", "u8"), ("agent", "i8")], align=True)

# Signals are the small numbers that a step reports about each game. They are the rows of a single int8 array, which is
# quicker to create and pass than several arrays.
# - POINTS is the learner's reward times (players - 1), which is always a whole number: see `turns.pay`.
# - VICTORY is 1 if the learner has won.
# - TERMINATED and TRUNCATION are Gymnasium's `terminated` and `truncated`.
# - FORFEIT is 1 if the game was forfeited, or if the learner's illegal move was replaced.
# - SEAT is the learner's seat.
SIGNALS = range(6)
POINTS, VICTORY, TERMINATED, TRUNCATION, FORFEIT, SEAT = SIGNALS
REFUSED = -1  # what `step` returns if it refuses an action


class Outcome(NamedTuple):
    """What a step tells the learner about each game."""

    observations: np.ndarray  # (games, ...)
    masks: np.ndarray  # int8 (games, cells)
    signals: np.ndarray  # int8 (len(SIGNALS), games)


# The arrays in a vector environment's info, each with a row for every game: masks, seats, forfeits and opponents
Info = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
# The last observations and info of the games that have ended. The observations fill the first rows of their array. The
# info has a row for every game, with zeros for the games that have not ended.
Final = tuple[np.ndarray, Info]


class Episodes(NamedTuple):
    """All the state that lasts from one step to the next. `grids` and `settings` have one element each."""

    grids: np.ndarray  # the fixed facts of the board: see `game.make_grid`
    settings: np.ndarray
    bitboards: np.ndarray  # each game's position, in packed form
    games: np.ndarray  # each game's record, with its seats, points and status
    generators: np.ndarray  # a PCG64 generator for each game, which seeds that game's episodes
    starts: np.ndarray  # the positions from which an episode may start
    lineup: np.ndarray


@inlined
def _seat_opponent(game: Row, lineup: np.ndarray) -> None:
    """Use the game's lot to pick an opponent from its pool, and give that opponent all seats but the learner's."""
    row = game.pool
    while game.lot >= lineup[row].limit:
        row += 1
    game.opponent = row - game.pool
    for seat in range(len(game.seats)):
        game.seats[seat] = CALLER if seat == game.seat else lineup[row].agent


@inlined
def _begin(
    grid: Grid, seat: int, starts: np.ndarray, lineup: np.ndarray, bitboard: Row, game: Row, seed: np.uint64
) -> None:
    """Start an episode from `seed`: choose its starting position, the learner's seat and the opponent."""
    game.rng = seed
    game.lot = seed & np.uint64(0xFFFFFFFF)
    game.steps = 0
    game.closed = game.replaced = False
    start = starts[below(draw(game), len(starts))]
    p = load(start.position)
    game.seat = seat
    # Draw seats until the learner has one that is still in the game. `seats_out` gives a bit for each seat that is out.
    while game.seat == ANY_SEAT or (seats_out(p, start.player) >> game.seat) & 1:
        game.seat = below(draw(game), players(grid, p))
    _seat_opponent(game, lineup)
    begin(grid, bitboard, game, start)


@inlined
def _refusal(grid: Grid, settings: Row, bitboard: Row, game: Row, action: int) -> int:
    """The reason to refuse `action` in this game, or 0 if there is none."""
    if game.closed:
        return 0 if settings.next_step_autoreset else NEEDS_RESET
    if game.status == WAITING:  # the opponent failed or was interrupted
        return NEEDS_RESET
    if not 0 <= action < grid.cells:
        return OUT_OF_RANGE
    if settings.illegal_move != RAISE or game.status != PLAYING or accepts(grid, load(bitboard), action):
        return 0
    return ILLEGAL


@inlined
def _survives(grid: Grid, game: Row) -> bool:
    """Whether any of the learner's seats is still in the game. `game.out` has a bit for each seat that is not."""
    for seat in range(grid.players):
        if game.seats[seat] == CALLER and not (game.out >> seat) & 1:
            return True
    return False


@inlined
def _report(grid: Grid, settings: Row, bitboard: Row, game: Row, slot: int, out: Outcome) -> None:
    """Write the game's observation, mask and signals to `out`, and close the episode if it has ended."""
    signals = out.signals
    status = game.status
    # Opponents who move first can end a game during a reset, when `game.steps` is 0. A reset cannot report points or an
    # ending, so both are held back until the first step.
    points = game.points[game.seat] if game.steps else 0
    # A learner that plays every seat observes from the seat whose turn it is.
    if game.seats[game.player] == CALLER:
        game.seat = game.player
    p = seen_by(load(bitboard), game.player, game.seat)
    write_observation(settings, grid, p, out.observations, slot)
    # The mask holds the legal moves if the learner is to move (the status PLAYING), and otherwise it holds every cell.
    # `size_of` gives the number of cells.
    write_mask(size_of(grid, settings), legal(grid, p) if status == PLAYING else read(grid.all), out.masks, slot)
    terminated = WON <= status <= ABANDONED and game.steps > 0  # the range is WON, FORFEITED and ABANDONED
    truncated = (status == TRUNCATED and game.steps > 0) or game.steps >= settings.max_steps
    game.closed = terminated or truncated
    signals[POINTS, slot] = points
    signals[VICTORY, slot] = terminated and status == WON and _survives(grid, game)
    signals[TERMINATED, slot] = terminated
    signals[TRUNCATION, slot] = truncated
    signals[FORFEIT, slot] = (status == FORFEITED) | game.replaced
    signals[SEAT, slot] = game.seat


@routine
def _any_refused(grid: Grid, settings: Row, bitboards: np.ndarray, games: np.ndarray, actions: np.ndarray) -> bool:
    refused = False
    # Only the mode RAISE refuses illegal moves, so the other modes can start with a quick loop that ignores the boards.
    # The second loop is the full check. It runs only under RAISE, or if the quick loop finds something to refuse.
    if settings.illegal_move != RAISE:
        for slot in range(len(actions)):
            game = games[slot]
            # A negative action becomes huge when it is unsigned, so one comparison checks both ends of the range.
            outside = np.uint64(actions[slot]) >= np.uint64(grid.cells)
            # For two bools, `a > b` means `a and not b`.
            refused |= outside | (game.status == WAITING) | (game.closed > settings.next_step_autoreset)
        if not refused:
            return False
    refused = False
    for slot in range(len(actions)):
        game = games[slot]
        game.refusal = _refusal(grid, settings, bitboards[slot], game, actions[slot])
        refused |= game.refusal != 0
    return refused


@kernel
def any_refused(e: Episodes, actions: np.ndarray) -> bool:
    """Whether a step must be refused. If so, each game's `refusal` field says why."""
    return _any_refused(e.grids[0], e.settings[0], e.bitboards, e.games, actions)


@kernel
def step(e: Episodes, actions: np.ndarray, first: int, last: int, out: Outcome) -> int:
    """Play `actions` in the slots `range(first, last)`, and return how many of those games now wait for an opponent.

    The games that do not wait are reported in `out`. If the range covers all the slots, the actions are first checked
    as in `any_refused`. If any action is refused, the result is REFUSED and no game is changed.
    """
    grids, all_settings, bitboards, games, generators, starts, lineup = e
    grid = grids[0]
    settings = all_settings[0]
    covers_all_slots = last - first == len(actions)
    if covers_all_slots and _any_refused(grid, settings, bitboards, games, actions):
        return REFUSED
    waiting = 0
    # `max` tells the compiler that no slot is negative, so it drops the checks for negative indices.
    slots = range(max(first, 0), last)
    for slot in slots:
        bitboard = bitboards[slot]
        game = games[slot]
        if game.closed:  # only `next_step_autoreset` allows a step on a closed episode
            _begin(grid, settings.seat, starts, lineup, bitboard, game, random_raw(generators[slot]))
        else:
            if game.steps:  # the first step keeps any points that were paid during the reset
                clear_points(game)
            game.steps += 1
            if game.status == PLAYING:  # otherwise the game ended during the reset, and this step only reports that
                action = actions[slot]
                game.replaced = False
                if not accepts(grid, load(bitboard), action):
                    if settings.illegal_move == LOSE:
                        forfeit(grid, bitboard, game)
                        continue
                    # The mode is REPLACE, because under RAISE the step would have been refused.
                    action = pick(draw(game), legal(grid, load(bitboard)))
                    game.replaced = True
                play_ply(grid, bitboard, game, action)
    # The opponent `random` makes its moves in a second loop, because that is quicker: see `let_random_move`.
    for slot in slots:
        bitboard = bitboards[slot]
        game = games[slot]
        let_random_move(grid, bitboard, game)
        if game.status == WAITING:
            waiting += 1
        else:
            _report(grid, settings, bitboard, game, slot, out)
    return waiting


@kernel
def restart(e: Episodes, slots: np.ndarray, seeds: np.ndarray, out: Outcome) -> int:
    """Start new episodes in `slots`, and return how many of those games now wait for an opponent.

    The games that do not wait are reported in `out`. If `seeds` is empty, each game's generator supplies its seed.
    """
    grids, all_settings, bitboards, games, generators, starts, lineup = e
    grid = grids[0]
    settings = all_settings[0]
    waiting = 0
    for i in range(len(slots)):
        slot = slots[i]
        bitboard = bitboards[slot]
        game = games[slot]
        seed = seeds[i] if len(seeds) else random_raw(generators[slot])
        _begin(grid, settings.seat, starts, lineup, bitboard, game, seed)
        let_random_move(grid, bitboard, game)
        if game.status == WAITING:
            waiting += 1
        else:
            _report(grid, settings, bitboard, game, slot, out)
    return waiting


@kernel
def report(e: Episodes, slots: np.ndarray, out: Outcome) -> None:
    """Write the observations, masks and signals of the games in `slots` to `out`."""
    for i in range(len(slots)):
        slot = slots[i]
        _report(e.grids[0], e.settings[0], e.bitboards[slot], e.games[slot], slot, out)


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@inlined
def _clear(array: np.ndarray) -> None:
    for i in range(array.size):
        array.flat[i] = 0


@kernel
def keep_final(slots: np.ndarray, observations: np.ndarray, info: Info, final: Final) -> None:
    """Copy the observations and info of `slots` to `final`, before those games restart. NumPy would be far slower."""
    masks, seats, forfeits, opponents = info
    last_observations, (last_masks, last_seats, last_forfeits, last_opponents) = final
    _clear(last_masks)
    _clear(last_seats)
    _clear(last_forfeits)
    _clear(last_opponents)
    for i, slot in enumerate(slots):
        _copy(observations[slot], last_observations[i])
        _copy(masks[slot], last_masks[slot])
        last_seats[slot] = seats[slot]
        last_forfeits[slot] = forfeits[slot]
        last_opponents[slot] = opponents[slot]


@kernel
def note_restarts(games: np.ndarray, slots: np.ndarray, info: Info) -> None:
    """Update `info` after the games in `slots` have restarted."""
    _, seats, forfeits, opponents = info
    for slot in slots:
        seats[slot] = games[slot].seat
        forfeits[slot] = False
        opponents[slot] = games[slot].opponent


@kernel
def reseat(games: np.ndarray, lineup: np.ndarray) -> None:
    """Pick each game's opponent again from a new lineup, using the game's existing lot."""
    for game in games:
        _seat_opponent(game, lineup)


@kernel
def leads(
    grids: np.ndarray, bitboards: np.ndarray, games: np.ndarray, seats: np.ndarray, by_cells: bool, out: np.ndarray
) -> None:
    """Fill `out[slot]` with how far the player `seats[slot]` is ahead in that game.

    This lead is the player's orbs minus the other players' mean. If `by_cells`, cells are counted in place of orbs.
    """
    for slot, seat in enumerate(seats):
        p = seen_by(load(bitboards[slot]), games[slot].player, seat)
        out[slot] = _amount(p, p.mine, by_cells) - _amount(p, p.theirs, by_cells) / (grids[0].players - 1)


@inlined
def _amount(p: AnyBitboard, cells: Cells, by_cells: bool) -> int:
    """The number of `cells` if `by_cells`, and otherwise the number of orbs in them."""
    # `orbs` adds up only `p.ones` and `p.twos`, but a finished game can also have cells in `p.fours`.
    return count(cells) if by_cells else orbs(p, cells) + 4 * count(p.fours & cells)
