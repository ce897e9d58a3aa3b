"""The native Stable-Baselines3 vector environment."""

import dataclasses
import time
from typing import Any

import numpy as np

from . import display
from .batch import Batch
from .checks import one_of, require_extra
from .kernels.episodes import FORFEIT, REWARD, TERMINATED, TRUNCATION
from .rules import IDS

require_extra("train")

from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn  # noqa: E402


class ChainReactionVecEnv(VecEnv):
    """`num_envs` games in one compiled call. It takes every argument of the single environment.

    It writes the episode statistics that SB3 logs, so it needs no `VecMonitor`.
    """

    def __init__(
        self,
        env_id: str = "ChainReaction-5x5",
        num_envs: int = 64,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        rules = IDS[one_of("env_id", env_id.removeprefix("chain_reaction_env:"), IDS)]
        self._batch = Batch(num_envs, **{**dataclasses.asdict(rules), **arguments})
        self.rules = self._batch.rules
        self.render_mode = display.checked_mode(render_mode)
        super().__init__(num_envs, *self._batch.spaces())
        self.metadata = display.METADATA
        self._masks = np.ones((num_envs, self.rules.cells), np.int8)
        self._started = time.time()

    def set_opponent(self, opponent: Any) -> None:
        """Play `opponent` in every game, from its next move on."""
        self._batch.set_opponent(opponent)

    def action_masks(self) -> np.ndarray:
        return self._masks.copy()

    def reset(self) -> np.ndarray:
        self._batch.seed(self._seeds)
        self._batch.reset()
        for game, options in enumerate(self._options):
            if options.get("state") is not None:
                self._batch.reset(np.array([game]), options["state"])
        self._reset_seeds()
        self._reset_options()
        observations, self._masks, _ = self._batch.observe()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = self._batch.checked(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, self._masks, signals = self._batch.step(self._actions)
        dones = (signals[TERMINATED] | signals[TRUNCATION]).view(bool)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        finished = np.flatnonzero(dones)
        for game in finished.tolist():
            reward, episode = float(signals[REWARD, game]), self._batch.games[game]
            infos[game] = {
                "terminal_observation": observations[game].copy(),
                "TimeLimit.truncated": bool(signals[TRUNCATION, game]),
                "illegal_move": bool(signals[FORFEIT, game]),
                "seat": int(episode["seat"]),
                "is_success": reward > 0,
                "episode": {"r": reward, "l": int(episode["steps"]), "t": time.time() - self._started},
            }
        self._batch.restart(finished, observations, self._masks)
        if self.render_mode == "human":
            self.render()
        return observations, signals[REWARD].astype(np.float32), dones, infos

    def render(self, mode: str | None = None) -> Any:
        """Every game in one picture in "rgb_array" mode; otherwise the first game."""
        if self.render_mode == "rgb_array":
            return super().render(mode)
        return display.show(self._batch.state(0), self.render_mode)

    def get_images(self) -> list[Any]:
        return [display.show(state, "rgb_array") for state in self.get_attr("state")]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        games = self._get_indices(indices)
        if attr_name == "state":
            return [self._batch.state(game) for game in games]
        return [getattr(self, attr_name) for _ in games]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}; to swap opponents, call env_method('set_opponent', agent)")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        games = list(self._get_indices(indices))
        if method_name == "action_masks":
            return list(self._masks[games])
        if len(games) != self.num_envs:
            raise ValueError(f"{method_name} applies to all the games at once: leave out `indices`")
        return [getattr(self, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""
