"""Stable-Baselines3 callbacks: honest match results during training, and self-play."""

import enum
import inspect
import itertools
import math
import os
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from chain_reaction_env import AnyAgent, BatchAgent
from chain_reaction_env.agents.models import ModelAgent
from chain_reaction_env.agents.preprocessing import ModelFacts
from chain_reaction_env.agents.sampling import valid_temperature
from chain_reaction_env.agents.specs import prepare
from chain_reaction_env.agents.wrapper_stack import Wrap
from chain_reaction_env.episodes.batch import ARGUMENTS
from chain_reaction_env.plumbing.checks import require_extra, whole
from chain_reaction_env.plumbing.paths import FilePath

from ..arena.matches.match import evaluate
from ..arena.matches.result import MatchResult
from ..arena.matches.schedule import rules_for
from ..arena.ratings.elo_model import Rating
from ..arena.studies.placement import quick_rating
from ..sizing import PAPERS_AGENT
from .learning_curve import ELO_KEYS, EMPTY_KEYS, LearningCurve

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


class _Periodic(BaseCallback):
    """Counts one model's steps over all its calls of `learn`. Given another model, it starts afresh."""

    def __init__(self, every: int, wrap: Wrap | None) -> None:
        super().__init__()
        self.every, self.wrap = whole("every", every, 1, 10**15), wrap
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
        self._multiples, self._acted_at = self.num_timesteps // self.every, self._steps
        return True


class MatchCallback(_Periodic):
    """Every `every` steps, plays a masked match against `opponent`, rates the model, and logs both under "match/".

    It plays the book's validation part, which is neither trained from nor used by `evaluate`.
    """

    # By model and key: when `learn` began, the callback that logs there, and its opponent
    _loggers: ClassVar[WeakKeyDictionary[Any, dict[str, tuple[float, int, str]]]] = WeakKeyDictionary()

    def __init__(
        self,
        opponent: AnyAgent = PAPERS_AGENT,
        every: int = 50_000,
        games: int = 200,
        seed: int = 0,
        wrap: Wrap | None = None,
        out: FilePath | None = None,
        name: str | None = None,
    ) -> None:
        """`wrap` is as in `make_agent`, for wrappers that cannot be read off the model's environment.

        With `out`, the scores are also kept in that folder for `plot_runs`, with a last one when training ends.
        `name` takes the place of "match". Without one, a model's second callback is "match_2", and so on.
        """
        super().__init__(every, wrap)
        self.opponent, self.games, self.seed, self.out, self.name = opponent, games, seed, out, name
        self.result: MatchResult | None = None  # the latest
        self.rating: Rating | None = None
        self._curve: LearningCurve | None = None
        self._seconds, self._has_stepped = 0.0, False

    def _start_afresh(self) -> None:
        self.result = self.rating = self._curve = None
        if self.out:
            self._curve = LearningCurve(self.out, type(self.model).__name__, self._steps, **self._settings())
            self._seconds = time.monotonic() - self._curve.began

    def _on_training_start(self) -> None:
        against = prepare(self.opponent, rules_for([self._learner()], None)).name  # refuse now, and not much later
        self._key, self._has_stepped = self._free_key(against), False
        super()._on_training_start()
        if self._curve:  # a pause between two calls of `learn` is no training
            self._curve.began = time.monotonic() - self._seconds

    def _on_step(self) -> bool:
        super()._on_step()
        if self._is_due():
            self._play(self._learner(self.locals["new_obs"]))
        elif not self._has_stepped:  # some wrappers show what they do only now
            self._learner(self.locals["new_obs"])
        self._has_stepped = True
        if self._curve:
            self._seconds = time.monotonic() - self._curve.began
        return True

    def _on_training_end(self) -> None:
        if self._curve:  # even at the step of the last match, which came before that step's update
            self._play(self._learner(self.locals.get("new_obs")))
            self._seconds, self._acted_at = time.monotonic() - self._curve.began, self._steps

    def _learner(self, newest: Any = None) -> BatchAgent:
        """Within a step, the model has yet to store the `newest` observation."""
        facts = ModelFacts.of(self.model)
        return ModelAgent(self.model, facts if newest is None else facts._replace(last=newest), wrap=self.wrap)

    def _free_key(self, against: str) -> str:
        """An unnamed one takes over the key of an earlier `learn` only if that played the same opponent."""
        holders, call = self._loggers.setdefault(self.model, {}), self.model.start_time
        for key in [self.name] if self.name else (f"match_{n}".removesuffix("_1") for n in itertools.count(1)):
            last_call, holder, opponent = holders.get(key, (call, id(self), against))
            if holder == id(self) if last_call == call else self.name or opponent == against:
                holders[key] = call, id(self), against
                return key
        raise ValueError(f"two MatchCallbacks log under {self.name!r}: give each its own name")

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

    def _play(self, learner: BatchAgent) -> None:
        self.result = result = evaluate(learner, self.opponent, self.games, self.seed, part="validation")
        self.rating = rating = quick_rating(learner, result.rules, self.seed, games=self.games)
        if self._curve:
            self._curve.add(self._steps, result, rating)
        figures = {
            "score": result.score,
            "score_low": result.interval[0],
            "score_high": result.interval[1],
            **dict(zip(EMPTY_KEYS, (result.empty_score, *result.empty_interval), strict=True)),
            **dict(zip(ELO_KEYS, rating, strict=True)),
            "elo_difference": result.elo if result.rules.players == 2 else math.nan,
            "distinct_games": result.distinct_games,
            "empty_board_wins_first": result.empty_board[0].win_rate,
            "empty_board_wins_second": result.empty_board[1].win_rate,
        }
        for name, figure in figures.items():
            if math.isfinite(figure):
                self.logger.record(f"{self._key}/{name}", figure)


class SelfPlayCallback(_Periodic):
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
        super().__init__(every, wrap)
        self.temperature = valid_temperature(temperature)
        self.others = list(others) if isinstance(others, list | tuple) else [others]
        self.versions: deque[ModelAgent] = deque(maxlen=whole("size", size, 1, 1000))

    def _start_afresh(self) -> None:
        self.versions.clear()

    def _on_training_start(self) -> None:
        super()._on_training_start()
        if self.versions and self.versions[-1].own_rules() != self.training_env.get_attr("rules", 0)[0]:
            self._start_afresh()
        self._seated = False  # the environment may be a new one

    def _on_rollout_start(self) -> None:
        if self._is_due() or not self.versions:
            self.versions.append(ModelAgent(self.model, None, self.temperature, self.wrap, frozen=True))
            self._seated = False
        if not self._seated:
            self.training_env.env_method("set_opponent", [*self.others, *self.versions])
            self._seated = True
        self.logger.record("selfplay/versions", len(self.versions))
