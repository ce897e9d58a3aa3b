"""The native Gymnasium vector environment, which `gym.make_vec` returns."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from . import display
from .batch import Batch
from .checks import one_of, valid_seed
from .kernels.episodes import FORFEIT, REWARD, SEAT, TERMINATED, TRUNCATION
from .state import State

_MODES = {mode.value.lower(): mode for mode in AutoresetMode}


class ChainReactionVectorEnv(VectorEnv):
    """`num_envs` games in one compiled call. It takes every argument of the single environment."""

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        name = str(getattr(autoreset_mode, "value", autoreset_mode)).replace("_", "").replace("-", "")
        self.autoreset_mode = _MODES[one_of("autoreset_mode", name, _MODES)]
        self.metadata = {**display.METADATA, "autoreset_mode": self.autoreset_mode}
        self.render_mode = display.checked_mode(render_mode)
        self._batch = Batch(num_envs, self.autoreset_mode is AutoresetMode.NEXT_STEP, **arguments)
        self.num_envs, self.rules = num_envs, self._batch.rules
        self.single_observation_space, self.single_action_space = self._batch.spaces()
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)

    @property
    def states(self) -> list[State]:
        return [self._batch.state(game) for game in range(self.num_envs)]

    def set_opponent(self, opponent: Any) -> None:
        """Play `opponent` in every game, from its next move on."""
        self._batch.set_opponent(opponent)

    def action_masks(self) -> np.ndarray:
        return self._batch.observe()[1]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """An integer seed gives game i the seed `seed + i`. The options are "state" and "reset_mask"."""
        options = options or {}
        chosen = np.asarray(options.get("reset_mask", np.ones(self.num_envs, bool)))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise ValueError(f"reset_mask must be a bool array of shape ({self.num_envs},)")
        if seed is not None and not isinstance(seed, Sized):
            super().reset(seed=valid_seed(seed))
            seed = range(int(seed), int(seed) + self.num_envs)
        if seed is not None:
            if len(seed) != self.num_envs:
                raise ValueError(f"give one seed, or one for each of the {self.num_envs} games")
            self._batch.seed([each if wanted else None for each, wanted in zip(seed, chosen, strict=True)])
        observations, masks, signals = self._batch.reset(np.flatnonzero(chosen), options.get("state"))
        if self.render_mode == "human":
            self.render()
        return observations, _info(masks, signals, chosen)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        observations, masks, signals = self._batch.step(self._batch.checked(actions))
        terminated, truncated = signals[TERMINATED].view(bool), signals[TRUNCATION].view(bool)
        info = _info(masks, signals, np.ones(self.num_envs, bool))
        if self.autoreset_mode is AutoresetMode.SAME_STEP and (done := terminated | truncated).any():
            games = np.flatnonzero(done)
            final = np.full(self.num_envs, None, object)
            for game, observation in zip(games.tolist(), observations[games], strict=True):
                final[game] = observation
            final_info = _info(masks * done[:, None], signals * done, done)
            info |= {"final_obs": final, "_final_obs": done, "final_info": final_info, "_final_info": done.copy()}
            self._batch.restart(games, observations, masks)
            info["seat"][games] = self._batch.games["seat"][games]
            info["illegal_move"][games] = False
        if self.render_mode == "human":
            self.render()
        return observations, signals[REWARD].astype(np.float64), terminated, truncated, info

    def render(self) -> tuple[Any, ...]:
        return tuple(display.show(state, self.render_mode) for state in self.states)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """One result a game, as `SyncVectorEnv.call` gives."""
        if name in ("action_masks", "render"):
            return tuple(getattr(self, name)())
        if name == "state":
            return tuple(self.states)
        member = getattr(self, name)
        return (member(*args, **kwargs) if callable(member) else member,) * self.num_envs

    get_attr = call


def _info(masks: np.ndarray, signals: np.ndarray, present: np.ndarray) -> dict[str, Any]:
    return {
        "action_mask": masks,
        "_action_mask": present.copy(),
        "seat": signals[SEAT].astype(np.int64),
        "_seat": present.copy(),
        "illegal_move": signals[FORFEIT].view(bool),
        "_illegal_move": present.copy(),
    }
