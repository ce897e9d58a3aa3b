"""The Stable-Baselines3 vector environment.

It holds all its games in one `Batch`, instead of wrapping a single environment for each game. The batch reports a step
as observations, masks and signals. The signals are an int8 array with a column for each game, and with rows such as
`TERMINATED`.
"""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from .agents.protocols import Opponent
from .episodes import display
from .episodes.batch import RANDOM, Batch, arguments_among
from .episodes.masks import MaskRows
from .episodes.shaping import GAMMA
from .episodes.sub_environments import SubEnvironments
from .game.book import Start
from .game.positions import Positions
from .game.rules import RulesLike
from .kernels.episodes import FORFEIT, POINTS, SEAT, TERMINATED, TRUNCATION, VICTORY, Outcome
from .plumbing.checks import require_extra
from .plumbing.signatures import listing_choices

require_extra("train")

from stable_baselines3.common.monitor import Monitor  # noqa: E402
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn  # noqa: E402


class _BatchWithOpponents(Batch):
    """A `Batch` that refuses `opponent=None`, from which Stable-Baselines3 would learn nothing."""

    def set_opponent(self, opponent: Opponent, games: Sequence[int] | np.ndarray | None = None) -> None:
        if opponent is None:
            raise ValueError(
                "with opponent=None, Stable-Baselines3 would take the other side's gains for its own, and learn "
                "nothing. To play both sides, leave `opponent` out and call model.learn(steps, "
                "callback=BothSidesCallback()), from chain_reaction_agents.sb3"
            )
        super().set_opponent(opponent, games)


class ChainReactionVecEnv(VecEnv):
    """A Stable-Baselines3 `VecEnv` that steps many games in one compiled call.

    It logs episodes as a `Monitor` would. The logged returns are the game's own rewards, without any shaping.

    Args:
        env_id: One of the four registered ids.
        num_envs: How many games are played at once.
        render_mode: None, "ansi" for text, "rgb_array" for a picture, or "human" to print each step.
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`. It overrides the rules of
            `env_id`.
        variant: "paper" or "classic". This and the next four arguments each override one setting of the rules.
        rows: The board's height, from 2 to 20.
        cols: The board's width, from 2 to 20.
        players: The number of players, from 2 to 8.
        surplus: "kept" or "lost": what becomes of the extra orbs in an exploding cell.
        opponent: Any agent, or a pool from which each episode draws one agent: a list of agents, or a dict of agents
            and their weights. None is refused: to play both sides, give `learn` a `BothSidesCallback`.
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
        >>> envs = ChainReactionVecEnv("ChainReaction-5x5", 64, opponent="minimax:depth=1")
        >>> envs.reset().shape
        (64, 7, 5, 5)
    """

    @listing_choices
    def __init__(
        self,
        env_id: str = "ChainReaction-5x5",
        num_envs: int = 64,
        render_mode: str | None = None,
        *,
        rules: RulesLike | None = None,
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
        rules = rules or env_id
        arguments = arguments_among(locals())
        # `Batch` would take None to mean a single game. `or 0` turns None into 0, which `Batch` refuses with an error.
        self._batch = _BatchWithOpponents(num_envs or 0, **arguments)
        self._sub_envs = SubEnvironments(self._batch, display.check_render_mode(render_mode), arguments)
        self.rules = self._batch.rules
        super().__init__(num_envs, *self._batch.interface.spaces())
        self.metadata = display.METADATA
        # A `MaskRows` holds every game's action mask. Overwriting one is quicker than making a new one. But the caller
        # may still hold the previous step's masks, so there are two, and each step reuses the older one.
        all_legal = np.ones((num_envs, self.rules.cells), np.int8)
        self._masks = MaskRows(all_legal)
        self._earlier_masks = MaskRows(all_legal)
        # Each game's info for a step that does not end its episode. A step copies it and replaces the mask.
        self._usual_infos: list[dict[str, Any]] = [{}] * num_envs
        # The points scored so far in each game's episode. A point is a reward of 1 / (players - 1).
        self._points = np.zeros(num_envs, np.int8)
        self._started = time.time()
        self._actions: np.ndarray  # `step_async` sets this, and `step_wait` plays it

    @property
    def positions(self) -> Positions:
        """A copy of every game's current position, as one `Positions`."""
        return self._batch.positions()

    def set_opponent(self, opponent: Opponent, indices: VecEnvIndices = None) -> None:
        """Replace the opponent in the games `indices` (by default all), starting with its next move.

        `opponent` is an agent or a pool of agents.
        """
        self._batch.set_opponent(opponent, self._games(indices))

    def action_masks(self) -> np.ndarray:
        """Return an int8 array of shape (games, cells), with 1 for each legal move and 0 elsewhere."""
        return self._masks.stacked.copy()

    def reset(self) -> np.ndarray:
        """Start a new episode in every game, and return the observations. The infos are stored in `reset_infos`."""
        # `_seeds` and `_options` have an entry for each game. `VecEnv.seed` and `VecEnv.set_options` fill them.
        self._sub_envs.seed(self._seeds)
        # First reset together the games that have no "state" in their options. Then start each of the others from its
        # state. Each reset returns the outcome of every game, so only the last outcome is needed.
        start_states = {game: options["state"] for game, options in enumerate(self._options) if options.get("state")}
        outcome = self._batch.reset(np.setdiff1d(self._batch.all_slots, list(start_states)))
        for game, state in start_states.items():
            outcome = self._batch.reset(np.array([game]), state)
        self._reset_seeds()
        self._reset_options()
        observations, masks, signals = outcome
        self._masks = MaskRows(masks)
        self._note_resets(self._batch.all_slots, signals)
        if self.render_mode == "human":
            self.render()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        """Check `actions`, which holds one cell for each game, and keep a copy for `step_wait` to play."""
        self._actions = self._batch.check_actions(actions).copy()

    def step_wait(self) -> VecEnvStepReturn:
        """Play the actions from `step_async`, and return the observations, rewards, dones and infos.

        A game whose episode ends restarts at once, and its last observation is in its info as "terminal_observation".
        """
        batch = self._batch
        observations, masks, signals = batch.step(self._actions)
        rewards = batch.rewards(signals).astype(np.float32)
        dones = (signals[TERMINATED] | signals[TRUNCATION]).view(bool)
        refilled = self._earlier_masks.refill(masks)
        self._earlier_masks = self._masks
        self._masks = refilled
        infos = list(map(dict.copy, self._usual_infos))
        for info, mask in zip(infos, self._masks.rows, strict=True):
            info["action_mask"] = mask
        if (
            batch.seat_or_opponent_may_change
        ):  # the learner's seat or the opponent may have changed since `_usual_infos` was made
            for info, seat, opponent in zip(
                infos, signals[SEAT].tolist(), batch.opponent_indices().tolist(), strict=True
            ):
                info["seat"] = seat
                info["opponent"] = opponent
        if batch.both_sides:  # the learner is playing every seat, as it does with `BothSidesCallback`
            for info, seat_rewards in zip(infos, batch.rewards_by_seat(), strict=True):
                info["rewards"] = seat_rewards
        if batch.shaping:
            for info, reward in zip(infos, batch.game_rewards(signals).tolist(), strict=True):
                info["game_reward"] = reward
        for game in signals[FORFEIT].nonzero()[0].tolist():
            infos[game]["illegal_move"] = True
        self._points += signals[POINTS]
        finished = dones.nonzero()[0]
        if len(finished):
            self._note_endings(finished, Outcome(observations, masks, signals), infos)
            batch.restart(finished, observations, self._masks.stacked, signals)
            self._note_resets(finished, signals)
        if self.render_mode == "human":
            self.render()
        return observations, rewards, dones, infos

    def render(self, mode: str | None = None) -> Any:
        """Render in `mode`, which by default is `render_mode`.

        "rgb_array" returns one picture of all the games. "ansi" returns the first game as text, and "human" prints it.
        """
        if self.render_mode in ("ansi", "human") and mode in (None, self.render_mode):
            return display.show(self._batch.state(0), self.render_mode)
        return super().render(mode)

    def get_images(self) -> list[Any]:
        """Return a list with a picture of each game."""
        return [display.show(state, "rgb_array") for state in self.get_attr("state")]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return the attribute `attr_name` of each of the games `indices` (by default all)."""
        return [self._sub_envs.get(attr_name, game) for game in self._games(indices)]

    def has_attr(self, attr_name: str) -> bool:
        """Return whether the first game has the attribute `attr_name`."""
        return self._sub_envs.call("has_wrapper_attr", [0], attr_name)[0]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set the attribute `attr_name` to `value` in the games `indices` (by default all)."""
        self._sub_envs.set(attr_name, self._games(indices), value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Call `method_name` with `args` and `kwargs` on the games `indices` (by default all). Return the results."""
        if method_name == "action_masks" and indices is None:
            return self._masks.as_list()
        results = self._sub_envs.call(method_name, self._games(indices), *args, **kwargs)
        if method_name == "reset":  # the games have restarted, so the stored masks and infos are out of date
            _, masks, signals = self._batch.observe()
            self._masks = MaskRows(masks)
            self._note_resets(np.array(self._games(indices), np.int64), signals)
        return results

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Return whether each of the games `indices` counts as wrapped in `wrapper_class`.

        Every game counts as having a `Monitor`, so that `evaluate_policy` uses the logged returns and lengths.
        """
        return [issubclass(Monitor, wrapper_class) for _ in self._games(indices)]

    def close(self) -> None:
        """Release the opponents' processes. Only an opponent that was given as a `.py` file has one."""
        self._batch.close()

    def _games(self, indices: VecEnvIndices) -> list[int]:
        games = range(self.num_envs)
        wanted = int(indices) if isinstance(indices, np.integer) else indices
        return [games[index] for index in self._get_indices(wanted)]

    def _note_endings(self, games: np.ndarray, last: Outcome, infos: list[Any]) -> None:
        """Add to the infos of `games` what Stable-Baselines3 expects at the end of an episode."""
        seconds = round(time.time() - self._started, 6)
        rivals = self.rules.players - 1
        signals = last.signals.take(games, axis=1).tolist()
        masks = last.masks.take(games, axis=0)
        lengths = self._batch.games["steps"][games].tolist()
        point_totals = self._points[games].tolist()
        observations = last.observations.take(games, axis=0)
        columns = observations, masks, lengths, point_totals, signals[VICTORY], signals[TERMINATED]
        for game, observation, mask, length, points, won, terminated in zip(games.tolist(), *columns, strict=True):
            info = infos[game]
            info["terminal_observation"] = observation
            info["TimeLimit.truncated"] = not terminated
            info["action_mask"] = mask
            info["is_success"] = won == 1
            # These are the keys of a `Monitor`: the episode's return, its length, and the time since the start.
            info["episode"] = {"r": points / rivals, "l": length, "t": seconds}

    def _note_resets(self, games: np.ndarray, signals: np.ndarray) -> None:
        """Record that `games` have started new episodes, and prepare their infos."""
        seats = signals[SEAT][games].tolist()
        opponents = self._batch.opponent_indices()[games].tolist()
        self._points[games] = 0
        masks = self._masks.stacked.take(games, axis=0)
        extra = {"game_reward": 0.0, "is_success": False} if self._batch.shaping else {}
        for game, mask, seat, opponent in zip(games.tolist(), masks, seats, opponents, strict=True):
            info = {"action_mask": mask, "seat": seat, "illegal_move": False, "opponent": opponent, **extra}
            self.reset_infos[game] = info
            self._usual_infos[game] = {**info, "TimeLimit.truncated": False}
