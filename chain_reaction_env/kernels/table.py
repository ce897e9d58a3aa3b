"""Games at a table: whose turn it is, who has each seat, and how a game ends.

A seat belongs to the caller, to the random player or to one of the table's agents. The random player moves
inside the kernels. An agent's turn leaves the game WAITING: Python gathers all such games, asks the agent about
them at once, and hands its moves to `reply`.
"""

import functools

import numpy as np

from .chance import draw, pick
from .compiler import inlined, integer, kernel
from .game import Grid, Position, Row, accepts, legal, load, lost, play_cell, store

# A game's `status`. WON is by the last mover, and FORFEITED by the player to move.
PLAYING, WAITING, WON, FORFEITED, TRUNCATED = range(5)
CALLER, RANDOM = -1, -2  # in `seats`, where the table's agents are 0 and up

GAME = np.dtype(
    [
        ("rng", "u8"),
        ("identity", "i8"),  # counts the games that this slot has held
        ("plies", "i4"),  # since its starting position
        ("max_moves", "i4"),
        ("seats", "i4", (2,)),
        ("last_move", "i2"),
        ("random_move", "i2"),
        ("player", "i1"),
        ("status", "i1"),
        # The rest is for a learner's episodes.
        ("steps", "i4"),
        ("pool", "i4"),  # where its opponents begin in the lineup
        ("lot", "u4"),  # random, and fixed for the episode: it picks one of them
        ("opponent", "i2"),  # that one's index in the pool
        ("seat", "i1"),  # the learner's. If the caller has both, the mover's
        ("closed", "?"),  # the learner has been told that it is over
        ("refusal", "i1"),
    ],
    align=True,
)


@functools.cache
def start_dtype(position: np.dtype) -> np.dtype:
    return np.dtype([("position", position), ("last_move", "i2"), ("player", "i1")], align=True)


@inlined
def _moved(game: Row, p: Position, cell: int) -> None:
    game.player ^= 1
    game.plies += 1
    game.last_move = cell
    if lost(p):
        game.status = WON
    elif game.plies >= game.max_moves:
        game.status = TRUNCATED
    else:
        game.status = PLAYING if game.seats[game.player] == CALLER else WAITING


@inlined
def play_ply(grid: Grid, position: Row, game: Row, cell: int) -> None:
    """Play a legal move for whoever's turn it is. If the random player is next, it chooses but does not yet move."""
    p = play_cell(grid, load(position), cell)
    store(position, p)
    _moved(game, p, cell)
    _let_random_choose(grid, game, p)


@inlined
def _randoms_turn(game: Row) -> bool:
    return game.status == WAITING and game.seats[game.player] == RANDOM


@inlined
def _let_random_choose(grid: Grid, game: Row, p: Position) -> None:
    if _randoms_turn(game):
        game.random_move = pick(draw(game), legal(grid, p))


@inlined
def let_random_move(grid: Grid, position: Row, game: Row) -> None:
    """Finish what `play_ply` or `begin` left. A batch is quicker if other games come between the two, since
    the processor then knows the move by the time that it must guess whether anything explodes."""
    while _randoms_turn(game):
        play_ply(grid, position, game, integer(game.random_move))


@inlined
def begin(grid: Grid, position: Row, game: Row, start: Row) -> None:
    """Start a new game in a slot whose seats are filled."""
    p = load(start.position)
    store(position, p)
    game.identity += 1
    game.plies, game.player, game.last_move = 0, start.player, start.last_move
    game.status = PLAYING if game.seats[game.player] == CALLER else WAITING
    _let_random_choose(grid, game, p)


@kernel
def deal(grids: np.ndarray, positions: np.ndarray, games: np.ndarray, slots: np.ndarray, starts: np.ndarray) -> None:
    """Start a game in each of `slots`, from the corresponding one of `starts`."""
    for i, slot in enumerate(slots):
        begin(grids[0], positions[slot], games[slot], starts[i])
        let_random_move(grids[0], positions[slot], games[slot])


@kernel
def gather(
    positions: np.ndarray,
    games: np.ndarray,
    among: np.ndarray,
    agent: int,
    slots: np.ndarray,
    rows: np.ndarray,
    players: np.ndarray,
    last_moves: np.ndarray,
    noise: np.ndarray,
    identities: np.ndarray,
) -> int:
    """Describe the games `among` these slots that wait for `agent`, in the last six arrays. Return how many."""
    i = 0
    for slot in among:
        game = games[slot]
        if game.status == WAITING and game.seats[game.player] == agent:
            store(rows[i], load(positions[slot]))
            slots[i], players[i], last_moves[i] = slot, game.player, game.last_move
            noise[i], identities[i] = draw(game), game.identity
            i += 1
    return i


@kernel
def reply(grids: np.ndarray, positions: np.ndarray, games: np.ndarray, slots: np.ndarray, cells: np.ndarray) -> int:
    """Play an agent's moves in `slots`. An illegal one forfeits its game. Return how many do."""
    forfeits = 0
    for i, slot in enumerate(slots):
        if accepts(grids[0], load(positions[slot]), cells[i]):
            play_ply(grids[0], positions[slot], games[slot], cells[i])
            let_random_move(grids[0], positions[slot], games[slot])
        else:
            games[slot].status = FORFEITED
            forfeits += 1
    return forfeits
