"""A callback that plays evaluation matches while a Stable-Baselines3 model learns."""

import math
from typing import Any

from chain_reaction_env import AnyAgent, BatchAgent
from chain_reaction_env.agents.specs import prepare
from chain_reaction_env.plumbing.checks import valid_seed, whole
from chain_reaction_env.plumbing.paths import FilePath

from ...arena.matches.match import evaluate
from ...arena.matches.result import MatchResult
from ...arena.matches.schedule import MAX_GAMES, rules_for
from ...arena.ratings.elo_model import Rating
from ...arena.ratings.ladder import has_ladder
from ...arena.studies.placement import quick_rating
from ...external.models.agent import ModelAgent
from ...external.models.wrapper_stack import Wrap
from ...plumbing.clock import measuring
from ...sizing import PAPERS_AGENT, yardstick
from ..curves.curve_files import BY_FOLDER
from ..curves.learning_curve import LearningCurve
from ..curves.points import ELO_KEYS, EMPTY_KEYS
from .log_keys import take_key
from .periodic import Periodic


class MatchCallback(Periodic):
    """A callback that scores and rates the model at intervals, and logs the figures under "match/".

    Its games start from the "validation" part of the opening book. Training does not use those openings, and
    `evaluate` uses them only if you ask it to.

    Args:
        opponent: Any agent. By default the paper's minimax agent, Cell.
        every: The number of steps between matches.
        games: How many games each match has.
        seed: Fixes the choice of openings and every random move.
        wrap: A function that puts the training's observation wrappers around an environment, as in `make_agent`. It is
            needed only for wrappers that cannot be read off the model's environment.
        out: A folder in which to keep the learning curve for `plot_runs`. A last point is added when training ends.
        name: The prefix of the logged figures, in place of "match". Without a name, a model's second `MatchCallback`
            logs under "match_2", and so on.
        overwrite: Whether the curve of an earlier run in `out` may be replaced.
        label: The experiment's name in a plot. Give the same label to runs that differ only in their seed. Runs with no
            label share a line if their folders differ only in a final number, as runs/ppo-0 and runs/ppo-1 do.

    Example:
        >>> from sb3_contrib import MaskablePPO
        >>> from chain_reaction_env.sb3 import ChainReactionVecEnv
        >>> model = MaskablePPO("MlpPolicy", ChainReactionVecEnv(num_envs=8), n_steps=8)
        >>> model = model.learn(64, callback=MatchCallback("random", every=64, games=10))
    """

    def __init__(
        self,
        opponent: AnyAgent = PAPERS_AGENT,
        every: int = 50_000,
        games: int = 200,
        seed: int = 0,
        wrap: Wrap | None = None,
        out: FilePath | None = None,
        name: str | None = None,
        overwrite: bool = False,
        label: str | None = None,
    ) -> None:
        super().__init__(every, wrap)
        self.opponent = opponent
        self.games = whole("games", games, 1, MAX_GAMES)
        self.seed = valid_seed(seed)
        self.out = out
        self.name = name
        self.overwrite = overwrite
        self.label = label
        self.result: MatchResult | None = None  # the latest match
        self.rating: Rating | None = None
        self._curve: LearningCurve | None = None
        self._log_key = ""  # the prefix of the logged figures, which `_init_callback` chooses
        self._has_stepped = False

    def _start_afresh(self) -> None:
        self.result = None
        self.rating = None

    def _init_callback(self) -> None:
        # Without this, `_learner` would use an observation from an earlier call of `learn`.
        self._newest_observation = None
        # The opponent is prepared here, so that an unusable opponent is refused now and not at the first match.
        opponent_name = prepare(self.opponent, rules_for([self._learner()], rules=None)).name
        self._log_key = take_key(self.model, self, self.name, opponent_name)
        self._has_stepped = False
        super()._init_callback()
        self._curve = self._open_curve(self.out, opponent_name) if self.out else None

    def _open_curve(self, out: FilePath, opponent_name: str) -> LearningCurve:
        """Open the learning curve for one call of `learn`. A model that continues training continues its curve."""
        settings: dict[str, Any] = {"rules": self._learner().own_rules(), "against": opponent_name}
        if self.label is None:
            settings[BY_FOLDER] = True  # A plot then groups the runs by their folders' names.
        if self.model.seed is not None:
            settings["seed"] = self.model.seed
        algo = type(self.model).__name__ if self.label is None else str(self.label)
        is_resuming = self._steps > 0
        overwrite = self.overwrite and not is_resuming
        return LearningCurve(out, algo, self._steps, overwrite=overwrite, **settings)

    def _on_step(self) -> bool:
        super()._on_step()
        if not self._has_stepped:
            # `_learner` checks the model's wrappers, and is called here only for that. The check in `_init_callback` is
            # not enough, since some wrappers show their effect only after the first step.
            self._learner()
        self._has_stepped = True
        return True

    def _on_training_end(self) -> None:
        # Add a last point even if a match was played at this step, because the model has been updated since then.
        if self._curve:
            self._act()
            self._acted_at = self._steps
            self._curve.close()

    def _learner(self) -> BatchAgent:
        return ModelAgent(self.model, self._facts(), wrap=self.wrap)

    def _act(self) -> None:
        """Score and rate the model as it is now. `Periodic` calls this at intervals of `every` steps."""
        learner = self._learner()
        with measuring():
            self.result = evaluate(learner, self.opponent, self.games, self.seed, part="validation")
            self.rating = quick_rating(learner, self.result.rules, self.seed, games=self.games)
            if self._curve:
                self._curve.add(self._steps, self.result, self.rating)
        self._log(self.result, self.rating)

    def _log(self, result: MatchResult, rating: Rating) -> None:
        figures = {
            "score": result.score,
            "score_low": result.interval[0],
            "score_high": result.interval[1],
            **dict(zip(EMPTY_KEYS, (result.empty_score, *result.empty_interval), strict=True)),
            **dict(zip(ELO_KEYS, rating, strict=True)),
            "elo_difference": result.elo if result.rules.players == 2 else math.nan,
            "distinct_games": result.distinct_games,
            # `empty_board` has a tally for each seat that the model played.
            "empty_board_wins_first": result.empty_board[0].win_rate,
            "empty_board_wins_second": result.empty_board[1].win_rate,
        }
        for name, figure in figures.items():
            if math.isfinite(figure):
                self.logger.record(f"{self._log_key}/{name}", figure)
        if not has_ladder(result.rules):  # These rules have no standard Elo scale, so name the reference opponent.
            self.logger.record(f"{self._log_key}/elo_relative_to", yardstick(result.rules))
