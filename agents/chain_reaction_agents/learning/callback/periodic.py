"""The base of the callbacks that act every so many steps."""

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from chain_reaction_env.agents.wrapper_stack import Wrap
from chain_reaction_env.plumbing.checks import whole


class Periodic(BaseCallback):
    """Counts one model's steps over all its calls of `learn`. Given another model, it starts afresh."""

    def __init__(self, every: int, wrap: Wrap | None) -> None:
        super().__init__()
        self.every = whole("every", every, 1, 10**15)
        self.wrap = wrap
        self._followed: Any = None
        self._steps = self._acted_at = self._earlier_steps = self._multiples = 0

    def _on_training_start(self) -> None:
        if self._followed is not self.model:
            self._steps = self._acted_at = self.model.num_timesteps
            self._start_afresh()
            self._followed = self.model
        self._multiples = self.model.num_timesteps // self.every
        self._earlier_steps = max(0, self._steps - self.model.num_timesteps)  # `learn` may count from 0 again

    def _start_afresh(self) -> None:
        raise NotImplementedError

    def _on_step(self) -> bool:
        self._steps = self._earlier_steps + self.num_timesteps
        return True

    def _is_due(self) -> bool:
        """True at each multiple of `every`, and after as many steps of calls that are too short to reach one."""
        if self.num_timesteps // self.every == self._multiples and self._steps - self._acted_at < self.every:
            return False
        self._multiples = self.num_timesteps // self.every
        self._acted_at = self._steps
        return True
