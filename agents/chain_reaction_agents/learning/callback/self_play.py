"""Self-play for Stable-Baselines3, against a pool of past versions.

This pool holds copies of the model, with its wrappers, so it works for any model. The built-in trainer has its own
pool, in `learning/past_versions.py`, because its checkpoints and its compiled code need plain arrays.
"""

from collections import deque
from collections.abc import Sequence

from chain_reaction_env import AnyAgent
from chain_reaction_env.agents.sampling import valid_temperature
from chain_reaction_env.episodes.opponents import as_list
from chain_reaction_env.plumbing.checks import whole

from ...external.models.agent import ModelAgent
from ...external.models.wrapper_stack import Wrap
from .periodic import Periodic


class SelfPlayCallback(Periodic):
    """A callback that makes the opponent a pool of the model's own past versions.

    Args:
        every: The number of steps between versions.
        size: How many of the latest versions are kept.
        temperature: The temperature at which the past versions sample their moves.
        others: Agents that stay in the pool beside the past versions.
        wrap: A function that puts the training's observation wrappers around an environment, as in `make_agent`. It is
            needed only for wrappers that cannot be read off the model's environment.

    Example:
        >>> from sb3_contrib import MaskablePPO
        >>> from chain_reaction_env.sb3 import ChainReactionVecEnv
        >>> model = MaskablePPO("MlpPolicy", ChainReactionVecEnv(num_envs=8), n_steps=8)
        >>> model = model.learn(64, callback=SelfPlayCallback(every=32))
    """

    def __init__(
        self,
        every: int = 20_000,
        size: int = 10,
        temperature: float = 1,
        others: Sequence[AnyAgent] = (),
        wrap: Wrap | None = None,
    ) -> None:
        super().__init__(every, wrap)
        self.temperature = valid_temperature(temperature)
        self.others = as_list(others)
        self.versions: deque[ModelAgent] = deque(maxlen=whole("size", size, 1, 1000))

    def _start_afresh(self) -> None:
        self.versions.clear()

    def _init_callback(self) -> None:
        super()._init_callback()
        # `get_attr("rules", 0)` asks only game 0 of the environment, and returns a list of one answer.
        if self.versions and self.versions[-1].own_rules() != self.training_env.get_attr("rules", 0)[0]:
            self._start_afresh()  # The past versions were made for other rules.
        if self.versions:
            self._set_opponents()  # the environment may be a new one
        else:
            self._act()  # adds the first version

    def _act(self) -> None:
        """Add the model's current version to the pool. `Periodic` calls this at intervals of `every` steps."""
        version = ModelAgent(self.model, self._facts(), temperature=self.temperature, wrap=self.wrap, frozen=True)
        self.versions.append(version)
        self._set_opponents()

    def _set_opponents(self) -> None:
        """Make the pool the opponent in every game of the environment."""
        self.training_env.env_method("set_opponent", [*self.others, *self.versions])
        self.logger.record("selfplay/versions", len(self.versions))
