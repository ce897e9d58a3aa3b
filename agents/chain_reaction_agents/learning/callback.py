"""Stable-Baselines3 callbacks: honest match results during training, and self-play."""

import enum
import inspect
import math
import os
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from chain_reaction_env import AnyAgent, BatchAgent
from chain_reaction_env.agents.models import ModelAgent
from chain_reaction_env.agents.sampling import valid_temperature
from chain_reaction_env.agents.specs import prepare
from chain_reaction_env.agents.stage import Wrap
from chain_reaction_env.episodes.batch import ARGUMENTS
from chain_reaction_env.plumbing.checks import require_extra, whole
from chain_reaction_env.plumbing.files import FilePath

from ..arena.match import evaluate
from ..arena.result import MatchResult
from ..arena.schedule import rules_for
from .learning_curve import LearningCurve

require_extra("train")

from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402

_INCIDENTAL = {"verbose", "tensorboard_log", "stats_window_size", "policy_kwargs", "device"}
_SCHEDULES = {"learning_rate", "clip_range", "clip_range_vf"}


def _described(value: Any) -> str:
    """Text that is the same in every process: an object gives only the name of its class."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_described, value))}]"
    plain = value is None or isinstance(value, str | int | float | enum.Enum | os.PathLike)
    return str(value) if plain else getattr(value, "__name__", type(value).__name__)


class MatchCallback(BaseCallback):
    """Every `every` steps, plays a masked match against `opponent` and logs it under "match/".

    It plays the book's validation part, which is neither trained from nor used by `evaluate`.
    """

    def __init__(
        self,
        opponent: AnyAgent = "minimax",
        every: int = 50_000,
        games: int = 200,
        seed: int = 0,
        wrap: Wrap | None = None,
        out: FilePath | None = None,
    ) -> None:
        """`wrap` is as in `make_agent`, for wrappers that cannot be read off the model's environment.

        With `out`, the scores are also kept in that folder for `plot_runs`, with a last one when training ends.
        """
        super().__init__()
        self.wrap, self.out = wrap, out
        self._curve: LearningCurve | None = None
        self.opponent, self.every, self.games, self.seed = opponent, whole("every", every, 1, 10**15), games, seed
        self.result: MatchResult | None = None  # the latest
        self._played_at = self._earlier_steps = self._steps = 0
        self._seconds = 0.0

    def _on_training_start(self) -> None:
        prepare(self.opponent, rules_for([self._learner()], None))  # refuse now, and not after the first stretch
        if self.out and not self._curve:
            self._curve = LearningCurve(self.out, type(self.model).__name__, **self._settings())
        if self._curve:  # `learn` may be called again, after a pause, and may count from 0 again
            self._curve.began = time.monotonic() - self._seconds
            self._earlier_steps = max(0, self._steps - self.model.num_timesteps)
            self._played_at = min(self._played_at, self.model.num_timesteps)

    def _on_step(self) -> bool:
        if self._curve:
            self._steps, self._seconds = self._earlier_steps + self.num_timesteps, time.monotonic() - self._curve.began
        if self.num_timesteps - self._played_at >= self.every or self.num_timesteps < self._played_at:
            self._play()
        return True

    def _on_training_end(self) -> None:
        if self._curve:  # even at the step of the last match, which came before that step's update
            self._play()
            self._seconds = time.monotonic() - self._curve.began

    def _learner(self) -> BatchAgent:
        return ModelAgent.of(self.model, wrap=self.wrap)

    def _settings(self) -> dict[str, str]:
        """The arguments of the model and of its environment, by which a plot tells runs apart."""
        model, names = self.model, inspect.signature(type(self.model)).parameters.keys() - _INCIDENTAL
        found: dict[str, Any] = {name: getattr(model, name, None) for name in names} | model.policy_kwargs
        found |= {name: self.training_env.get_attr(name, 0)[0] for name in ARGUMENTS.keys() - {"max_episode_steps"}}
        found |= {"num_envs": model.n_envs, "steps": self.locals["total_timesteps"]}
        found["callbacks"] = getattr(self.locals["callback"], "callbacks", [self])
        for name in found.keys() & _SCHEDULES:
            found[name] = [found[name](1), found[name](0)] if callable(found[name]) else found[name]
        return {name: _described(value) for name, value in found.items()}

    def _play(self) -> None:
        self._played_at = self.num_timesteps
        self.result = result = evaluate(self._learner(), self.opponent, self.games, self.seed, part="validation")
        if self._curve:
            self._curve.add(self._steps, result)
        figures = {
            "score": result.score,
            "score_low": result.interval[0],
            "score_high": result.interval[1],
            "elo": result.elo if result.rules.players == 2 else math.nan,
            "distinct_games": result.distinct_games,
            "empty_board_wins_first": result.empty_board[0].win_rate,
            "empty_board_wins_second": result.empty_board[1].win_rate,
        }
        for name, figure in figures.items():
            if math.isfinite(figure):
                self.logger.record(f"match/{name}", figure)


class SelfPlayCallback(BaseCallback):
    """Makes the opponent a pool of the model's own past: the last `size` versions, frozen `every` steps apart.

    They sample their moves at `temperature`. `others` are agents that stay in the pool beside them.
    """

    def __init__(
        self,
        every: int = 20_000,
        size: int = 10,
        temperature: float = 1,
        others: Sequence[AnyAgent] = (),
        wrap: Wrap | None = None,
    ) -> None:
        super().__init__()
        self.every, self.temperature, self.wrap = whole("every", every, 1, 10**15), valid_temperature(temperature), wrap
        self.others = list(others) if isinstance(others, list | tuple) else [others]
        self.versions: deque[ModelAgent] = deque(maxlen=whole("size", size, 1, 1000))
        self._frozen_at = 0

    def _on_rollout_start(self) -> None:
        if not self.versions or not 0 <= self.num_timesteps - self._frozen_at < self.every:
            self._frozen_at = self.num_timesteps
            self.versions.append(ModelAgent.of(self.model, self.temperature, self.wrap, frozen=True))
            self.training_env.env_method("set_opponent", [*self.others, *self.versions])
        self.logger.record("selfplay/versions", len(self.versions))

    def _on_step(self) -> bool:
        return True
