"""The one place where games are run. Environments and matches are both built on it."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import SMALL_BATCH, AgentError, BatchAgent, Turns, UnfitAgent, ask, illegal_move_error
from ..game.positions import Positions
from ..game.rules import Rules
from ..game.state import State
from ..kernels import table as kernels
from ..kernels.compiler import specialised
from ..plumbing.threads import thread_map

_BYTE, _SHORT, _LONG, _BITS = map(np.dtype, (np.int8, np.int16, np.int64, np.uint64))
_NO_ANSWER = -1  # an illegal move, in place of one that the agent failed to give


class Moves(NamedTuple):
    """What one agent played, in all the games that waited for it."""

    slots: np.ndarray
    cells: np.ndarray
    seconds: float  # of thinking, on all threads together
    forfeits: dict[int, AgentError]  # by slot


class GameTable:
    """A game in each slot. It knows who has each seat, and gives each game its noise, identity and last move."""

    def __init__(self, rules: Rules, slots: int, max_moves: int, threads: int = 1) -> None:
        self.rules, self.threads = rules, threads
        self.observation = "planes"  # the kind that an agent sees, unless it declares its own
        self.agents: list[BatchAgent] = []  # each from `at_table`. A game's `seats` are indices into this list
        # An agent may have several seats of one game, and must then remember each apart.
        self._chairs = 1 if rules.players == 2 else rules.players
        self.everything = np.arange(slots)
        self.bitboards = np.zeros(slots, rules.dtype)
        self.games = np.zeros(slots, kernels.game_dtype(rules.players))
        self.games["max_moves"], self.games["last_move"] = max_moves, -1
        self.games["status"], self.games["seats"] = kernels.WAITING, kernels.CALLER  # nobody can move yet

    @property
    def places(self) -> int:
        """What to give an agent's `at_table`."""
        return len(self.games) * self._chairs

    def deal(self, slots: np.ndarray, starts: Positions, seats: np.ndarray | Sequence[int], seeds: np.ndarray) -> None:
        """Start a game in each of n `slots`. `seats` is (n, players), and `seeds` (n,) uint64."""
        self.games["seats"][slots, : self.rules.players], self.games["rng"][slots] = seats, seeds
        kernels.deal(self.rules.grid, self.bitboards, self.games, slots, as_starts(starts))

    def ask(self, agent: int, among: np.ndarray, forfeit: bool = False) -> Moves:
        """Let an agent move in those games `among` these slots that wait for it.

        If it raises or plays an illegal move, that is an AgentError and the game goes on waiting. With
        `forfeit` it loses that game instead.
        """
        turns = self._turns(agent, among)
        slots, player = turns.slots, self.agents[agent]
        failures: dict[int, AgentError] = {}
        if not len(slots):
            return Moves(slots, slots, 0, failures)
        if self._chairs > 1:
            turns = turns._replace(slots=slots * self._chairs + turns.positions.players)
        if forfeit:
            cells, seconds, failures = self._think_or_fail(player, turns)
        else:
            cells, seconds = _think(player, turns, self.threads)
        if self._reply(self.rules.grid, self.bitboards, self.games, slots, cells):
            for i in np.flatnonzero(self.games["status"][slots] == kernels.FORFEITED):
                slot = int(slots[i])
                failures.setdefault(slot, illegal_move_error(player, self.state(slot), int(cells[i])))
            if not forfeit:
                self.games["status"][list(failures)] = kernels.WAITING
                raise next(iter(failures.values()))
        return Moves(slots, cells, seconds, failures)

    def state(self, slot: int) -> State:
        game = self.games[slot]
        last_move = None if game["last_move"] < 0 else int(game["last_move"])
        over = bool(game["status"] == kernels.WON)
        return State(self.rules, self.bitboards[slot : slot + 1].copy(), int(game["player"]), over, last_move)

    def positions(self) -> Positions:
        """A copy of every game's."""
        return Positions(self.rules, self.bitboards.copy(), self.games["player"].copy(), self.games["last_move"].copy())

    def __getstate__(self) -> dict[str, Any]:
        """Without the kernels, which a copy specialises again."""
        cached = [name for name in vars(self) if isinstance(getattr(type(self), name, None), functools.cached_property)]
        return {name: value for name, value in vars(self).items() if name not in cached}

    @functools.cached_property
    def _gather(self) -> Callable[..., int]:
        columns = [np.empty(1, dtype) for dtype in (_LONG, self.rules.dtype, _BYTE, _SHORT, _BITS, _LONG)]
        return specialised(kernels.gather, self.bitboards, self.games, self.everything, 0, kernels.Waiting(*columns))

    @functools.cached_property
    def _reply(self) -> Callable[..., int]:
        return specialised(kernels.reply, self.rules.grid, self.bitboards, self.games, self.everything, self.everything)

    def _turns(self, agent: int, among: np.ndarray) -> Turns:
        most, empty = len(among), np.empty
        slots, rows, players = empty(most, _LONG), empty(most, self.rules.dtype), empty(most, _BYTE)
        last_moves, noise, identities = empty(most, _SHORT), empty(most, _BITS), empty(most, _LONG)
        waiting = slots, rows, players, last_moves, noise, identities
        n = self._gather(self.bitboards, self.games, np.ascontiguousarray(among, _LONG), agent, waiting)
        if n < most:
            slots, rows, players = slots[:n], rows[:n], players[:n]
            last_moves, noise, identities = last_moves[:n], noise[:n], identities[:n]
        return Turns(Positions(self.rules, rows, players, last_moves), noise, slots, identities, self.observation)

    def _think_or_fail(self, agent: BatchAgent, turns: Turns) -> tuple[np.ndarray, float, dict[int, AgentError]]:
        """A batch that fails is asked again a game at a time, so that only the games at fault are lost."""
        everyone = np.arange(len(turns.slots))
        if not agent.one_by_one and len(everyone) > 1:
            try:
                return *_think(agent, turns.take(everyone), self.threads), {}
            except AgentError:
                pass  # the game at fault is found below
        cells, failures, started = np.full(len(everyone), _NO_ANSWER), {}, time.perf_counter()
        for i in everyone:
            try:
                cells[i] = ask(agent, turns.take(everyone[i : i + 1]))[0]
            except UnfitAgent:
                raise
            except AgentError as error:
                failures[int(turns.slots[i]) // self._chairs] = error
        return cells, time.perf_counter() - started, failures


def as_starts(positions: Positions) -> np.ndarray:
    """Starting positions, as the kernels take them."""
    starts = np.zeros(len(positions), kernels.start_dtype(positions.rules.dtype))
    starts["position"], starts["player"] = positions.bitboards, positions.players
    starts["last_move"] = positions.last_moves
    return starts


def _think(agent: BatchAgent, turns: Turns, threads: int) -> tuple[np.ndarray, float]:
    """The agent's moves, and the time that they took."""
    count = len(turns.slots)
    if threads == 1 or not agent.thread_safe or count == 1:
        started = time.perf_counter()
        return ask(agent, turns), time.perf_counter() - started
    # Some positions take a search far longer than others, so each thread takes small shares until none is left.
    size = -(-count // (threads if agent.games_at_once > SMALL_BATCH else 8 * threads))
    cells, firsts = np.empty(count, np.int64), iter(range(0, count, size))

    def work(_: int) -> float:
        started = time.perf_counter()
        for first in firsts:
            share = np.arange(first, min(first + size, count))
            cells[share] = ask(agent, turns.take(share))
        return time.perf_counter() - started

    return cells, sum(thread_map(work, range(threads), threads))
