"""Games under way: whose turn it is, who has each seat, and how a game ends.

The runner is the Python code that plays a batch of games with these kernels (compiled functions). A slot is a game's
index in the batch, and a seat is a player's number. Each seat belongs to one of three kinds of player:

- The caller, such as a learner, passes its moves in. On its turn the game's status is PLAYING.
- The random player moves inside the kernels. On its turn the game is WAITING, but only until `let_random_move` has run.
- An agent's turn leaves the game WAITING. The runner gathers all the games that wait for that agent. The agent chooses
  a move for each of them in one call, and the runner passes those moves to `reply`.
"""

import functools
from typing import NamedTuple

import numpy as np

from .chance import draw, pick
from .compiler import inlined, integer, kernel, routine
from .game import AnyBitboard, Grid, Row, legal
from .turns import accepts, load, next_player, over, pay, play_cell, players, seats_out, store

MAX_PLAYERS = 8
# The values of a game's `status`. FORFEITED means that the player to move has forfeited. ABANDONED means that all the
# caller's seats are out, although other players are still in the game.
PLAYING, WAITING, WON, FORFEITED, ABANDONED, TRUNCATED = range(6)
# Special values in a game's `seats`. The runner's agents are numbered from 0.
CALLER = -1
RANDOM = -2


@functools.cache
def game_dtype(players: int) -> np.dtype:
    # The shape of a field with an entry for each seat. Numba compiles again for each shape, so we use only two shapes.
    per_seat = (2 if players == 2 else MAX_PLAYERS,)
    return np.dtype(
        [
            ("rng", "u8"),  # the state of this game's random numbers: see `chance.draw`
            ("identity", "i8"),  # counts the games that this slot has held
            ("plies", "i4"),  # the moves played since the starting position
            ("max_moves", "i4"),
            ("seats", "i4", per_seat),  # who has each seat: CALLER, RANDOM or the number of an agent
            ("points", "i1", per_seat),  # each seat's rewards since `clear_points` last ran: see `turns.pay`
            ("out", "u1"),  # a bit for each seat that is out, which means that it has lost all its orbs
            ("last_move", "i2"),
            ("random_move", "i2"),  # the move that the random player has chosen but not yet played
            ("player", "i1"),  # the seat to move
            ("status", "i1"),
            # The remaining fields are for a learner's episodes.
            ("steps", "i4"),  # the learner's steps in this episode
            ("pool", "i4"),  # the first row of this game's pool of opponents: see `episodes.LINEUP`
            ("lot", "u4"),  # a random number, fixed for the episode, that picks an opponent from the pool
            ("opponent", "i2"),  # that opponent's index in the pool
            ("seat", "i1"),  # the learner's seat. If the learner has every seat, this is the seat to move
            ("closed", "?"),  # the learner has been told that the episode is over
            ("replaced", "?"),  # the learner's last move was illegal, and a random move was played instead
            ("refusal", "i1"),  # why a step refused the action: see `episodes.any_refused`
        ],
        align=True,
    )


@functools.cache
def start_dtype(bitboard: np.dtype) -> np.dtype:
    return np.dtype([("position", bitboard), ("last_move", "i2"), ("player", "i1")], align=True)


@inlined
def _record_move(grid: Grid, game: Row, p: AnyBitboard, cell: int) -> None:
    """Update the game's record after the move `cell`, which led to the position `p`."""
    game.player = next_player(p, game.player)
    game.plies += 1
    game.last_move = cell
    if game.plies >= game.max_moves:
        game.status = TRUNCATED
    else:
        game.status = PLAYING if game.seats[game.player] == CALLER else WAITING
    if seats_out(p, game.player) != game.out:  # the move has put a player out
        _record_players_out(game, players(grid, p), seats_out(p, game.player), over(p))


@routine
def _record_players_out(game: Row, seat_count: int, out: int, is_won: bool) -> None:
    """Record who is now out, pay the points, and end the game if it is won or abandoned.

    `out` has a bit for each seat that is out.
    """
    pay(game.points, seat_count, game.out, out)
    game.out = out
    callers = 0  # a bit for each of the caller's seats
    for seat in range(seat_count):
        callers |= (game.seats[seat] == CALLER) << seat
    if is_won:
        game.status = WON
    elif callers and not (callers & ~out):  # the caller has seats, and all of them are out
        game.status = ABANDONED


@inlined
def forfeit(grid: Grid, bitboard: Row, game: Row) -> None:
    """End the game, and pay points as if the player to move had gone out."""
    pay(game.points, players(grid, load(bitboard)), game.out, game.out | (1 << game.player))
    game.status = FORFEITED


@inlined
def clear_points(game: Row) -> None:
    for seat in range(len(game.points)):
        game.points[seat] = 0


@inlined
def play_ply(grid: Grid, bitboard: Row, game: Row, cell: int) -> None:
    """Play a legal move for the player to move.

    If the random player is next, it chooses its move now, and `let_random_move` plays that move later.
    """
    p = play_cell(grid, load(bitboard), cell)
    store(bitboard, p)
    _record_move(grid, game, p, cell)
    _let_random_choose(grid, game, p)


@inlined
def _randoms_turn(game: Row) -> bool:
    return game.status == WAITING and game.seats[game.player] == RANDOM


@inlined
def _let_random_choose(grid: Grid, game: Row, p: AnyBitboard) -> None:
    if _randoms_turn(game):
        game.random_move = pick(draw(game), legal(grid, p))


@inlined
def let_random_move(grid: Grid, bitboard: Row, game: Row) -> None:
    """Play the move that the random player chose in `play_ply` or `begin`. Repeat while it is the random player's turn.

    Choosing and playing are separate steps for speed. If a move were played at once, the processor would have to wait
    for the choice. A batch hides that wait by handling other games between the two steps.
    """
    while _randoms_turn(game):
        play_ply(grid, bitboard, game, integer(game.random_move))


@inlined
def begin(grid: Grid, bitboard: Row, game: Row, start: Row) -> None:
    """Start a new game from `start`. `game.seats` must already say who has each seat."""
    p = load(start.position)
    store(bitboard, p)
    game.identity += 1
    game.plies = 0
    game.player = start.player
    game.last_move = start.last_move
    game.out = seats_out(p, start.player)
    clear_points(game)
    game.status = PLAYING if game.seats[game.player] == CALLER else WAITING
    _let_random_choose(grid, game, p)


@kernel
def deal(grids: np.ndarray, bitboards: np.ndarray, games: np.ndarray, slots: np.ndarray, starts: np.ndarray) -> None:
    """Start a game in each of `slots`, from the corresponding row of `starts`."""
    for i, slot in enumerate(slots):
        begin(grids[0], bitboards[slot], games[slot], starts[i])
        let_random_move(grids[0], bitboards[slot], games[slot])


class Waiting(NamedTuple):
    """A row for each game that waits for an agent."""

    slots: np.ndarray
    bitboards: np.ndarray
    players: np.ndarray
    last_moves: np.ndarray
    noise: np.ndarray  # 64 random bits for the agent to use
    identities: np.ndarray  # each game's `identity`, which changes when a new game starts in its slot


@kernel
def gather(bitboards: np.ndarray, games: np.ndarray, among: np.ndarray, agent: int, out: Waiting) -> int:
    """Fill `out` with the games that wait for `agent`, and return how many there are.

    Only the slots listed in `among` are looked at.
    """
    found = 0
    for slot in among:
        game = games[slot]
        if game.status == WAITING and game.seats[game.player] == agent:
            store(out.bitboards[found], load(bitboards[slot]))
            out.slots[found] = slot
            out.players[found] = game.player
            out.last_moves[found] = game.last_move
            out.noise[found] = draw(game)
            out.identities[found] = game.identity
            found += 1
    return found


@kernel
def reply(grids: np.ndarray, bitboards: np.ndarray, games: np.ndarray, slots: np.ndarray, cells: np.ndarray) -> int:
    """Play an agent's moves in `slots`. Mark a game as forfeited if its move is illegal, and count those games."""
    forfeits = 0
    for i, slot in enumerate(slots):
        if accepts(grids[0], load(bitboards[slot]), cells[i]):
            play_ply(grids[0], bitboards[slot], games[slot], cells[i])
            let_random_move(grids[0], bitboards[slot], games[slot])
        else:
            games[slot].status = FORFEITED
            forfeits += 1
    return forfeits
