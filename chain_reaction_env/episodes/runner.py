"""`GameRunner`, which runs the games for an environment or for a match.

The moves are played by the kernels, which are the compiled functions in `kernels/runner.py`. When an agent is to move,
its game waits. The runner gathers all the games that wait for that agent, and asks the agent about them in one call.
"""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..agents.base import SMALL_BATCH, BatchAgent, Turns, ask
from ..agents.errors import AgentError, illegal_move_error
from ..game.positions import Positions
from ..game.rules import Rules
from ..game.state import State
from ..kernels import runner as kernels
from ..kernels.compiler import specialised
from ..plumbing.threads import thread_map

_BYTE, _SHORT, _LONG, _BITS = map(np.dtype, (np.int8, np.int16, np.int64, np.uint64))


class GameRunner:
    """Runs many games, each in a numbered slot.

    For each game, the runner records the last move, and which agent has each seat (place in the turn order). Each game
    also has a stream of random numbers, called its noise. A number called the identity tells a game apart from earlier
    games in the same slot.
    """

    def __init__(self, rules: Rules, slots: int, max_moves: int, threads: int = 1) -> None:
        self.rules = rules
        self.threads = threads
        self.observation = "planes"  # the kind of observation that an agent sees, unless it declares its own kind
        # The agents, as `BatchAgent.with_slots` returned them. `games["seats"]` holds indices into this list.
        self.agents: list[BatchAgent] = []
        # With three or more players, an agent may have several seats in one game, and needs a separate memory for each
        # seat. So agents number their memories by "agent slot", which is then `slot * players + seat`.
        self._agent_slots_per_game = 1 if rules.players == 2 else rules.players
        self.all_slots = np.arange(slots, dtype=_LONG)  # the numbers of all the slots
        self.bitboards = np.zeros(slots, rules.dtype)  # each game's board, packed into bits
        self.games = np.zeros(slots, kernels.game_dtype(rules.players))  # the rest of each game's data
        self.games["max_moves"] = max_moves
        self.games["last_move"] = -1  # no move yet
        # Nobody can move until `deal` starts a game: WAITING blocks the caller, and no agent has a seat yet.
        self.games["status"] = kernels.WAITING
        self.games["seats"] = kernels.CALLER  # the code for a seat that has no agent, and is left to the caller

    @property
    def agent_slots(self) -> int:
        """The number of slots to pass to an agent's `with_slots`."""
        return len(self.games) * self._agent_slots_per_game

    def moves_so_far(self, agent_slot: int) -> Sequence[int] | None:
        """Return all the moves of the game in `agent_slot`, or None if this runner does not record moves."""
        return None

    def deal(self, slots: np.ndarray, starts: Positions, seats: np.ndarray | Sequence[int], seeds: np.ndarray) -> None:
        """Start a game in each of the n `slots`.

        `seats` has the shape (n, players), and gives each seat's agent as an index into `agents`, or as a code such as
        `kernels.CALLER`. `seeds` is n uint64 values.
        """
        self.games["seats"][slots, : self.rules.players] = seats
        self.games["rng"][slots] = seeds
        kernels.deal(self.rules.grid, self.bitboards, self.games, _as_int64(slots), as_starts(starts))

    def ask(self, agent: int, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Let an agent move in the games that wait for it. Return those games' slots and the agent's moves.

        `agent` is an index into `agents`, and `among` lists the slots to consider.

        If the agent fails or plays an illegal move, this raises an AgentError, and the game goes on waiting.
        """
        slots, turns = self.turns(agent, among)
        if not len(slots):
            return slots, slots  # two empty arrays
        cells, _ = think(self.agents[agent], turns, self.threads)
        errors = self.play(agent, slots, cells)
        if errors:
            self.games["status"][list(errors)] = kernels.WAITING  # `play` marked these games as forfeited, so undo that
            raise next(iter(errors.values()))
        return slots, cells

    def turns(self, agent: int, among: np.ndarray) -> tuple[np.ndarray, Turns]:
        """Find the slots in `among` whose games wait for `agent`. Return those slots, and the `Turns` to give it."""
        capacity = len(among)
        empty = np.empty
        slots = empty(capacity, _LONG)
        bitboards = empty(capacity, self.rules.dtype)
        players = empty(capacity, _BYTE)
        last_moves = empty(capacity, _SHORT)
        noise = empty(capacity, _BITS)
        identities = empty(capacity, _LONG)
        waiting = slots, bitboards, players, last_moves, noise, identities  # in the order of `kernels.Waiting`
        # The kernel fills the first n entries of each array, one for each game that waits.
        n = self._gather(self.bitboards, self.games, _as_int64(among), agent, waiting)
        if n < capacity:
            slots = slots[:n]
            bitboards = bitboards[:n]
            players = players[:n]
            last_moves = last_moves[:n]
            noise = noise[:n]
            identities = identities[:n]
        agent_slots = slots if self._agent_slots_per_game == 1 else slots * self._agent_slots_per_game + players
        positions = Positions(self.rules, bitboards, players, last_moves)
        return slots, Turns(positions, noise, agent_slots, identities, self.observation, self.moves_so_far)

    def play(self, agent: int, slots: np.ndarray, cells: np.ndarray) -> dict[int, AgentError]:
        """Play an agent's moves. An illegal move forfeits its game. Return each forfeit's error, keyed by slot."""
        forfeits = self._reply(self.rules.grid, self.bitboards, self.games, _as_int64(slots), _as_int64(cells))
        if not forfeits:
            return {}
        lost = self.games["status"][slots] == kernels.FORFEITED
        illegal = zip(slots[lost].tolist(), cells[lost].tolist(), strict=True)
        return {slot: illegal_move_error(self.agents[agent].name, self.state(slot), cell) for slot, cell in illegal}

    def state(self, slot: int) -> State:
        game = self.games[slot]
        last_move = None if game["last_move"] < 0 else int(game["last_move"])
        over = bool(game["status"] == kernels.WON)
        bitboard = self.bitboards[slot : slot + 1].copy()
        return State(self.rules, bitboard, int(game["player"]), over, last_move)

    def positions(self) -> Positions:
        """Return a copy of every game's position."""
        return Positions(self.rules, self.bitboards.copy(), self.games["player"].copy(), self.games["last_move"].copy())

    def __getstate__(self) -> dict[str, Any]:
        """Return the attributes without the cached kernels. A copy of the runner looks its kernels up again."""
        cached = [name for name in vars(self) if isinstance(getattr(type(self), name, None), functools.cached_property)]
        return {name: value for name, value in vars(self).items() if name not in cached}

    # `specialised` compiles a kernel for the types of the arguments that it is shown. Their values do not matter, so
    # `all_slots` serves below as an example of an int64 array.

    @functools.cached_property
    def _gather(self) -> Callable[..., int]:
        columns = [np.empty(1, dtype) for dtype in (_LONG, self.rules.dtype, _BYTE, _SHORT, _BITS, _LONG)]
        return specialised(kernels.gather, self.bitboards, self.games, self.all_slots, 0, kernels.Waiting(*columns))

    @functools.cached_property
    def _reply(self) -> Callable[..., int]:
        return specialised(kernels.reply, self.rules.grid, self.bitboards, self.games, self.all_slots, self.all_slots)


def _as_int64(numbers: np.ndarray) -> np.ndarray:
    """Return `numbers` as the contiguous int64 array that a `specialised` kernel needs.

    Such a kernel does not check its arguments' types, and on Windows, NumPy 1's integers have only 32 bits by default.
    """
    return np.ascontiguousarray(numbers, _LONG)


def as_starts(positions: Positions) -> np.ndarray:
    """Return starting positions in the form that the kernels take."""
    starts = np.zeros(len(positions), kernels.start_dtype(positions.rules.dtype))
    starts["position"] = positions.bitboards
    starts["player"] = positions.players
    starts["last_move"] = positions.last_moves
    return starts


def think(agent: BatchAgent, turns: Turns, threads: int) -> tuple[np.ndarray, float]:
    """Ask an agent for its moves. Return the moves, and its thinking time in seconds, summed over the threads."""
    count = len(turns.slots)
    if threads == 1 or not agent.thread_safe or count == 1:
        started = time.perf_counter()
        return ask(agent, turns), time.perf_counter() - started
    # The positions are split into shares, and each thread keeps taking shares until none is left. If the agent is
    # faster on large batches, there is one share per thread. Otherwise small shares spread the work more evenly,
    # because a search may spend far longer on some positions than on others.
    shares = threads if agent.games_at_once > SMALL_BATCH else 8 * threads
    share_size = -(-count // shares)  # division, rounded up
    cells = np.empty(count, np.int64)
    firsts = iter(range(0, count, share_size))  # each share's first index. All the threads draw from this iterator.

    def work(_: int) -> float:
        started = time.perf_counter()
        for first in firsts:
            share = np.arange(first, min(first + share_size, count))
            cells[share] = ask(agent, turns.take(share))
        return time.perf_counter() - started

    return cells, sum(thread_map(work, range(threads), threads))
