"""The data about a game that the server sends to the web page. The page itself knows nothing of the rules.

A seat is a player's place in the order of turns, counted from 0, and a ply is one move by one player. A verdict says
who wins a position, if the solver can prove it. A player's prospects run from 0 (lost) to 1 (won).
`quick_evaluator` makes a built-in agent whose search is short enough to judge positions while the user waits.
"""

import itertools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from chain_reaction_env import BatchAgent, Positions, Rules, State
from chain_reaction_env.agents.sampling import softmax
from chain_reaction_env.game.rules import is_loaded

from ..arena.records import Game
from ..arena.studies.mistakes import explain_loss, judge_for
from ..players.evaluator import quick_evaluator
from ..players.search import AlphaBeta
from ..solving.known_wins import KnownWins, Verdict

_TRIAL_NODES = 40  # the solver may store this many positions in the trial run of `_first_players_prospects`
_GRAPH_SECONDS = 0.25  # after this time, `graph` returns the points that it has so far


def position(rules: Rules, moves: Sequence[int]) -> dict[str, Any]:
    """Describe the position after `moves`, the last move's waves of explosions, and the course of the game."""
    game = Game.of(rules, agents=[""] * rules.players, moves=moves)  # the agents' names do not matter here
    state = game.state()
    waves = State.from_moves(rules, moves[:-1]).waves(moves[-1]) if moves else []
    return _picture(state) | {
        "player": state.player,
        "winner": state.winner,
        # The ply at which each seat went out, or None. `Game` records this only for three or more players. With two
        # players, a seat can go out only on the last move.
        "outAt": game.out_at or [None if seat in state.alive else len(moves) for seat in range(2)],
        "movers": game.movers(),  # the seat that made each move
        "last": state.last_move,
        "legal": state.legal_moves(),
        "loaded": np.flatnonzero(is_loaded(state.orbs, rules.critical_mass)).tolist(),  # one orb short of exploding
        "waves": [_picture(wave) | {"exploding": wave.exploding} for wave in waves],
    }


def hint(state: State, known_wins: KnownWins, seed: int) -> dict[str, Any]:
    """Suggest a move, and say whether it is a proven win. The same `seed` gives the same hint."""
    move = _verdict(state, known_wins).move
    if move is not None:
        return {"move": move, "proven": True}
    noise = np.array([seed], np.uint64)  # the random number for the agent's choice
    [move] = quick_evaluator(state.rules).select_moves(Positions.of([state]), noise).tolist()
    return {"move": move, "proven": False}


def analysis(agent: BatchAgent, state: State, known_wins: KnownWins) -> dict[str, Any]:
    """Return each legal move's label and heat-map value, the agent's own choice, and what the solver has proved."""
    winner, proven_move = _verdict(state, known_wins)
    values = agent.move_values(state)
    chosen = agent.select_move(state)
    if not values:  # the agent gives no values for moves, so its choice gets 1 and the other moves get 0
        values = {move: float(move == chosen) for move in state.legal_moves()}
    scale, heats = _heats(agent, list(values.values()), state.rules)
    moves = [
        {"move": move, "heat": heat, "label": agent.describe(value)}
        for (move, value), heat in zip(values.items(), heats, strict=True)
    ]
    return {"moves": moves, "scale": scale, "chosen": chosen, "proven": winner, "provenMove": proven_move}


def graph(agent: BatchAgent, rules: Rules, moves: Sequence[int], first: int, known_wins: KnownWins) -> dict[str, Any]:
    """Return the points of the graph of who is ahead, from ply `first` on.

    Each point has one share for each seat, and the shares add up to 1. The key "of" says what they measure:

    - "orbs": shares of the orbs on the board, for three or more players;
    - "own": chances of winning, as `agent` judges them;
    - "evaluator": chances of winning, as `quick_evaluator` judges them when `agent` cannot.

    If time runs out, only the earliest points are returned, but always at least one.
    """
    states = itertools.accumulate(moves[first:], State.play, initial=State.from_moves(rules, moves[:first]))
    if rules.players > 2:
        return {"of": "orbs", "shares": [_orb_shares(state) for state in states]}
    can_judge = agent.prospects(0) is not None  # an agent that cannot judge gives None for any value, so try 0
    judge = agent if can_judge else quick_evaluator(rules)
    shares = []
    deadline = time.monotonic() + _GRAPH_SECONDS
    for state in states:
        chance = _first_players_prospects(judge, state, known_wins)
        shares.append([chance, 1 - chance])
        if time.monotonic() > deadline:
            break
    return {"of": "own" if can_judge else "evaluator", "shares": shares}


def blame(rules: Rules, moves: Sequence[int], opening: int, known_wins: KnownWins) -> dict[str, Any]:
    """Explain why the game was lost, as the command `review` does.

    `opening` is the number of moves at the start of the game that the players did not choose.
    """
    judge = judge_for(rules)
    game = Game.of(rules, agents=["", ""], moves=moves, opening=opening)
    if game.winner is None:
        raise ValueError("nobody has lost this game: play it to its end first")
    return {"loser": 1 - game.winner} | explain_loss(game, judge, known_wins).facts()


def _heats(agent: BatchAgent, values: list[float], rules: Rules) -> tuple[str, list[Any]]:
    """Return the name of a scale, and each move's heat-map value from 0 to 1 on that scale.

    The scale "prospects" runs from lost to won. The scale "preference" only compares the moves with each other.
    """
    prospects = list(map(agent.prospects, values))
    has_prospects = None not in prospects
    if has_prospects and rules.players == 2:
        return "prospects", prospects
    # Values from 0 to 1, such as a policy's probabilities, can serve as heats unchanged.
    are_probabilities = not has_prospects and 0 <= min(values) <= max(values) <= 1.001  # with room for rounding
    if are_probabilities:
        return "preference", values
    raw = np.array(values, float)
    finite = raw[np.isfinite(raw)]
    finite_range = float(np.ptp(finite)) if len(finite) else 0.0
    margin = finite_range or 1
    # Wins and losses may be infinite, so replace them with numbers beyond the range of the finite values.
    raw = np.nan_to_num(raw, posinf=finite.max(initial=0) + margin, neginf=finite.min(initial=0) - margin)
    # Dividing by the standard deviation makes the heats independent of the units of the values.
    return "preference", softmax((raw - raw.max()) / (raw.std() or 1)).tolist()


def _picture(board: Any) -> dict[str, list[int]]:
    """Return the orbs and the owner of each cell of `board`, which is a `State` or one of a move's waves."""
    return {"orbs": board.orbs.ravel().tolist(), "owners": board.owners.ravel().tolist()}


def _orb_shares(state: State) -> list[float]:
    # `bincount` adds up the orbs of each owner. Empty cells have the owner -1, so they fall in bin 0, which is dropped.
    bins = np.bincount(state.owners.ravel() + 1, weights=state.orbs.ravel(), minlength=state.rules.players + 1)
    orbs = bins[1:] + 1e-9  # the tiny term avoids dividing by zero on an empty board
    return (orbs / orbs.sum()).tolist()


def _first_players_prospects(agent: BatchAgent, state: State, known_wins: KnownWins) -> float:
    winner = state.winner
    # `known_wins` is slow when it finds no winner. So it is asked only if a far smaller trial run has found one.
    # The winner still comes from `known_wins`, because the graph must agree with the hints and the analysis.
    if winner is None and KnownWins(_TRIAL_NODES).verdict(state).winner is not None:
        winner = known_wins.verdict(state).winner
    if winner is not None:
        return float(winner == 0)
    if isinstance(agent, AlphaBeta):  # such an agent can value the position in one search, not one for each move
        value = float(agent.position_values(Positions.of([state]))[0])
    else:
        value = max((agent.move_values(state) or {}).values())
    movers_prospects = agent.prospects(value) or 0
    return movers_prospects if state.player == 0 else 1 - movers_prospects


def _verdict(state: State, known_wins: KnownWins) -> Verdict:
    return known_wins.verdict(state) if state.rules.players == 2 else Verdict(None)
