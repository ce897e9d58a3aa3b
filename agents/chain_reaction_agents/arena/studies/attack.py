"""The search of `exploit`: games of ordinary opponents, and a beam over the agent's own replies."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chain_reaction_env import BatchAgent, Positions, Rules
from chain_reaction_env.agents.base import LARGE_BATCH, SMALL_BATCH, Turns, ask
from chain_reaction_env.agents.errors import illegal_move_error
from chain_reaction_env.agents.per_game import PerGameAgent
from chain_reaction_env.agents.random_agent import RandomAgent

from ...players.evaluator import quick_evaluator
from ...players.minimax import Minimax
from ...plumbing.clock import working_time
from ...sizing import instant_depth
from ..referee.entrants import Entrant

_SPARRING_GAMES = 32  # of each opponent
_REPEATS = 4  # how often every question is put again, with other noise, before an agent is called unbeatable


class OutOfTime(Exception):
    pass


class _Lines(NamedTuple):
    """Games of equal length."""

    positions: Positions
    moves: np.ndarray  # (n, plies)

    def take(self, which: np.ndarray) -> "_Lines":
        return _Lines(self.positions.take(which), self.moves[which])

    def play(self, cells: np.ndarray) -> "_Lines":
        return _Lines(self.positions.play(cells), np.column_stack([self.moves, cells.astype(np.int16)]))

    def joined(self, others: "list[_Lines]") -> "_Lines":
        positions, moves = zip(self, *others, strict=True)
        return _Lines(Positions.concatenate(positions), np.concatenate(moves))

    def winning_game(self) -> tuple[int, ...] | None:
        """The moves of one that its last move has won."""
        won = self.positions.over()
        return tuple(self.moves[won.argmax()].tolist()) if won.any() else None

    def children(self) -> "_Lines":
        parents, cells = self.positions.masks().nonzero()
        return self.take(parents).play(cells)


class Attack:
    def __init__(self, entrant: Entrant, rules: Rules, seat: int, seconds: float) -> None:
        self.agent = entrant.agent
        self.rules = rules
        self.seat = seat
        self.seconds = seconds
        self.show: Callable[[float, str], None]
        self.questions = 0
        self.by_chance = False
        self.asked: list[tuple[_Lines, np.ndarray]] | None = None  # with the replies, if the last beam was whole
        self._sparred = defaultdict[int, list[_Lines]](list)  # by their length, with the attacker to move
        self._evaluator = quick_evaluator(rules, depth=1)
        self._rng = np.random.default_rng(0)
        self._noise = np.zeros(rules.max_moves + 2, np.uint64)  # by ply. At 0 an agent plays its favourite
        self._started = working_time()

    @property
    def elapsed(self) -> float:
        return working_time() - self._started

    def spar(self) -> tuple[int, ...] | None:
        """A game that an ordinary opponent wins. The next beam also tries every way of leaving theirs."""
        self._sparred.clear()
        deepest = min(5, instant_depth(self.rules))
        searches = [Minimax(depth, heuristic) for depth in sorted({3, deepest}) for heuristic in ("orb", "cell")]
        for opponent in quick_evaluator(self.rules), *searches:
            if moves := self._spar_with(opponent):
                return moves
        return None

    def _spar_with(self, opponent: BatchAgent) -> tuple[int, ...] | None:
        lines = self._empty_boards(_SPARRING_GAMES)
        for ply in range(self.rules.max_moves):
            if ply % 2 == self.seat:
                lines = self._answered(lines)[0]
                lines = lines.take(~lines.positions.over())
                self._sparred[ply + 1].append(lines)
            elif len(lines.moves):
                # A random first move, or an opponent without chance would play one game many times
                mover = RandomAgent() if ply < 2 else opponent
                lines = lines.play(mover.select_moves(lines.positions, self._fresh_noise(len(lines.moves))))
                if moves := lines.winning_game():
                    return moves
            else:
                break
        return None

    def beam(self, width: int) -> tuple[int, ...] | None:
        """A winning game among the `width` most promising lines of each length, and those of the sparring."""
        if self.by_chance:
            self._noise = self._fresh_noise(len(self._noise))
        self.asked = []
        seen: set[bytes] = set()
        lines = self._empty_boards(1)
        if self.seat:
            lines = lines.children()
        while len(lines.moves):
            if moves := lines.winning_game():
                return moves
            plies = lines.moves.shape[1]
            if plies >= self.rules.max_moves:
                self.asked = None
                break
            answered, replies = self._answered(lines)
            if self.asked is not None:
                self.asked.append((lines, replies))
            lines = self._best_unseen(answered.take(~answered.positions.over()), width, seen)
            if self.asked is None:  # otherwise the beam is whole, and holds them already
                lines = lines.joined(self._sparred[plies + 1])
            lines = lines.children()
        return None

    def _empty_boards(self, count: int) -> _Lines:
        return _Lines(Positions.initial(self.rules, count), np.zeros((count, 0), np.int16))

    def _answered(self, lines: _Lines) -> tuple[_Lines, np.ndarray]:
        """After the agent's replies, and those."""
        count, plies = lines.moves.shape
        replies = self._replies(lines, np.full(count, self._noise[plies]))
        return lines.play(replies), replies

    def repeats_itself(self) -> bool:
        """Whether the agent gives all the last beam's replies again, whatever its noise."""
        questions = (self.asked or []) * _REPEATS
        self.by_chance = any((self._replies(q, self._fresh_noise(len(a))) != a).any() for q, a in questions)
        return not self.by_chance

    def _best_unseen(self, lines: _Lines, width: int, seen: set[bytes]) -> _Lines:
        # Two ways to one position are the same to an agent only if it has no memory.
        keys = list(map(bytes, lines.moves if self.agent.has_memory else lines.positions.boards()))
        new = np.array(list({key: i for i, key in enumerate(keys) if key not in seen}.values()), np.int64)
        if len(new) > width:
            self.asked = None
            new = new[np.argsort(-self._evaluator.position_values(lines.positions.take(new)), kind="stable")[:width]]
        seen.update(keys[i] for i in new)
        return lines.take(new)

    def _replies(self, lines: _Lines, noise: np.ndarray) -> np.ndarray:
        replies = np.empty(len(noise), np.int64)
        size = LARGE_BATCH if self.agent.games_at_once > SMALL_BATCH else 16
        for first in range(0, len(noise), size):
            if self.elapsed > self.seconds:
                raise OutOfTime
            self.show(self.elapsed / self.seconds, f"of the time; {self.questions:,} positions")
            some = np.arange(first, min(first + size, len(noise)))
            replies[some] = self._ask(lines.take(some), noise[some])
        self.questions += len(noise)
        return replies

    def _ask(self, lines: _Lines, noise: np.ndarray) -> np.ndarray:
        agent = self.agent.with_slots(len(noise)) if isinstance(self.agent, PerGameAgent) else self.agent
        if agent.has_memory:  # it is shown each game from the start
            positions = Positions.initial(self.rules, len(noise))
            for ply, cells in enumerate(lines.moves.T):
                if ply % 2 == self.seat:
                    ask(agent, Turns.apart(positions[:], np.full(len(noise), self._noise[ply])))
                positions = positions.play(cells)
        cells = ask(agent, Turns.apart(lines.positions[:], noise))
        for i in np.flatnonzero(~lines.positions.accepts(cells)):
            raise illegal_move_error(self.agent.name, lines.positions[int(i)], int(cells[i]))
        return cells

    def _fresh_noise(self, count: int) -> np.ndarray:
        return self._rng.integers(2**64, size=count, dtype=np.uint64)
