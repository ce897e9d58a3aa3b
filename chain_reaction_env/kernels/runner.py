"""Games under way: whose turn it is, who has each seat, and how a game ends.

A seat belongs to the caller, to the random player or to one of the runner's agents. The random player moves
inside the kernels. An agent's turn leaves the game WAITING: Python gathers all such games, asks the agent about
them at once, and hands its moves to `reply`.
"""

import functools
from typing import NamedTuple

import numpy as np

from .chance import draw, pick
from .compiler import inlined, integer, kernel, routine
from .game import AnyBitboard, Grid, Row, legal
from .turns import accepts, gone, load, next_player, over, pay, play_cell, players, store

MAX_PLAYERS = 8
# A game's `status`. FORFEITED is by the player to move, and in an ABANDONED one only others than the caller are left.
PLAYING, WAITING, WON, FORFEITED, ABANDONED, TRUNCATED = range(6)
# In `seats`, where the runner's agents are 0 and up
CALLER = -1
RANDOM = -2


@functools.cache
def game_dtype(players: int) -> np.dtype:
    seats = (2 if players == 2 else MAX_PLAYERS,)  # few shapes, since each is compiled apart
    return np.dtype(
        [
            ("rng", "u8"),
            ("identity", "i8"),  # counts the games that this slot has held
            ("plies", "i4"),  # since its starting position
            ("max_moves", "i4"),
            ("seats", "i4", seats),
            ("points", "i1", seats),  # since they were last cleared: see `turns.pay`
            ("out", "u1"),  # a bit for each seat
            ("last_move", "i2"),
            ("random_move", "i2"),
            ("player", "i1"),
            ("status", "i1"),
            # The rest is for a learner's episodes.
            ("steps", "i4"),
            ("pool", "i4"),  # where its opponents begin in the lineup
            ("lot", "u4"),  # random, and fixed for the episode: it picks one of them
            ("opponent", "i2"),  # that one's index in the pool
            ("seat", "i1"),  # the learner's. If the caller has them all, the mover's
            ("closed", "?"),  # the learner has been told that it is over
            ("replaced", "?"),  # its last move was illegal, and a random one was played in its place
            ("refusal", "i1"),
        ],
        align=True,
    )


@functools.cache
def start_dtype(bitboard: np.dtype) -> np.dtype:
    return np.dtype([("position", bitboard), ("last_move", "i2"), ("player", "i1")], align=True)


@inlined
def _moved(grid: Grid, game: Row, p: AnyBitboard, cell: int) -> None:
    game.player = next_player(p, game.player)
    game.plies += 1
    game.last_move = cell
    if game.plies >= game.max_moves:
        game.status = TRUNCATED
    else:
        game.status = PLAYING if game.seats[game.player] == CALLER else WAITING
    if gone(p, game.player) != game.out:
        _see_out(game, players(grid, p), gone(p, game.player), over(p))


@routine
def _see_out(game: Row, seats: int, out: int, won: bool) -> None:
    pay(game.points, seats, game.out, out)
    game.out = out
    callers = 0
    for seat in range(seats):
        callers |= (game.seats[seat] == CALLER) << seat
    if won:
        game.status = WON
    elif callers and not callers & ~out:
        game.status = ABANDONED


@inlined
def forfeit(grid: Grid, bitboard: Row, game: Row) -> None:
    """End the game, and pay as if the player to move had gone out."""
    pay(game.points, players(grid, load(bitboard)), game.out, game.out | 1 << game.player)
    game.status = FORFEITED


@inlined
def clear_points(game: Row) -> None:
    for seat in range(len(game.points)):
        game.points[seat] = 0


@inlined
def play_ply(grid: Grid, bitboard: Row, game: Row, cell: int) -> None:
    """Play a legal move for whoever's turn it is. If the random player is next, it chooses but does not yet move."""
    p = play_cell(grid, load(bitboard), cell)
    store(bitboard, p)
    _moved(grid, game, p, cell)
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
    """Finish what `play_ply` or `begin` left. A batch is quicker if other games come between the two, since
    the processor then knows the move by the time that it must guess whether anything explodes."""
    while _randoms_turn(game):
        play_ply(grid, bitboard, game, integer(game.random_move))


@inlined
def begin(grid: Grid, bitboard: Row, game: Row, start: Row) -> None:
    """Start a new game in a slot whose seats are filled."""
    p = load(start.position)
    store(bitboard, p)
    game.identity += 1
    game.plies = 0
    game.player = start.player
    game.last_move = start.last_move
    game.out = gone(p, start.player)
    clear_points(game)
    game.status = PLAYING if game.seats[game.player] == CALLER else WAITING
    _let_random_choose(grid, game, p)


@kernel
def deal(grids: np.ndarray, bitboards: np.ndarray, games: np.ndarray, slots: np.ndarray, starts: np.ndarray) -> None:
    """Start a game in each of `slots`, from the corresponding one of `starts`."""
    for i, slot in enumerate(slots):
        begin(grids[0], bitboards[slot], games[slot], starts[i])
        let_random_move(grids[0], bitboards[slot], games[slot])


class Waiting(NamedTuple):
    """A row for each game that waits for an agent."""

    slots: np.ndarray
    bitboards: np.ndarray
    players: np.ndarray
    last_moves: np.ndarray
    noise: np.ndarray
    identities: np.ndarray


@kernel
def gather(bitboards: np.ndarray, games: np.ndarray, among: np.ndarray, agent: int, out: Waiting) -> int:
    """Describe the games `among` these slots that wait for `agent`. Return how many there are."""
    i = 0
    for slot in among:
        game = games[slot]
        if game.status == WAITING and game.seats[game.player] == agent:
            store(out.bitboards[i], load(bitboards[slot]))
            out.slots[i] = slot
            out.players[i] = game.player
            out.last_moves[i] = game.last_move
            out.noise[i] = draw(game)
            out.identities[i] = game.identity
            i += 1
    return i


@kernel
def reply(grids: np.ndarray, bitboards: np.ndarray, games: np.ndarray, slots: np.ndarray, cells: np.ndarray) -> int:
    """Play an agent's moves in `slots`. An illegal one forfeits its game. Return how many do."""
    forfeits = 0
    for i, slot in enumerate(slots):
        if accepts(grids[0], load(bitboards[slot]), cells[i]):
            play_ply(grids[0], bitboards[slot], games[slot], cells[i])
            let_random_move(grids[0], bitboards[slot], games[slot])
        else:
            games[slot].status = FORFEITED
            forfeits += 1
    return forfeits
