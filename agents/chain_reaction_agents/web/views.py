"""What the server tells the page about a game. The page knows no rules."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from chain_reaction_env import BatchAgent, Positions, Rules, State

from ..kernels.search import DECIDED, LOGIT
from ..players.judge import judge
from ..solving.perfect import verdict

_SOLVER_NODES = 20_000
_ORBS_PER_LOGIT = 800  # the hybrid heuristic's hundredths of an orb, on the graph's scale


def position(state: State) -> dict[str, Any]:
    board = state.board
    return {
        "board": board.ravel().tolist(),
        "player": state.player,
        "winner": state.winner,
        "last": state.last_move,
        "legal": state.legal_moves(),
        "loaded": np.flatnonzero(np.abs(board) == state.rules.critical_mass - 1).tolist(),
    }


def last_move(rules: Rules, moves: Sequence[int]) -> dict[str, Any]:
    """The position after `moves`, and the waves of the last one."""
    state = State.from_moves(rules, moves)
    waves = State.from_moves(rules, moves[:-1]).waves(moves[-1]) if moves else []
    return position(state) | {"waves": [{"board": w.board.ravel().tolist(), "exploding": w.exploding} for w in waves]}


def hint(state: State) -> dict[str, Any]:
    proven = verdict(state, _nodes(state.rules))[1]
    return {"move": judge(state.rules).select_move(state) if proven is None else proven, "proven": proven is not None}


def analysis(agent: BatchAgent, state: State) -> dict[str, Any]:
    """Each legal move's heat from 0 to 1 and its label, and the winner if the solver knows."""
    values = agent.move_values(state)
    if values is None:
        chosen = agent.select_move(state)
        values = {move: float(move == chosen) for move in state.legal_moves()}
    ranks = sorted(set(values.values()))
    moves = [
        {"move": move, "heat": (ranks.index(value) + 1) / len(ranks), "label": agent.describe(value)}
        for move, value in values.items()
    ]
    return {"moves": moves, "proven": verdict(state, _nodes(state.rules))[0]}


def graph(rules: Rules, moves: Sequence[int], first: int) -> list[float]:
    """Player 0's prospects, from 0 to 1, after each ply from `first` on."""
    states = [State.from_moves(rules, moves[:first])]
    for move in moves[first:]:
        states.append(states[-1].play(move))
    agent = judge(rules)
    scale = LOGIT if agent.network(rules) else _ORBS_PER_LOGIT
    values = agent.position_values(Positions.of(states)) * [1 - 2 * state.player for state in states]
    return [float(v > 0) if abs(v) > DECIDED else (1 + math.tanh(v / scale / 2)) / 2 for v in values.tolist()]


def _nodes(rules: Rules) -> int:
    return _SOLVER_NODES if rules.cells <= 64 else _SOLVER_NODES // 10
