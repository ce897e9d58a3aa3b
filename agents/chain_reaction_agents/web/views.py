"""What the server tells the page about a game. The page knows no rules."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from chain_reaction_env import BatchAgent, Rules, State
from chain_reaction_env.agents.sampling import softmax
from chain_reaction_env.game.rules import is_loaded

from ..arena.records import Game
from ..players.evaluator import quick_evaluator
from ..sizing import instant_nodes
from ..solving.perfect import verdict

_SOLVER_NODES, _GRAPH_NODES = 20_000, 300


def position(rules: Rules, moves: Sequence[int]) -> dict[str, Any]:
    """The position after `moves`, the waves of the last one, and how the game has gone."""
    game = Game.of(rules, [""] * rules.players, moves)
    state, waves = game.state(), State.from_moves(rules, moves[:-1]).waves(moves[-1]) if moves else []
    return _picture(state) | {
        "player": state.player,
        "winner": state.winner,
        "outAt": game.out_at or [None if seat in state.alive else len(moves) for seat in range(2)],
        "movers": game.movers(),
        "last": state.last_move,
        "legal": state.legal_moves(),
        "loaded": np.flatnonzero(is_loaded(state.orbs, rules.critical_mass)).tolist(),
        "waves": [_picture(wave) | {"exploding": wave.exploding} for wave in waves],
    }


def hint(state: State) -> dict[str, Any]:
    proven = _proven(state, _SOLVER_NODES)[1]
    return {
        "move": quick_evaluator(state.rules).select_move(state) if proven is None else proven,
        "proven": proven is not None,
    }


def analysis(agent: BatchAgent, state: State) -> dict[str, Any]:
    """Each legal move's label and heat, the move that the agent would play, and the winner if the solver knows.

    A heat runs from 0 to 1. Its `scale` is "prospects", from lost to won, or "preference" among the moves.
    """
    values, chosen = agent.move_values(state), agent.select_move(state)
    values = values or {move: float(move == chosen) for move in state.legal_moves()}
    heats, scale = [agent.prospects(value) for value in values.values()], "prospects"
    if None in heats or state.rules.players > 2:
        raw, scale = np.array(list(values.values())), "preference"
        heats = (
            raw
            if None in heats and 0 <= raw.min() <= raw.max() <= 1.001
            else softmax((raw - raw.max()) / (raw.std() or 1))
        ).tolist()
    labels = map(agent.describe, values.values())
    moves = [
        {"move": move, "heat": heat, "label": label} for move, heat, label in zip(values, heats, labels, strict=True)
    ]
    return {"moves": moves, "scale": scale, "chosen": chosen, "proven": _proven(state, _SOLVER_NODES)[0]}


def graph(agent: BatchAgent, rules: Rules, moves: Sequence[int], first: int) -> dict[str, Any]:
    """Each seat's share, after each ply from `first` on, and what those are shares `of`."""
    states = itertools.accumulate(moves[first:], State.play, initial=State.from_moves(rules, moves[:first]))
    if rules.players > 2:
        return {"of": "orbs", "shares": [_orb_shares(state) for state in states]}
    own = agent.prospects(0) is not None
    chances = [_first_players_prospects(agent if own else quick_evaluator(rules), state) for state in states]
    return {"of": "own" if own else "evaluator", "shares": [[chance, 1 - chance] for chance in chances]}


def _picture(board: Any) -> dict[str, list[int]]:
    return {"orbs": board.orbs.ravel().tolist(), "owners": board.owners.ravel().tolist()}


def _orb_shares(state: State) -> list[float]:
    orbs = np.bincount(state.owners.ravel() + 1, state.orbs.ravel(), state.rules.players + 1)[1:] + 1e-9
    return (orbs / orbs.sum()).tolist()


def _first_players_prospects(agent: BatchAgent, state: State) -> float:
    winner = _proven(state, _GRAPH_NODES)[0] if state.winner is None else state.winner
    if winner is not None:
        return float(winner == 0)
    mover = agent.prospects(max((agent.move_values(state) or {}).values())) or 0
    return 1 - mover if state.player else mover


def _proven(state: State, nodes: int) -> tuple[int | None, int | None]:
    return verdict(state, instant_nodes(state.rules, nodes)) if state.rules.players == 2 else (None, None)
