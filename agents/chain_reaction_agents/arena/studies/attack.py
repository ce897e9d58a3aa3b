"""The search behind `exploit`, in which an attacker looks for a game that beats one agent.

A line is a sequence of moves from the empty board, and a reply is the move that the agent plays at the end of a line.
The attacker has two methods. In `spar`, built-in opponents play against the agent. `beam` is a beam search: it tries
every move of the attacker, asks the agent for each reply, and goes on with the most promising lines.

With each position, the agent is given a random number, called its noise, which drives the agent's random choices.
"""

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

_SPARRING_GAMES = 32  # how many games each built-in opponent plays
# Before an agent is declared unbeatable, each position is put to it this many more times, with different noise.
_REPEATS = 4


class OutOfTime(Exception):
    """The search has used up its seconds."""


class _Lines(NamedTuple):
    """A batch of games that all have the same number of moves."""

    positions: Positions
    moves: np.ndarray  # (n, plies)

    def take(self, which: np.ndarray) -> "_Lines":
        return _Lines(self.positions.take(which), self.moves[which])

    def play(self, cells: np.ndarray) -> "_Lines":
        return _Lines(self.positions.play(cells), np.column_stack([self.moves, cells.astype(np.int16)]))

    def join(self, others: "list[_Lines]") -> "_Lines":
        positions, moves = zip(self, *others, strict=True)  # each `_Lines` is a pair (positions, moves)
        return _Lines(Positions.concatenate(positions), np.concatenate(moves))

    def winning_game(self) -> tuple[int, ...] | None:
        """The moves of a game that has just been won, or None if none of the games is over."""
        won = self.positions.over()
        return tuple(self.moves[won.argmax()].tolist()) if won.any() else None

    def children(self) -> "_Lines":
        """Every line extended by each of its legal moves."""
        parents, cells = self.positions.masks().nonzero()
        return self.take(parents).play(cells)


class Attack:
    """The state of a search for a game that beats one agent. The agent's `seat` is 0 if it moves first."""

    def __init__(self, entrant: Entrant, rules: Rules, seat: int, seconds: float) -> None:
        self.agent = entrant.agent
        self.rules = rules
        self.seat = seat
        self.seconds = seconds
        self.show: Callable[[float, str], None]  # updates the progress bar. `exploit` sets it
        self.questions = 0  # how many positions the agent has been asked about
        self.by_chance = False  # whether the agent has given two different replies to the same position
        # Every line that the last beam search tried, with the agent's replies. If that search had to drop any line,
        # this is None instead.
        self.tried_lines: list[tuple[_Lines, np.ndarray]] | None = None
        # The lines from the games of `spar`, by their length. The attacker is to move in each.
        self._sparring_lines = defaultdict[int, list[_Lines]](list)
        self._evaluator = quick_evaluator(rules, depth=1)  # a shallow search, which ranks the lines of the beam
        self._rng = np.random.default_rng(0)
        # The agent's noise at each ply. With a noise of 0, an agent plays its preferred move.
        self._noise = np.zeros(rules.max_moves + 2, np.uint64)
        self._started = working_time()

    @property
    def elapsed(self) -> float:
        return working_time() - self._started

    def spar(self) -> tuple[int, ...] | None:
        """Have built-in opponents play against the agent. Return the moves of a game that the agent loses, or None.

        The games are kept, so that the next beam search can branch off from them at each of the attacker's turns.
        """
        self._sparring_lines.clear()
        deepest = min(5, instant_depth(self.rules))
        minimaxes = [Minimax(depth, heuristic) for depth in sorted({3, deepest}) for heuristic in ("orb", "cell")]
        for opponent in [quick_evaluator(self.rules), *minimaxes]:
            if moves := self._spar_with(opponent):
                return moves
        return None

    def _spar_with(self, opponent: BatchAgent) -> tuple[int, ...] | None:
        lines = self._empty_boards(_SPARRING_GAMES)
        for ply in range(self.rules.max_moves):
            if ply % 2 == self.seat:
                lines, _ = self._play_replies(lines)
                lines = lines.take(~lines.positions.over())
                self._sparring_lines[ply + 1].append(lines)
            elif len(lines.moves):
                # The opponent's first move is random. Otherwise a deterministic opponent would repeat the same game.
                mover = RandomAgent() if ply < 2 else opponent
                lines = lines.play(mover.select_moves(lines.positions, self._fresh_noise(len(lines.moves))))
                if moves := lines.winning_game():
                    return moves
            else:  # the agent has won every game
                break
        return None

    def beam(self, width: int) -> tuple[int, ...] | None:
        """Search for a game that beats the agent, and return its moves or None.

        After each reply of the agent, the search keeps the `width` most promising lines, plus the lines from `spar`.
        """
        if self.by_chance:  # with new noise, the agent may make a mistake that it did not make in the last search
            self._noise = self._fresh_noise(len(self._noise))
        self.tried_lines = []
        seen: set[bytes] = set()
        lines = self._empty_boards(1)
        if self.seat == 1:  # the attacker moves first
            lines = lines.children()
        while len(lines.moves):  # in each of `lines`, the agent is to move, unless the attacker has just won
            if moves := lines.winning_game():
                return moves
            plies = lines.moves.shape[1]
            if plies >= self.rules.max_moves:
                self.tried_lines = None  # the lines are cut off here, so the search is not exhaustive
                break
            answered, replies = self._play_replies(lines)
            if self.tried_lines is not None:
                self.tried_lines.append((lines, replies))
            lines = self._best_unseen(answered.take(~answered.positions.over()), width, seen)
            has_dropped_lines = self.tried_lines is None
            if has_dropped_lines:  # the lines from `spar` may have been dropped too, so add them back
                lines = lines.join(self._sparring_lines[plies + 1])
            lines = lines.children()
        return None

    def _empty_boards(self, count: int) -> _Lines:
        return _Lines(Positions.initial(self.rules, count), np.zeros((count, 0), np.int16))

    def _play_replies(self, lines: _Lines) -> tuple[_Lines, np.ndarray]:
        """Return the lines after the agent's replies, and the replies themselves."""
        count, plies = lines.moves.shape
        replies = self._ask_for_replies(lines, np.full(count, self._noise[plies]))
        return lines.play(replies), replies

    def repeats_itself(self) -> bool:
        """Whether the agent repeats all its replies from the last beam search when it is given different noise."""
        questions = (self.tried_lines or []) * _REPEATS
        self.by_chance = any(
            (self._ask_for_replies(lines, self._fresh_noise(len(replies))) != replies).any()
            for lines, replies in questions
        )
        return not self.by_chance

    def _best_unseen(self, lines: _Lines, width: int, seen: set[bytes]) -> _Lines:
        """Return at most `width` lines that are not in `seen`, choosing the best, and add them to `seen`."""
        # A line is identified by the board that it reaches. If the agent has memory, the moves on the way matter too.
        keys = list(map(bytes, lines.moves if self.agent.has_memory else lines.positions.boards()))
        index_by_key = {key: i for i, key in enumerate(keys) if key not in seen}  # one line for each new key
        new = np.array(list(index_by_key.values()), np.int64)
        if len(new) > width:
            self.tried_lines = None  # some lines are about to be dropped
            values = self._evaluator.position_values(lines.positions.take(new))  # for the attacker, who is to move
            best_first = np.argsort(-values, kind="stable")
            new = new[best_first[:width]]
        seen.update(keys[i] for i in new)
        return lines.take(new)

    def _ask_for_replies(self, lines: _Lines, noise: np.ndarray) -> np.ndarray:
        replies = np.empty(len(noise), np.int64)
        # The time limit is checked only between batches, so a batch is small unless the agent wants large ones.
        wants_large_batches = self.agent.games_at_once > SMALL_BATCH
        size = LARGE_BATCH if wants_large_batches else 16
        for first in range(0, len(noise), size):
            if self.elapsed > self.seconds:
                raise OutOfTime
            # The progress bar prints this text after the percentage and the elapsed time.
            self.show(self.elapsed / self.seconds, f"of the time; {self.questions:,} positions")
            batch = np.arange(first, min(first + size, len(noise)))
            replies[batch] = self._ask(lines.take(batch), noise[batch])
        self.questions += len(noise)
        return replies

    def _ask(self, lines: _Lines, noise: np.ndarray) -> np.ndarray:
        agent = self.agent.with_slots(len(noise)) if isinstance(self.agent, PerGameAgent) else self.agent
        # The agent may change the positions that it is given, so it gets copies, which `[:]` makes.
        if agent.has_memory:  # an agent with memory must be shown each game from the start
            positions = Positions.initial(self.rules, len(noise))
            for ply, cells in enumerate(lines.moves.T):
                if ply % 2 == self.seat:
                    ask(agent, Turns.of_separate_games(positions[:], np.full(len(noise), self._noise[ply])))
                positions = positions.play(cells)
        cells = ask(agent, Turns.of_separate_games(lines.positions[:], noise))
        illegal = ~lines.positions.accepts(cells)
        if illegal.any():
            first = int(illegal.argmax())
            raise illegal_move_error(self.agent.name, lines.positions[first], int(cells[first]))
        return cells

    def _fresh_noise(self, count: int) -> np.ndarray:
        return self._rng.integers(2**64, size=count, dtype=np.uint64)
