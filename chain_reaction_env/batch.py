"""Many episodes against one opponent: the core under the Gymnasium and Stable-Baselines3 environments."""

import secrets
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from .agents.adapters import OneByOne
from .agents.base import BatchAgent, RandomAgent, ask, illegal_move_error
from .agents.specs import is_spec, prepare
from .book import Book
from .checks import one_of, valid_seed, whole
from .kernels import episodes as kernels
from .positions import Positions
from .recycler import WORTHWHILE_BYTES, Recycler
from .rules import Rules
from .state import State
from .threads import MAX_THREADS, thread_map

MAX_CELLS = 2**26  # games x cells: about 2 GB of observations
Start = str | Sequence[State] | Positions
# Observations (games, 7, rows, cols), masks (games, cells), and signals (5, games): see `kernels.REWARD`
Report = tuple[np.ndarray, np.ndarray, np.ndarray]


class Batch:
    """Every call returns new arrays, so a caller may keep them."""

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
        self.rules = rules = Rules(variant, rows, cols)
        games = whole(f"the number of games on {rules}", games, 1, MAX_CELLS // rules.cells)
        self.threads = whole("threads", threads, 1, MAX_THREADS)
        self.starts = self._starts(start)
        self.settings = np.zeros(1, kernels.SETTINGS)
        self.settings["max_moves"] = rules.max_moves if max_moves is None else whole("max_moves", max_moves, 1, 10**9)
        seat = one_of("seat", seat, ("random", 0, 1))
        self.settings["seat"] = kernels.ANY_SEAT if seat == "random" else seat
        self.settings["forfeit"] = one_of("illegal_move", illegal_move, ("forfeit", "raise")) == "forfeit"
        self.settings["restart_closed"] = restart_closed
        self.set_opponent(opponent)

        self.everything = np.arange(games)
        self.positions = np.zeros(games, rules.dtype)
        self.episodes = np.zeros(games, kernels.EPISODE)
        self.episodes["rng"] = np.frombuffer(secrets.token_bytes(8 * games), np.uint64)
        self.episodes["status"] = kernels.WAITING  # refuses a step before the first reset
        self.episodes["last_move"] = -1
        self._shapes = (games, *rules.observation_shape), (games, rules.cells), (5, games)
        large = games * rules.blank_observation.nbytes >= WORTHWHILE_BYTES
        self._allocate: Callable[..., np.ndarray] = Recycler() if large else np.empty

    def spaces(self) -> tuple[spaces.Box, spaces.Discrete]:
        """One game's observation and action space."""
        return spaces.Box(0, 1, self.rules.observation_shape, np.float32), spaces.Discrete(self.rules.cells)

    def set_opponent(self, opponent: Any) -> None:
        self.opponent = None if opponent is None else prepare(opponent, self.rules)
        self._spec = opponent if is_spec(opponent) else None
        self.settings["both_sides"] = opponent is None
        self.settings["random_opponent"] = type(self.opponent) is RandomAgent

    def seed(self, seeds: Sequence[int | None]) -> None:
        """Seed each game that is given one."""
        for game, seed in enumerate(seeds):
            if seed is not None:
                self.episodes["rng"][game] = valid_seed(seed)
        if self._spec and seeds[0] is not None and isinstance(self.opponent, OneByOne):
            self.opponent = prepare(self._spec, self.rules, seeds[0])  # it has a generator of its own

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
        rules, starts = self.rules, self.starts
        report = observations, masks, signals = self._new_report()
        waiting = kernels.step(
            rules.grid, self.settings, self.positions, self.episodes, starts.records, starts.players,
            rules.blank_observation, actions, observations, masks, signals,
        )  # fmt: skip
        if waiting == kernels.REFUSED:
            raise self._refusal(actions)
        if waiting:
            self._report(self._let_opponent_move(waiting, self.everything), report)
        return report

    def checked(self, actions: Any) -> np.ndarray:
        """A caller's actions in the form that `step` takes."""
        actions = np.asarray(actions)
        if actions.shape != self.episodes.shape or actions.dtype.kind not in "iu":
            raise ValueError(
                f"actions must be {len(self.episodes)} integers from 0 to {self.rules.cells - 1}, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        return actions.astype(np.int64)

    def out_of_range(self, action: object) -> ValueError:
        return ValueError(
            f"action {action!r} is outside the action space: give an integer from 0 to {self.rules.cells - 1}"
        )

    def state(self, game: int) -> State:
        episode = self.episodes[game]
        over = episode["status"] in (kernels.WON, kernels.LOST)
        last_move = None if episode["last_move"] < 0 else int(episode["last_move"])
        return State(self.rules, self.positions[game : game + 1].copy(), int(episode["player"]), over, last_move)

    def _starts(self, start: Start) -> Positions:
        if isinstance(start, str):
            if one_of("start, unless it is a sequence of states,", start, ("empty", "balanced")) == "empty":
                return Positions.initial(self.rules, 1)
            return Book.shipped(self.rules).positions("training")
        starts = start if isinstance(start, Positions) else Positions.of(start)
        if starts.rules != self.rules:
            raise ValueError(f"a start state has the rules {starts.rules}, but the environment has {self.rules}")
        if not len(starts) or starts.over().any():
            raise ValueError("episodes must start from one or more games that are not over")
        return starts.take(np.arange(len(starts)))

    def _new_report(self) -> Report:
        observations, masks, signals = self._shapes
        return self._allocate(observations, _FLOAT), np.empty(masks, _BYTE), np.empty(signals, _BYTE)

    def _report(self, games: np.ndarray, report: Report) -> None:
        kernels.report(self.rules.grid, self.positions, self.episodes, self.rules.blank_observation, games, *report)

    def _begin(self, games: np.ndarray, starts: Positions) -> None:
        arrays = self.rules.grid, self.settings, self.positions, self.episodes
        if waiting := kernels.begin(*arrays, starts.records, starts.players, games):
            self._let_opponent_move(waiting, games)

    def _let_opponent_move(self, waiting: int, among: np.ndarray) -> np.ndarray:
        """Ask the opponent about the games `among` these that wait for it, and return them."""
        assert self.opponent is not None
        games, noise = np.empty(waiting, np.int64), np.empty(waiting, np.uint64)
        records = np.empty(waiting, self.rules.dtype)
        kernels.gather_waiting(self.positions, self.episodes, among, games, records, noise)
        asked = Positions(self.rules, records, self.episodes["player"][games])
        cells = _ask_on_threads(self.opponent, asked, noise, self.threads)
        illegal = kernels.reply(self.rules.grid, self.settings, self.positions, self.episodes, games, cells)
        if illegal >= 0:
            raise illegal_move_error(self.opponent, asked[illegal], int(cells[illegal]))
        return games

    def _refusal(self, actions: np.ndarray) -> Exception:
        game = int(np.flatnonzero(self.episodes["refusal"])[0])
        reason, action = self.episodes["refusal"][game], int(actions[game])
        if reason == kernels.NEEDS_RESET:
            return ResetNeeded("no episode is under way: call reset() first")
        if reason == kernels.OUT_OF_RANGE:
            return self.out_of_range(action)
        where = f"game {game}: " if len(actions) > 1 else ""
        return ValueError(where + self.state(game).why_illegal(action))


_FLOAT, _BYTE = np.dtype(np.float32), np.dtype(np.int8)


def _ask_on_threads(agent: BatchAgent, positions: Positions, noise: np.ndarray, threads: int) -> np.ndarray:
    if threads == 1 or not agent.thread_safe or len(positions) == 1:
        return ask(agent, positions, noise)
    # Each thread takes small shares until none is left, since some positions take far longer than others.
    cells, size = np.empty(len(noise), np.int64), max(1, len(noise) // (8 * threads))
    firsts = iter(range(0, len(noise), size))

    def work(_: int) -> None:
        for first in firsts:
            share = slice(first, first + size)
            part = Positions(positions.rules, positions.records[share], positions.players[share])
            cells[share] = ask(agent, part, noise[share])

    list(thread_map(work, range(threads), threads))
    return cells
