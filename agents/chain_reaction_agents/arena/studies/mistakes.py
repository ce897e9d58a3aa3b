"""Finding the move that lost a game."""

from typing import NamedTuple

import numpy as np

from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.game import render

from ...kernels.search import DECIDED
from ...players.evaluator import value_is_stronger
from ...players.search import AlphaBeta, Search
from ...players.value import ShippedValue
from ...sizing import judge_depth
from ..records import Game

_SUSPECTS = 3  # moves of a game for which every alternative is searched


class Mistake(NamedTuple):
    """The move that cost a lost game most, as far as the judge can tell."""

    game: Game
    ply: int  # `played` is `game.moves[ply]`
    state: State  # before it
    played: int
    better: int  # the judge's choice among the other moves
    before: float  # the chance of winning with that one
    after: float  # and with the one that was played
    proven: bool  # whether the search found a forced loss after `played`, and none after `better`

    def __str__(self) -> str:
        verdict = "which is proven to lose" if self.proven else f"for a chance of {self.after:.0%}"
        return f"At ply {self.ply} it played {self.played}, {verdict}. Playing {self.better} keeps {self.before:.0%}"

    def _repr_html_(self) -> str:
        orbs = self.state.orbs
        owners = self.state.owners
        pictures = [
            (render.png(orbs, owners, self.played), f"Played: {self.played}, {self.after:.0%}"),
            (render.png(orbs, owners, self.better), f"Better: {self.better}, {self.before:.0%}"),
        ]
        player = self.state.player
        return render.gallery(f"{self.game.agents[player]} ({render.LOOKS[player].name}). {self}", pictures)


def judge_for(rules: Rules) -> AlphaBeta:
    """`value` where it is the stronger, and otherwise `search`."""
    rules.require_two_players("a review")
    depth = judge_depth(rules)
    judge = ShippedValue(depth) if value_is_stronger(rules) else Search(depth)
    judge.name = f"{judge.name}:depth={depth}"
    return judge


def mistake_in(game: Game, seat: int, judge: AlphaBeta) -> Mistake | None:
    """Of a game that `seat` has lost on the board. None if no choice of its own could have saved it."""
    states = [State.initial(game.rules)]
    for move in game.moves:
        states.append(states[-1].play(move))
    plies = [ply for ply in range(game.opening, len(game.moves)) if states[ply].player == seat]
    plies = [ply for ply in plies if len(states[ply].legal_moves()) > 1]
    if not plies:
        return None
    positions = Positions.of([states[ply] for ply in plies])
    chances = np.array(list(map(judge.prospects, judge.position_values(positions))))
    # A chance that came back later was not lost here. After the last move, there is none.
    best_later = np.append(np.maximum.accumulate(chances[::-1])[::-1][1:], 0)
    suspects = np.argsort(best_later - chances, kind="stable")[:_SUSPECTS]

    def judged(index: int, values: np.ndarray) -> tuple[float, Mistake]:
        """What the move cost for good, and its description."""
        ply = plies[index]
        played = game.moves[ply]
        others = np.where(np.arange(len(values)) == played, -np.inf, values)
        better = int(others.argmax())
        proven = bool(values[played] < -DECIDED <= values[better])
        before = judge.prospects(values[better])
        after = judge.prospects(values[played])
        cost = before - best_later[index]
        if after >= before:  # the judge would have played it too, and sees the harm only from the next position
            after = min(before, chances[index + 1] if index + 1 < len(plies) else 0.0)
            cost /= 2
        return cost, Mistake(game, ply, states[ply], played, better, before, float(after), proven)

    found = map(judged, suspects.tolist(), judge.values(positions.take(suspects)))
    _, mistake = max(found, key=lambda each: each[0])
    return mistake if mistake.before > 0 else None
