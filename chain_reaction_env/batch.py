"""Many episodes against an opponent: what the Gymnasium and Stable-Baselines3 environments share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from .agents.base import RandomAgent
from .agents.specs import is_spec, prepare
from .book import Book
from .checks import one_of, valid_seed, whole
from .interface import Interface
from .kernels import episodes as kernels
from .kernels.table import CALLER, RANDOM
from .positions import Positions
from .recycler import WORTHWHILE_BYTES, Recycler
from .rules import Rules
from .state import State
from .table import GameTable, as_starts
from .threads import MAX_THREADS

MAX_CELLS = 2**26  # games x cells: about 2 GB of observations
Start = str | Sequence[State] | Positions
# Observations (games, 7, rows, cols), masks (games, cells), and signals (5, games): see `kernels.REWARD`
Report = tuple[np.ndarray, np.ndarray, np.ndarray]


class Batch(GameTable):
    """A table at which the caller is the learner. Every call returns new arrays, so a caller may keep them."""

    def __init__(
        self,
        games: int,
        restart_closed: bool = False,
        /,
        *,
        variant: str = "paper",
        rows: int = 5,
        cols: int = 5,
        opponent: Any = "random",
        seat: int | str = "random",
        start: Start = "empty",
        illegal_move: str = "forfeit",
        max_moves: int | None = None,
        threads: int = 1,
        **unknown: Any,
    ) -> None:
        """With `restart_closed`, the step after an episode's last starts the next one."""
        if unknown:
            raise ValueError(
                f"unknown argument {', '.join(unknown)}: choose from opponent, seat, start, illegal_move, "
                "variant, rows, cols, max_moves, threads, render_mode"
            )
        rules = Rules(variant, rows, cols)
        games = whole(f"the number of games on {rules}", games, 1, MAX_CELLS // rules.cells)
        max_moves = rules.max_moves if max_moves is None else whole("max_moves", max_moves, 1, 10**9)
        super().__init__(rules, games, max_moves, whole("threads", threads, 1, MAX_THREADS))
        self.starts = self._starts(start)
        self.settings = np.zeros(1, kernels.SETTINGS)
        seat = one_of("seat", seat, ("random", 0, 1))
        self.settings["seat"] = kernels.ANY_SEAT if seat == "random" else seat
        self.settings["forfeit"] = one_of("illegal_move", illegal_move, ("forfeit", "raise")) == "forfeit"
        self.settings["restart_closed"] = restart_closed
        self.set_opponent(opponent)
        self._shapes = (games, *rules.observation_shape), (games, rules.cells), (5, games)
        large = games * rules.blank_observation.nbytes >= WORTHWHILE_BYTES
        self._allocate: Callable[..., np.ndarray] = Recycler() if large else np.empty

    def spaces(self) -> tuple[spaces.Box, spaces.Discrete]:
        """One game's observation and action space."""
        return Interface(self.rules, not self.agents).spaces()

    def set_opponent(self, opponent: Any, seed: int | None = None) -> None:
        agent = None if opponent is None else prepare(opponent, self.rules, seed)
        self._spec = opponent if agent is not None and agent.one_by_one and is_spec(opponent) else None
        self.agents = [] if agent is None else [agent.at_table(len(self.games))]
        self.settings["opponent"] = seated = CALLER if agent is None else RANDOM if type(agent) is RandomAgent else 0
        self.games["seats"][self.everything, 1 - self.games["seat"]] = seated

    def seed(self, seeds: Sequence[int | None]) -> None:
        """Seed each game that is given one."""
        for game, seed in enumerate(seeds):
            if seed is not None:
                self.games["rng"][game] = valid_seed(seed)
        if self._spec and seeds[0] is not None:
            self.set_opponent(self._spec, seeds[0])  # it has a generator of its own

    def reset(self, games: np.ndarray | None = None, state: State | None = None) -> Report:
        """Start new episodes in `games` (default: all), from `state` if given, and report on every game."""
        self._begin(
            self.everything if games is None else games, self.starts if state is None else self._starts([state])
        )
        return self.observe()

    def restart(self, games: np.ndarray, observations: np.ndarray, masks: np.ndarray) -> None:
        """Start new episodes in `games`, and overwrite their rows of a step's observations and masks."""
        self._begin(games, self.starts)
        self._report(games, (observations, masks, np.empty(self._shapes[2], np.int8)))

    def observe(self) -> Report:
        report = self._new_report()
        self._report(self.everything, report)
        return report

    def step(self, actions: np.ndarray) -> Report:
        """`actions` is int64 (games,): see `checked`. If any is refused, no game changes."""
        rules = self.rules
        report = observations, masks, signals = self._new_report()
        waiting = kernels.step(
            rules.grid, self.settings, self.positions, self.games, self.starts,
            rules.blank_observation, actions, observations, masks, signals,
        )  # fmt: skip
        if waiting == kernels.REFUSED:
            raise self._refusal(actions)
        if waiting:
            self._report(self.ask(0, self.everything).slots, report)
        return report

    def checked(self, actions: Any) -> np.ndarray:
        """A caller's actions in the form that `step` takes."""
        actions = np.asarray(actions)
        if actions.shape != self.games.shape or actions.dtype.kind not in "iu":
            raise ValueError(
                f"actions must be {len(self.games)} integers from 0 to {self.rules.cells - 1}, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        return actions.astype(np.int64)

    def out_of_range(self, action: object) -> ValueError:
        return ValueError(
            f"action {action!r} is outside the action space: give an integer from 0 to {self.rules.cells - 1}"
        )

    def _starts(self, start: Start) -> np.ndarray:
        if isinstance(start, str):
            if one_of("start, unless it is a sequence of states,", start, ("empty", "balanced")) == "empty":
                return as_starts(Positions.initial(self.rules, 1))
            return as_starts(Book.shipped(self.rules).positions("training"))
        starts = start if isinstance(start, Positions) else Positions.of(start)
        if starts.rules != self.rules:
            raise ValueError(f"a start state has the rules {starts.rules}, but the environment has {self.rules}")
        if not len(starts) or starts.over().any():
            raise ValueError("episodes must start from one or more games that are not over")
        return as_starts(starts)

    def _new_report(self) -> Report:
        observations, masks, signals = self._shapes
        return self._allocate(observations, _FLOAT), np.empty(masks, _BYTE), np.empty(signals, _BYTE)

    def _report(self, games: np.ndarray, report: Report) -> None:
        kernels.report(self.rules.grid, self.positions, self.games, self.rules.blank_observation, games, *report)

    def _begin(self, games: np.ndarray, starts: np.ndarray) -> None:
        if kernels.restart(self.rules.grid, self.settings, self.positions, self.games, starts, games):
            self.ask(0, games)

    def _refusal(self, actions: np.ndarray) -> Exception:
        game = int(np.flatnonzero(self.games["refusal"])[0])
        reason, action = self.games["refusal"][game], int(actions[game])
        if reason == kernels.NEEDS_RESET:
            return ResetNeeded("no episode is under way: call reset() first")
        if reason == kernels.OUT_OF_RANGE:
            return self.out_of_range(action)
        where = f"game {game}: " if len(actions) > 1 else ""
        return ValueError(where + self.state(game).why_illegal(action))


_FLOAT, _BYTE = np.dtype(np.float32), np.dtype(np.int8)
