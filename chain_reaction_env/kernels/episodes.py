"""Episodes: games at a table, seen from a learner's seat, with rewards and restarts."""

import numpy as np

from .chance import below, draw
from .compiler import inlined, integer, kernel, routine
from .game import Grid, Row, accepts, load, swapped
from .table import CALLER, FORFEITED, PLAYING, TRUNCATED, WAITING, WON, begin, move
from .views import write_mask, write_observation

# Why `step` refused an action
OUT_OF_RANGE, ILLEGAL, NEEDS_RESET = range(1, 4)
ANY_SEAT = -1

SETTINGS = np.dtype(
    [
        ("opponent", "i4"),  # as in a game's `seats`
        ("seat", "i1"),
        ("forfeit", "?"),
        ("restart_closed", "?"),
    ],
    align=True,
)

# What a step tells the learner. Rows of one array, which is quicker to make and pass than several.
REWARD, TERMINATED, TRUNCATION, FORFEIT, SEAT = range(5)
REFUSED = -1


@routine
def _begin(grid: Grid, settings: Row, position: Row, episode: Row, starts: np.ndarray) -> None:
    start = starts[below(draw(episode), len(starts))]
    if settings.opponent == CALLER:
        episode.seat = start.player
    else:
        episode.seat = below(draw(episode), integer(2)) if settings.seat == ANY_SEAT else settings.seat
    episode.seats[episode.seat], episode.seats[1 - episode.seat] = CALLER, settings.opponent
    episode.steps, episode.closed = 0, False
    begin(grid, position, episode, start)


@inlined
def _refusal(grid: Grid, settings: Row, position: Row, episode: Row, action: int) -> int:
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
    position: Row,
    episode: Row,
    blank: np.ndarray,
    observation: np.ndarray,
    mask: np.ndarray,
    signals: np.ndarray,
) -> None:
    p, status = load(position), episode.status
    if episode.seats[episode.player] == CALLER:
        episode.seat = episode.player
    write_observation(grid, p if episode.player == episode.seat else swapped(p), blank, observation)
    write_mask(grid, p, status != PLAYING, mask)
    # An opponent can win with its move at reset. The first step then reports it.
    episode.closed = status > WAITING and episode.steps > 0
    won = status == WON and episode.seats[1 - episode.player] == CALLER
    signals[TERMINATED] = terminated = episode.closed and status != TRUNCATED
    signals[REWARD] = terminated * (1 if won else -1)
    signals[TRUNCATION] = episode.closed and status == TRUNCATED
    signals[FORFEIT] = status == FORFEITED
    signals[SEAT] = episode.seat


@kernel
def restart(
    grids: np.ndarray,
    settings: np.ndarray,
    positions: np.ndarray,
    episodes: np.ndarray,
    starts: np.ndarray,
    games: np.ndarray,
) -> int:
    """Start new episodes in `games`, each from a random one of `starts`. Return how many wait."""
    waiting = 0
    for game in games:
        _begin(grids[0], settings[0], positions[game], episodes[game], starts)
        waiting += episodes[game].status == WAITING
    return waiting


@kernel
def step(
    grids: np.ndarray,
    settings: np.ndarray,
    positions: np.ndarray,
    episodes: np.ndarray,
    starts: np.ndarray,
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
            _begin(grid, setting, position, episode, starts)
        else:
            episode.steps += 1
            if episode.status == PLAYING:
                if accepts(grid, load(position), actions[game]):
                    move(grid, position, episode, actions[game])
                else:
                    episode.status = FORFEITED
        if episode.status == WAITING:
            waiting += 1
        else:
            _report(grid, position, episode, blank, observations[game], masks[game], signals[:, game])
    return waiting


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
