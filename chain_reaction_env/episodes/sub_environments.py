"""Lets a vector environment's `call`, `env_method`, `get_attr` and `set_attr` reach each of its games.

Those methods expect a separate environment for each game, but here all the games are in one `Batch`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..agents.protocols import Opponent
from ..kernels.episodes import FORFEIT, SEAT, VICTORY
from ..plumbing.checks import whole
from . import display, generators
from .batch import Batch, fixed_argument_error


class SubEnvironments:
    """Gives each game of a batch the attributes and methods that a single environment would have."""

    def __init__(self, batch: Batch, render_mode: str | None, arguments: dict[str, Any]) -> None:
        self._batch = batch
        self._render_mode = render_mode
        observation_space, action_space = batch.interface.spaces()
        self._shared = batch.fixed_arguments(arguments)  # the read-only attributes that are the same in every game
        self._shared |= {"render_mode": render_mode, "metadata": display.METADATA, "spec": None}
        self._shared |= {"observation_space": observation_space, "action_space": action_space}
        # The attributes that have been set on individual games, keyed by the attribute's name and then by game
        self._per_game: dict[str, dict[int, Any]] = {"np_random_seed": {}}

    def seed(self, seeds: Sequence[int | None]) -> None:
        self._batch.seed(seeds)
        self._per_game["np_random_seed"] |= {game: seed for game, seed in enumerate(seeds) if seed is not None}

    def get(self, name: str, game: int) -> Any:
        """Return one game's attribute `name`. A method is returned bound to that game."""
        if name in self._shared:
            return self._shared[name]
        if name == "np_random_seed":
            return self._per_game[name].get(game, -1)  # -1 is Gymnasium's value for an unknown seed
        if game in self._per_game.get(name, ()):  # the attribute has been set on this game
            return self._per_game[name][game]
        if name == "state":
            return self._batch.state(game)
        if name == "opponent":
            return self._batch.opponent_of(game)
        if name == "np_random":
            return generators.unpack(self._batch.generators[game])
        if name in _METHODS:
            return lambda *args, **kwargs: self.call(name, [game], *args, **kwargs)[0]
        raise AttributeError(
            f"a game of the native vector environment has no {name!r}. If you need a whole environment for each game, "
            "with its own wrappers, use Gymnasium's SyncVectorEnv or Stable-Baselines3's DummyVecEnv"
        )

    def set(self, name: str, games: Sequence[int], value: Any) -> None:
        """Set the attribute `name` to `value` in `games`. Raise an AttributeError if it cannot be changed."""
        if name == "opponent":
            self._batch.set_opponent(value, games)
        elif name == "np_random":
            # Copies of one generator would all draw the same numbers, so `spawn` makes a new one for each game.
            sources = [value] if len(games) == 1 else value.spawn(len(games))
            self._batch.generators[games] = [generators.pack(source) for source in sources]
            self._per_game["np_random_seed"] |= dict.fromkeys(games, -1)  # the seeds are now unknown
        elif name == "state":
            raise AttributeError('a state cannot be set: pass options={"state": state} to reset')
        elif name in self._shared or name in _METHODS:
            raise fixed_argument_error(name)
        else:
            self._per_game.setdefault(name, {}).update(dict.fromkeys(games, value))

    def call(self, name: str, games: Sequence[int], /, *args: Any, **kwargs: Any) -> list[Any]:
        """Call the method `name` for each of `games`, and return a list of the results."""
        if name in _METHODS:
            return getattr(self, f"_{name}")(games, *args, **kwargs)
        return [self.get(name, game)(*args, **kwargs) for game in games]

    # `call` finds the methods below by name. Each takes a list of games, and returns a result for each game.

    def _action_masks(self, games: Sequence[int]) -> list[np.ndarray]:
        return list(self._batch.observe().masks[games])

    def _set_opponent(self, games: Sequence[int], opponent: Opponent) -> list[None]:
        # Setting all the games in one call lets the opponent choose its moves for all of them in one batch.
        self._batch.set_opponent(opponent, games)
        return [None] * len(games)

    def _play_both_sides(self, games: Sequence[int], steps: int) -> list[None]:
        if len(games) != len(self._batch.games):
            raise ValueError("play_both_sides is for all the games together: give no indices")
        self._batch.play_both_sides(whole("steps", steps, 0, 2**62))
        return [None] * len(games)

    def _render(self, games: Sequence[int]) -> list[Any]:
        return [display.show(self._batch.state(game), self._render_mode) for game in games]

    def _reset(self, games: Sequence[int], seed: int | None = None, options: Any = None) -> list[Any]:
        self.seed([seed if game in games else None for game in range(len(self._batch.games))])
        start_state = options.get("state") if options else None
        observations, masks, signals = self._batch.reset(np.array(games, np.int64), start_state)
        info = columns(self._batch, masks, signals)
        return [(observations[game], {key: column[game] for key, column in info.items()}) for game in games]

    def _step(self, games: Sequence[int], action: Any) -> list[Any]:
        raise ValueError("the games step together: call the vector environment's own step(actions)")

    def _close(self, games: Sequence[int]) -> list[None]:
        return [None] * len(games)

    def _get_wrapper_attr(self, games: Sequence[int], name: str) -> list[Any]:
        return [self.get(name, game) for game in games]

    def _has_wrapper_attr(self, games: Sequence[int], name: str) -> list[bool]:
        known = name in (*self._shared, *_METHODS, "state", "opponent", "np_random", "np_random_seed")
        return [known or game in self._per_game.get(name, ()) for game in games]

    def _set_wrapper_attr(self, games: Sequence[int], name: str, value: Any, force: bool = True) -> list[bool]:
        # Without `force`, only the games that already have the attribute are changed.
        should_set = [force or known for known in self._has_wrapper_attr(games, name)]
        self.set(name, [game for game, wanted in zip(games, should_set, strict=True) if wanted], value)
        return should_set


# The methods that each game offers. For example, "reset" is implemented by `SubEnvironments._reset`.
_METHODS = (
    "action_masks",
    "set_opponent",
    "play_both_sides",
    "render",
    "reset",
    "step",
    "close",
    "get_wrapper_attr",
    "has_wrapper_attr",
    "set_wrapper_attr",
)


def columns(batch: Batch, masks: np.ndarray, signals: np.ndarray) -> dict[str, np.ndarray]:
    """Return an info dict with the same keys as a single environment's. Each value has a row for each game."""
    info = {
        "action_mask": masks,
        "seat": signals[SEAT].astype(np.int64),
        "illegal_move": signals[FORFEIT].view(bool),
        "opponent": batch.opponent_indices(),
    }
    if batch.both_sides:
        # Each seat's reward, in the games in which the caller plays every seat. The other games' rows are 0.
        info["rewards"] = batch.rewards_by_seat() * batch.without_opponent[:, None]
    if batch.shaping:
        info |= {
            "game_reward": batch.game_rewards(signals),
            "is_success": signals[VICTORY].astype(bool),
        }
    return info
