"""The Gymnasium vector environment that `gym.make_vec` returns.

It holds all its games in one `Batch`, instead of wrapping a single environment for each game. The batch reports a step
as observations, masks and signals. The signals are an int8 array with a column for each game, and with rows such as
`TERMINATED`.
"""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from .agents.protocols import Opponent
from .episodes import display
from .episodes.batch import RANDOM, Batch, arguments_among
from .episodes.shaping import GAMMA
from .episodes.sub_environments import SubEnvironments, columns
from .game.book import Start
from .game.positions import Positions
from .game.rules import RulesLike
from .game.state import State
from .kernels.episodes import TERMINATED, TRUNCATION
from .plumbing.checks import one_of, valid_seed
from .plumbing.signatures import listing_choices

_MODES = {mode.value.lower(): mode for mode in AutoresetMode}
_STEP_RESULT_KEYS = "rewards", "game_reward", "is_success"  # info entries that are 0 at the start of an episode


class ChainReactionVectorEnv(VectorEnv):
    """A Gymnasium vector environment that steps many games in one compiled call. `gym.make_vec` returns it.

    Args:
        num_envs: How many games are played at once.
        autoreset_mode: "NextStep", "SameStep", "Disabled", or the matching member of Gymnasium's `AutoresetMode`.
        render_mode: None, "ansi" for text, "rgb_array" for a picture, or "human" to print each step.
        disable_env_checker: Ignored, since there is no checker to disable. Gymnasium may pass it.
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`. It overrides the rules of
            the id that was passed to `gym.make_vec`.
        variant: "paper" or "classic". This and the next four arguments each override one setting of the rules.
        rows: The board's height, from 2 to 20.
        cols: The board's width, from 2 to 20.
        players: The number of players, from 2 to 8.
        surplus: "kept" or "lost": what becomes of the extra orbs in an exploding cell.
        opponent: Any agent, or a pool from which each episode draws one agent: a list of agents, or a dict of agents
            and their weights. With None the caller plays every seat.
        seat: The learner's place in the turn order, where 0 moves first, or "random" to draw it in each episode.
        start: Where games begin: "empty" for the empty board, "balanced" for mid-game positions in which neither side
            is ahead, "mixed" for anything from the empty board up to such a position, or a sequence of states.
        observation: "planes", "board", "features-v2" or "features".
        shaping: "orbs" or "cells" to add rewards for gaining a lead, or None for only the game's own rewards.
        shaping_scale: The factor by which the shaping rewards are multiplied.
        shaping_discount: The learner's discount factor, gamma, which the shaping must match.
        illegal_move: "forfeit" loses the game, "random" plays a legal move instead, and "raise" raises ValueError.
        max_moves: The number of moves, by all players, after which a game is truncated. By default 40 for each cell.
        max_episode_steps: The number of steps after which an episode is truncated. By default there is no such limit.
        threads: How many threads share a step and the opponent's searches.

    Example:
        >>> import gymnasium as gym
        >>> envs = gym.make_vec("chain_reaction_env:ChainReaction-5x5", 1024)
        >>> observations, info = envs.reset(seed=0)
        >>> observations.shape
        (1024, 7, 5, 5)
    """

    @listing_choices
    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        disable_env_checker: bool | None = None,  # ignored, because there is no checker
        *,
        rules: RulesLike = "paper-5x5",
        variant: str | None = None,
        rows: int | None = None,
        cols: int | None = None,
        players: int | None = None,
        surplus: str | None = None,
        opponent: Opponent = RANDOM,
        seat: int | str = "random",
        start: Start = "empty",
        observation: str = "planes",
        shaping: str | None = None,
        shaping_scale: float = 1,
        shaping_discount: float = GAMMA,
        illegal_move: str = "forfeit",
        max_moves: int | None = None,
        max_episode_steps: int | None = None,
        threads: int = 1,
    ) -> None:
        arguments = arguments_among(locals())
        mode_name = str(getattr(autoreset_mode, "value", autoreset_mode))  # from an `AutoresetMode` or from text
        mode_name = mode_name.replace("_", "").replace("-", "")  # so that "next_step" and "next-step" work too
        self.autoreset_mode = _MODES[one_of("autoreset_mode", mode_name, _MODES)]
        self.metadata = {**display.METADATA, "autoreset_mode": self.autoreset_mode}
        self.render_mode = display.check_render_mode(render_mode)
        restarts_on_next_step = self.autoreset_mode is AutoresetMode.NEXT_STEP
        # `Batch` would take None to mean a single game. `or 0` turns None into 0, which `Batch` refuses with an error.
        self._batch = Batch(num_envs or 0, restarts_on_next_step, **arguments)
        self._sub_envs = SubEnvironments(self._batch, self.render_mode, arguments)
        self.num_envs = int(num_envs)
        self.rules = self._batch.rules
        self.single_observation_space, self.single_action_space = self._batch.interface.spaces()
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._every_game = np.ones(num_envs, bool)  # flags that select every game

    @property
    def positions(self) -> Positions:
        """A copy of every game's current position, as one `Positions`."""
        return self._batch.positions()

    @property
    def states(self) -> list[State]:
        """Every game's current position, as a list of `State` objects."""
        return list(self.positions)

    @property
    def np_random(self) -> np.random.Generator:
        """The vector environment's random generator. Assigning a generator to it seeds every game.

        `get_attr("np_random")` gives each game's own generator.
        """
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random = generator
        self._np_random_seed = -1  # Gymnasium's value for an unknown seed
        self._sub_envs.seed(generator.integers(2**63, size=self.num_envs).tolist())

    def set_opponent(self, opponent: Opponent, indices: int | Sequence[int] | None = None) -> None:
        """Replace the opponent in the games `indices` (by default all), starting with its next move.

        `opponent` is an agent, a pool of agents or None.
        """
        self._batch.set_opponent(opponent, None if indices is None else np.atleast_1d(indices))

    def action_masks(self) -> np.ndarray:
        """Return an int8 array of shape (games, cells), with 1 for each legal move and 0 elsewhere."""
        return self._batch.observe().masks

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start new episodes, and return the observations and the info.

        An integer `seed` gives game i the seed `seed + i`, and a sequence gives each game its own seed. In `options`,
        "state" is a position to start from, and "reset_mask" is a bool array that selects the games to reset.
        """
        options = options or {}
        chosen = np.asarray(options.get("reset_mask", self._every_game))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise ValueError(f"reset_mask must be a bool array of shape ({self.num_envs},)")
        if seed is not None and not isinstance(seed, Sized):
            super().reset(seed=valid_seed(seed))
            seed = range(int(seed), int(seed) + self.num_envs)  # the one seed becomes a seed for each game
        if seed is not None:
            if len(seed) != self.num_envs:
                raise ValueError(f"give one seed, or one for each of the {self.num_envs} games")
            self._sub_envs.seed([number if wanted else None for number, wanted in zip(seed, chosen, strict=True)])
        observations, masks, signals = self._batch.reset(np.flatnonzero(chosen), options.get("state"))
        if self.render_mode == "human":
            self.render()
        return observations, self._info(masks, signals, chosen.copy())

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Play `actions`, which holds one cell for each game, and let the opponents reply.

        Return the observations, the rewards, `terminated`, `truncated` and the info.
        """
        batch = self._batch
        observations, masks, signals = batch.step(batch.check_actions(actions))
        rewards = batch.rewards(signals)
        flags = signals.view(bool)
        terminated = flags[TERMINATED]
        truncated = flags[TRUNCATION]
        info = self._info(masks, signals, self._every_game.copy())
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            self._restart(terminated | truncated, observations, info)
        if self.render_mode == "human":
            self.render()
        return observations, rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...]:
        """Render every game according to `render_mode`, and return a tuple of the results."""
        return self.call("render")

    def close_extras(self, **_: Any) -> None:
        """Release the opponents' processes. Only an opponent that was given as a `.py` file has one."""
        self._batch.close()

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call each game's method `name` with `args` and `kwargs`, and return a tuple of the results.

        If `name` is a plain attribute, return its value for each game. `SyncVectorEnv.call` does the same.
        """
        games = range(self.num_envs)
        # The attribute "opponent" may hold a function, but it is not a method, so it is returned and not called.
        if name != "opponent" and callable(self._sub_envs.get(name, game=0)):
            return tuple(self._sub_envs.call(name, games, *args, **kwargs))
        return tuple(self._sub_envs.get(name, game) for game in games)

    get_attr = call

    def set_attr(self, name: str, values: Any) -> None:
        """Set the attribute `name` of every game from `values`.

        A list or tuple holds one value for each game, and any other value goes to all the games. So a list of opponents
        is not taken as a pool. To set a pool, pass it as a dict, or use `set_opponent`.
        """
        if not isinstance(values, list | tuple):
            return self._sub_envs.set(name, range(self.num_envs), values)
        if len(values) != self.num_envs:
            raise ValueError(f"give one value, or one for each of the {self.num_envs} games, not {len(values)}")
        # Group the games that get the same object, so that a shared opponent moves in all of them in one call.
        games_by_object: dict[int, list[int]] = {}
        for game, value in enumerate(values):
            games_by_object.setdefault(id(value), []).append(game)
        for games in games_by_object.values():
            self._sub_envs.set(name, games, values[games[0]])

    def _restart(self, done: np.ndarray, observations: np.ndarray, info: dict[str, Any]) -> None:
        """Restart the games that are `done`, and keep their last results in `info` as "final_obs" and "final_info"."""
        (games,) = done.nonzero()
        batch = self._batch
        if not len(games):
            return
        info_arrays = info["action_mask"], info["seat"], info["illegal_move"], info["opponent"]
        final_arrays = tuple(map(np.empty_like, info_arrays))
        final_observations = np.empty((len(games), *observations.shape[1:]), observations.dtype)
        # This copies the ended episodes to the final arrays, and then overwrites the originals with new episodes.
        batch.autoreset(games, observations, info_arrays, (final_observations, final_arrays))
        # Gymnasium expects an array of objects, in which a game that has not ended has None.
        info["final_obs"] = np.empty(self.num_envs, object)
        info["final_obs"][games] = np.fromiter(final_observations, object, len(games))
        masks, seats, illegal_moves, opponents = final_arrays
        final = {
            "action_mask": masks,
            "seat": seats,
            "illegal_move": illegal_moves,
            "opponent": opponents,
            # A key such as "_seat" flags the games that have a value under "seat".
            "_action_mask": done,
            "_seat": done,
            "_illegal_move": done,
            "_opponent": done,
        }
        info["final_info"] = final
        info["_final_obs"] = info["_final_info"] = done
        # Move the ended episodes' results to `final`, because `info` now describes the new episodes.
        for key in _STEP_RESULT_KEYS:
            if key in info:
                final[key] = np.zeros_like(info[key])
                final[key][games] = info[key][games]
                final[f"_{key}"] = done & info[f"_{key}"]
                info[key][games] = 0

    def _info(self, masks: np.ndarray, signals: np.ndarray, present: np.ndarray) -> dict[str, Any]:
        """Build the info. `present` flags the games that the info reports on.

        Gymnasium pairs each key, such as "seat", with a key such as "_seat" that flags the games that have a value.
        """
        batch = self._batch
        info = columns(batch, masks, signals)
        info["_action_mask"] = info["_seat"] = info["_illegal_move"] = info["_opponent"] = present
        if batch.both_sides:
            info["_rewards"] = present & batch.without_opponent  # only the games in which the caller plays every seat
        if batch.shaping:
            info["_game_reward"] = info["_is_success"] = present
        return info
