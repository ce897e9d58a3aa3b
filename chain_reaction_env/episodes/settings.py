"""Checks the settings of a batch of episodes, and packs them for the kernels."""

import numpy as np

from ..game.interface import Interface
from ..game.observations import KINDS, view_of
from ..game.rules import IDS
from ..kernels import episodes as kernels
from ..plumbing.checks import one_of, whole

MAX_BYTES = 2**31  # the limit on the size of one step's observations
# With small observations, the games themselves take most of the memory. So the check against `MAX_BYTES` counts at
# least this many bytes for each cell, which is what a two-player "planes" observation takes (7 planes of float32).
_MIN_BYTES_PER_CELL = 28
_ILLEGAL_MOVES = {"forfeit": kernels.LOSE, "raise": kernels.RAISE, "random": kernels.REPLACE}


def check_game_count(games: int, interface: Interface) -> int:
    """Return `games`, after checking that one step's observations for that many games fit in `MAX_BYTES`."""
    rules = interface.rules
    bytes_per_game = max(interface.nbytes, _MIN_BYTES_PER_CELL * rules.cells)
    reason = f'On {rules}, one step of observation="{interface.observation}" must fit in 2 GB'
    return whole("the number of games", games, 1, MAX_BYTES // bytes_per_game, reason)


def pack_settings(
    interface: Interface, seat: object, illegal_move: str, max_steps: int | None, next_step_autoreset: bool
) -> np.ndarray:
    """Check the settings of the episodes, and pack them into the one-element array that the kernels take.

    With `next_step_autoreset`, the step after the end of an episode starts a new episode instead of being refused.
    """
    seat = one_of("seat", seat, ("random", *range(interface.rules.players)))
    illegal_move_code = _ILLEGAL_MOVES[one_of("illegal_move", illegal_move, _ILLEGAL_MOVES)]
    # As in `gym.make`, -1 means no limit.
    step_limit = kernels.NO_LIMIT if max_steps in (None, -1) else whole("max_episode_steps", max_steps, 1, 10**9)
    # A "view" is a record that tells the kernels how to write an observation. If a view is `fitted`, the
    # kernels are compiled for its board size alone, which makes them faster. Only the registered environments' board
    # sizes get a fitted view. Features never get one, because computing the features takes most of the time anyway.
    is_registered_size = any(interface.rules.cells == rules.cells for rules in IDS.values())
    fitted = is_registered_size and not KINDS[interface.observation].features
    view = view_of(interface.observation, interface.rules, fitted)
    seat_code = kernels.ANY_SEAT if seat == "random" else seat
    values = step_limit, seat_code, illegal_move_code, next_step_autoreset  # in the order of `kernels.SETTINGS`
    record = (*values, *view[0].item())  # `values`, followed by the fields of the view
    return np.array([record], np.dtype(kernels.SETTINGS + view.dtype.descr, align=True))
