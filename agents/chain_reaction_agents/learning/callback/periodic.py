"""The base class of the callbacks that act at regular intervals of steps."""

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from chain_reaction_env.plumbing.checks import whole

from ...external.models.preprocessing import ModelFacts
from ...external.models.wrapper_stack import Wrap


class Periodic(BaseCallback):
    """A callback that calls `_act` at intervals of `every` steps.

    The callback counts one model's steps over all the calls of `learn`. It starts afresh if it is given another model.

    Inside an event callback, such as `EveryNTimesteps`, it acts at each event. Stable-Baselines3 (SB3) may then call
    only `_init_callback` and `_on_step`, so a subclass must do all its essential work in those two methods.
    """

    def __init__(self, every: int, wrap: Wrap | None) -> None:
        super().__init__()
        self.every = whole("every", every, 1, 10**15)
        self.wrap = wrap
        self._counted_model: Any = None  # the model whose steps are counted
        self._newest_observation: Any = None  # the observation of the last step
        self._steps = 0  # the model's steps over all the calls of `learn`
        self._acted_at = 0  # the value of `_steps` when the callback last acted
        # The steps that the model's `num_timesteps` leaves out, because `learn` usually resets it to 0
        self._earlier_steps = 0
        self._multiples_passed = 0  # how many multiples of `every` the model's `num_timesteps` has passed

    def _init_callback(self) -> None:
        self._newest_observation = None
        if self._counted_model is not self.model:
            self._steps = self.model.num_timesteps
            self._acted_at = self.model.num_timesteps
            self._start_afresh()
            self._counted_model = self.model
        self._multiples_passed = self.model.num_timesteps // self.every
        self._earlier_steps = max(0, self._steps - self.model.num_timesteps)

    def _start_afresh(self) -> None:
        """Forget whatever was kept about the previous model."""
        raise NotImplementedError

    def _act(self) -> None:
        raise NotImplementedError

    def _on_step(self) -> bool:
        self._steps = self._earlier_steps + self.num_timesteps
        # `parent` is the event callback that holds this callback, or None.
        self._newest_observation = (self.parent or self).locals.get("new_obs")
        if self._is_due():
            self._multiples_passed = self.num_timesteps // self.every
            self._acted_at = self._steps
            self._act()
        return True

    def _is_due(self) -> bool:
        """Whether to act at this step.

        Inside an event callback, the answer is always yes. Otherwise the callback acts whenever the model's
        `num_timesteps` passes a multiple of `every`. That count may restart at each call of `learn`, so short calls
        might never reach a multiple. The callback therefore also acts `every` steps after it last acted.
        """
        if self.parent is not None:
            return True
        passed_a_multiple = self.num_timesteps // self.every != self._multiples_passed
        return passed_a_multiple or self._steps - self._acted_at >= self.every

    def _facts(self) -> ModelFacts:
        """What the model records about its training, but with the observation of the current step.

        The model itself still holds the previous step's observation, because SB3 updates it after the callbacks run.
        """
        facts = ModelFacts.of(self.model)
        newest_observation = self._newest_observation
        return facts if newest_observation is None else facts._replace(last=newest_observation)
