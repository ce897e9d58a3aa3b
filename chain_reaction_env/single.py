"""The Gymnasium environment."""

import operator
from typing import Any

import gymnasium
import numpy as np

from . import display
from .batch import Batch
from .state import State


class ChainReactionEnv(gymnasium.Env[np.ndarray, Any]):
    """One game against an opponent. docs/environment.md describes it, and `Batch` lists the arguments."""

    metadata = display.METADATA

    def __init__(self, render_mode: str | None = None, **arguments: Any) -> None:
        self.render_mode = display.checked_mode(render_mode)
        self._batch = Batch(1, **arguments)
        self.rules = self._batch.rules
        self.observation_space, self.action_space = self._batch.spaces()
        self._action = np.zeros(1, np.int64)

    @property
    def state(self) -> State:
        return self._batch.state(0)

    def set_opponent(self, opponent: Any) -> None:
        """Play `opponent` from its next move on."""
        self._batch.set_opponent(opponent)

    def action_masks(self) -> np.ndarray:
        return self._batch.observe()[1][0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None:
            self._batch.seed([seed])
            super().reset(seed=int(seed))
        observations, masks, signals = self._batch.reset(state=options.get("state") if options else None)
        if self.render_mode == "human":
            self.render()
        return observations[0], {"action_mask": masks[0], "seat": signals.item(-1), "illegal_move": False}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        try:
            self._action[0] = operator.index(action)
        except (TypeError, OverflowError):
            raise self._batch.out_of_range(action) from None
        observations, masks, signals = self._batch.step(self._action)
        reward, terminated, truncated, forfeit, seat = signals.tobytes()
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": masks[0], "seat": seat, "illegal_move": forfeit == 1}
        return observations[0], _REWARDS[reward], terminated == 1, truncated == 1, info

    def render(self) -> Any:
        return display.show(self.state, self.render_mode)


_REWARDS = {0: 0.0, 1: 1.0, 255: -1.0}  # by their int8's byte
