"""Finding the move that lost a game.

There are two sources of evidence. The solver can prove that a position is won or lost, but it does not always find a
proof. The judge is an agent that searches ahead. It only estimates the chance of winning.
"""

import functools
import itertools

import numpy as np

from chain_reaction_env import Positions, Rules, State

from ...kernels.search import DECIDED
from ...players.evaluator import value_is_stronger
from ...players.search import AlphaBeta, Search
from ...players.value import ShippedValue
from ...sizing import judge_depth
from ...solving.known_wins import KnownWins, Verdict
from ..records import Game
from .losses import SOLVER, Loss, Mistake

# A suspect is a move that may have lost the game. Suspects are examined in batches of this size. The judge compares
# each suspect with the other legal moves, and the costliest suspect in the batch is blamed.
_SUSPECTS_PER_BATCH = 3
_LEAST_COST = 0.02  # a move that lowers the chance of winning by less than this is not a mistake
_LEAST_CHANCE = 0.05  # a player "had no chance" if its chance of winning always stayed below this
_FEW_CELLS = 12  # on a board with at most this many cells, every turn is solved
_NEARLY_WON = 0.8  # below this chance of winning, the solver seldom proves a win


def judge_for(rules: Rules) -> AlphaBeta:
    """The agent that judges moves: whichever of the built-in agents "value" and "search" is stronger on these rules.

    Both are alpha-beta searches. "value" scores positions with a learned network, and "search" uses no learning.
    """
    rules.require_two_players("a review")
    depth = judge_depth(rules)
    judge = ShippedValue(depth) if value_is_stronger(rules) else Search(depth)
    judge.name = f"{judge.name}:depth={depth}"
    return judge


def explain_loss(game: Game, judge: AlphaBeta, known_wins: KnownWins | None = None) -> Loss:
    """Explain a two-player game that was lost without a forfeit. A proof is preferred to the judge's opinion."""
    return _Inquest(game, judge, known_wins or KnownWins()).answer()


class _Inquest:
    """Examines the loser's turns in one game. The turns are numbered from 0.

    The solver is slow, so it is asked only where its answer matters.

    In the methods, `last_hope` is the last turn whose position is not proven lost.
    """

    def __init__(self, game: Game, judge: AlphaBeta, known_wins: KnownWins) -> None:
        self.game = game
        self.judge = judge
        self.known_wins = known_wins
        self.loser = 1 if game.winner == 0 else 0
        states = list(itertools.accumulate(game.moves, State.play, initial=State.initial(game.rules)))
        # For each of the loser's turns after the opening: the move's index in the game, and the position before it.
        self.plies = [ply for ply in range(game.opening, len(game.moves)) if states[ply].player == self.loser]
        self.states = [states[ply] for ply in self.plies]
        self.is_easily_solved = game.rules.cells <= _FEW_CELLS
        self.verdicts: dict[int, Verdict] = {}  # the solver's answers, by turn
        self.move_values: dict[int, np.ndarray] = {}  # the judge's value of each move, by turn

    def answer(self) -> Loss:
        last_hope = self._last_turn_not_proven_lost()
        if last_hope is not None:
            mistake = self._last_wasted_win(last_hope) or self._costliest_move(last_hope)
            if mistake:
                return Loss(self.game, self.judge.name, mistake)
        had_a_chance = last_hope is not None and self._has_had_a_chance(last_hope)
        began_lost = bool(self.states) and self._is_proven_lost(0)
        always_lost = began_lost and last_hope is None
        return Loss(
            self.game,
            self.judge.name,
            mistake=None,
            had_a_chance=had_a_chance,
            began_lost=began_lost,
            proven=always_lost,
            worst=self._worst_move(),
        )

    def _last_turn_not_proven_lost(self) -> int | None:
        for turn in reversed(range(len(self.states))):
            if not self._is_proven_lost(turn):
                return turn
        return None

    def _last_wasted_win(self, last_hope: int) -> Mistake | None:
        """The last move that turned a proven win into a proven loss."""
        for turn in range(last_hope, -1, -1):
            if turn < last_hope and not self._may_have_thrown_a_win(turn):
                continue
            winning = self._verdict(turn).move
            if winning is None:
                continue
            # The move at `last_hope` needs no further check, because every later turn is proven lost.
            if turn == last_hope or self._loses(self.states[turn], self._move_played(turn)):
                return self._mistake(turn, winning, before=1.0, after=0.0, proven=True, judge=SOLVER)
        return None

    def _may_have_thrown_a_win(self, turn: int) -> bool:
        """Whether this turn may have thrown away a win. This quick test lets the solver skip most turns."""
        # `known_move` looks up a winning move without searching. If it finds one for this turn but not for the next
        # turn, the win may have been thrown away.
        if self.known_wins.known_move(self.states[turn]) is not None:
            return self.known_wins.known_move(self.states[turn + 1]) is None
        if self.is_easily_solved:
            return True
        return self.chances[turn] > _NEARLY_WON and self.chances[turn + 1] < 0.5

    def _costliest_move(self, last_hope: int) -> Mistake | None:
        """The move with the largest lasting drop in the chance of winning.

        A move's lasting drop is the chance at its turn minus the highest chance at any later turn. If the chances are
        0.9, 0.2, 0.6 and 0.1, the first move's lasting drop is 0.9 - 0.6 = 0.3.
        """
        chances = self.chances[: last_hope + 1]
        best_from_here = np.maximum.accumulate(chances[::-1])[::-1]  # a running maximum, from the last turn backwards
        # For each turn, the highest chance at any later turn. After `last_hope` the game is lost, so the chance is 0.
        best_later = np.append(best_from_here[1:], 0)
        lasting_drops = chances - best_later
        suspects = np.argsort(-lasting_drops, kind="stable").tolist()  # the turns, with the largest drop first
        for first in range(0, len(suspects), _SUSPECTS_PER_BATCH):
            costs = {}  # each suspect's lasting drop, measured now from the chance that the judge's best move gives
            for turn in suspects[first : first + _SUSPECTS_PER_BATCH]:
                if opinion := self._opinion(turn, is_proven_to_lose=(turn == last_hope)):
                    costs[turn] = opinion.before - max(opinion.after, best_later[turn])
            for turn in sorted(costs, key=lambda turn: -costs[turn]):
                if costs[turn] < _LEAST_COST or self._is_proven_lost(turn):
                    continue
                if mistake := self._checked_opinion(turn, is_proven_to_lose=(turn == last_hope)):
                    return mistake
        return None

    def _checked_opinion(self, turn: int, is_proven_to_lose: bool) -> Mistake | None:
        """Like `_opinion`, but a move is not suggested if the solver proves that it loses. The next best is tried."""
        while mistake := self._opinion(turn, is_proven_to_lose):
            if not self._loses(mistake.state, mistake.better):
                return mistake
            self.move_values[turn][mistake.better] = -np.inf  # so that `_opinion` does not suggest this move again
        return None

    def _worst_move(self) -> Mistake | None:
        """The move that cost most in the judge's opinion, even if the chance was regained later."""
        turns = np.flatnonzero(self.chances >= _LEAST_COST).tolist()  # at other turns, there was too little to lose
        opinions = [opinion for opinion in map(self._opinion, turns) if opinion]
        return max(opinions, key=lambda opinion: opinion.before - opinion.after, default=None)

    def _opinion(self, turn: int, is_proven_to_lose: bool = False) -> Mistake | None:
        """A `Mistake` if the judge's best move is clearly better than the move that was played, and otherwise None."""
        if turn not in self.move_values:
            self.move_values[turn] = self.judge.values(Positions.of([self.states[turn]]))[0]
        values = self.move_values[turn]
        played = self._move_played(turn)
        better = int(values.argmax())
        if values[better] <= values[played]:
            return None
        # A value below -DECIDED means that the judge's own search has found a forced loss.
        proven = is_proven_to_lose or bool(values[played] < -DECIDED)
        before = self.judge.prospects(values[better])  # `prospects` turns a value into a chance of winning
        after = 0.0 if proven else self.judge.prospects(values[played])
        if before - after < _LEAST_COST:
            return None
        return self._mistake(turn, better, before, after, proven, self.judge.name)

    def _has_had_a_chance(self, last_hope: int) -> bool:
        hopeful = [turn for turn in range(last_hope + 1) if self.chances[turn] >= _LEAST_CHANCE]
        return any(not self._is_proven_lost(turn) for turn in hopeful)

    @functools.cached_property
    def chances(self) -> np.ndarray:
        """The loser's chance of winning at each turn, in the judge's opinion."""
        if not self.states:
            return np.zeros(0)
        values = self.judge.position_values(Positions.of(self.states))
        return np.array([self.judge.prospects(value) for value in values])

    def _verdict(self, turn: int) -> Verdict:
        if turn not in self.verdicts:
            self.verdicts[turn] = self.known_wins.quick_verdict(self.states[turn])
        return self.verdicts[turn]

    def _is_proven_lost(self, turn: int) -> bool:
        return self._verdict(turn).winner == self.game.winner

    def _loses(self, state: State, move: int) -> bool:
        """Whether the solver proves that `move` loses in `state`."""
        after = state.play(move)  # the opponent is now to move, so a winning move here is the opponent's
        return after.winner is None and self.known_wins.winning_move(after) is not None

    def _move_played(self, turn: int) -> int:
        return self.game.moves[self.plies[turn]]

    def _mistake(self, turn: int, better: int, before: float, after: float, proven: bool, judge: str) -> Mistake:
        state = self.states[turn]
        return Mistake(
            self.game, self.plies[turn], state, self._move_played(turn), better, before, after, proven, judge
        )
