"""Episodes: a learner's move, the opponent's reply, rewards and restarts, for many games in one call.

A random opponent replies inside the kernel. For any other the kernels leave the game WAITING, and the caller
asks the opponent about all such games at once and hands its moves to `reply`.
"""

import numpy as np

from .chance import below, draw, pick
from .compiler import inlined, integer, kernel, routine
from .game import Grid, Record, accepts, legal, load, lost, play_cell, store, swapped
from .views import write_mask, write_observation

# An episode's `status`
PLAYING, WAITING, WON, LOST, FORFEITED, TRUNCATED = range(6)
# Why `step` refused an action
OUT_OF_RANGE, ILLEGAL, NEEDS_RESET = range(1, 4)
ANY_SEAT = -1

EPISODE = np.dtype(
    [
        ("rng", "u8"),
        ("plies", "i8"),
        ("steps", "i8"),
        ("last_move", "i2"),
        ("seat", "i1"),
        ("player", "i1"),
        ("status", "i1"),
        ("closed", "?"),  # the learner has been told that it is over
        ("refusal", "i1"),
    ],
    align=True,
)

SETTINGS = np.dtype(
    [
        ("max_moves", "i8"),
        ("seat", "i1"),
        ("both_sides", "?"),
        ("random_opponent", "?"),
        ("forfeit", "?"),
        ("restart_closed", "?"),
    ],
    align=True,
)

# What a step tells the learner. Rows of one array, which is quicker to make and pass than several.
REWARD, TERMINATED, TRUNCATION, FORFEIT, SEAT = range(5)
REFUSED = -1


@routine
def _move(grid: Grid, settings: Record, position: Record, episode: Record, cell: int) -> None:
    """Play a legal move for whoever's turn it is, and a random opponent's reply to it."""
    p = load(position)
    while True:
        p = play_cell(grid, p, cell)
        by_learner = episode.player == episode.seat
        episode.player ^= 1
        episode.plies += 1
        if settings.both_sides:
            episode.seat = episode.player
        if lost(p):
            episode.status = WON if by_learner else LOST
        elif episode.plies >= settings.max_moves:
            episode.status = TRUNCATED
        else:
            episode.status = PLAYING if episode.player == episode.seat else WAITING
        if not (episode.status == WAITING and settings.random_opponent):
            break
        cell = pick(draw(episode), legal(grid, p))
    episode.last_move = cell
    store(position, p)


@routine
def _begin(
    grid: Grid, settings: Record, position: Record, episode: Record, starts: np.ndarray, players: np.ndarray
) -> None:
    start = below(draw(episode), len(starts))
    p = load(starts[start])
    store(position, p)
    episode.player = players[start]
    episode.plies = episode.steps = 0
    episode.last_move = -1
    episode.closed = False
    if settings.both_sides:
        episode.seat = episode.player
    else:
        episode.seat = below(draw(episode), integer(2)) if settings.seat == ANY_SEAT else settings.seat
    episode.status = PLAYING if episode.player == episode.seat else WAITING
    if episode.status == WAITING and settings.random_opponent:
        _move(grid, settings, position, episode, pick(draw(episode), legal(grid, p)))


@inlined
def _refusal(grid: Grid, settings: Record, position: Record, episode: Record, action: int) -> int:
    if episode.closed:
        return 0 if settings.restart_closed else NEEDS_RESET
    if episode.status == WAITING:  # the opponent failed or was interrupted
        return NEEDS_RESET
    if not 0 <= action < grid.cells:
        return OUT_OF_RANGE
    if settings.forfeit or episode.status != PLAYING or accepts(grid, load(position), action):
        return 0
    return ILLEGAL


@routine
def _report(
    grid: Grid,
    position: Record,
    episode: Record,
    blank: np.ndarray,
    observation: np.ndarray,
    mask: np.ndarray,
    signals: np.ndarray,
) -> None:
    p, status = load(position), episode.status
    write_observation(grid, p if episode.player == episode.seat else swapped(p), blank, observation)
    write_mask(grid, p, status != PLAYING, mask)
    # An opponent can win with its move at reset. The first step then reports it.
    episode.closed = status > WAITING and episode.steps > 0
    signals[REWARD] = episode.closed * ((status == WON) - (status == LOST) - (status == FORFEITED))
    signals[TERMINATED] = episode.closed and status != TRUNCATED
    signals[TRUNCATION] = episode.closed and status == TRUNCATED
    signals[FORFEIT] = status == FORFEITED
    signals[SEAT] = episode.seat


@kernel
def begin(
    grids: np.ndarray,
    settings: np.ndarray,
    positions: np.ndarray,
    episodes: np.ndarray,
    starts: np.ndarray,
    players: np.ndarray,
    games: np.ndarray,
) -> int:
    """Start new episodes in `games`, each from a random one of `starts`. Return how many wait."""
    waiting = 0
    for game in games:
        _begin(grids[0], settings[0], positions[game], episodes[game], starts, players)
        waiting += episodes[game].status == WAITING
    return waiting


@kernel
def step(
    grids: np.ndarray,
    settings: np.ndarray,
    positions: np.ndarray,
    episodes: np.ndarray,
    starts: np.ndarray,
    players: np.ndarray,
    blank: np.ndarray,
    actions: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    signals: np.ndarray,
) -> int:
    """Play `actions` and report on the games that do not wait. Return how many do.

    Return REFUSED, with no game changed, if any action is refused: the episodes' `refusal` says why.
    """
    grid, setting = grids[0], settings[0]
    refused = False
    for game in range(len(episodes)):
        episodes[game].refusal = _refusal(grid, setting, positions[game], episodes[game], actions[game])
        refused |= episodes[game].refusal != 0
    if refused:
        return REFUSED
    waiting = 0
    for game in range(len(episodes)):
        position, episode = positions[game], episodes[game]
        if episode.closed:
            _begin(grid, setting, position, episode, starts, players)
        else:
            episode.steps += 1
            if episode.status == PLAYING:
                if accepts(grid, load(position), actions[game]):
                    _move(grid, setting, position, episode, actions[game])
                else:
                    episode.status = FORFEITED
        if episode.status == WAITING:
            waiting += 1
        else:
            _report(grid, position, episode, blank, observations[game], masks[game], signals[:, game])
    return waiting


@kernel
def gather_waiting(
    positions: np.ndarray,
    episodes: np.ndarray,
    among: np.ndarray,
    games: np.ndarray,
    records: np.ndarray,
    noise: np.ndarray,
) -> None:
    """Fill the last three arrays with the waiting games `among` those given, their positions, and noise."""
    found = 0
    for game in among:
        if episodes[game].status == WAITING and found < len(games):
            games[found] = game
            store(records[found], load(positions[game]))
            noise[found] = draw(episodes[game])
            found += 1


@kernel
def reply(
    grids: np.ndarray,
    settings: np.ndarray,
    positions: np.ndarray,
    episodes: np.ndarray,
    games: np.ndarray,
    cells: np.ndarray,
) -> int:
    """Play the opponent's moves in `games`. Return the index of the first illegal one, or -1."""
    for i, game in enumerate(games):
        if not accepts(grids[0], load(positions[game]), cells[i]):
            return i
        _move(grids[0], settings[0], positions[game], episodes[game], cells[i])
    return -1


@kernel
def report(
    grids: np.ndarray,
    positions: np.ndarray,
    episodes: np.ndarray,
    blank: np.ndarray,
    games: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    signals: np.ndarray,
) -> None:
    """Fill the rows `games` of the last three arrays."""
    for game in games:
        position, episode = positions[game], episodes[game]
        _report(grids[0], position, episode, blank, observations[game], masks[game], signals[:, game])
