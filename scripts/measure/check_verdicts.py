"""Whether Solver wins what the page calls proven, for docs/play.md: python scripts/measure/check_verdicts.py [COUNT]

The positions are drawn from games of shallow searches on all four ids, with either side to move. Solver is asked as
the page asks it, and plays `value:depth=5`.
"""

import sys

import numpy as np

from chain_reaction_agents import evaluate
from chain_reaction_agents.web.roster import Roster
from chain_reaction_env import IDS, Rules, State, make_agent

COUNT = int(sys.argv[1]) if sys.argv[1:] else 300
rng = np.random.default_rng(0)
roster = Roster([])
defender = make_agent("value:depth=5", seed=0)


def first_proven(rules: Rules, moves: tuple[int, ...]) -> tuple[list[int], int] | None:
    """From a random ply near the end on. The earliest proofs are the hardest to keep."""
    for ply in range(max(0, len(moves) - rng.integers(6, 20)), len(moves)):
        winner = roster.known_wins.verdict(State.from_moves(rules, moves[:ply])).winner
        if winner is not None:
            return list(moves[:ply]), winner
    return None


def solver_wins(rules: Rules, moves: list[int], seat: int) -> bool:
    state = State.from_moves(rules, moves)
    while state.winner is None and len(moves) < rules.max_moves:
        moves.append(roster.move("perfect", state, moves, 0) if state.player == seat else defender.select_move(state))
        state = state.play(moves[-1])
    return state.winner == seat


for rules in IDS.values():
    games = evaluate("minimax:depth=3", "minimax:depth=2", COUNT // len(IDS), rules=rules, empty_games=0).games
    found = filter(None, (first_proven(rules, game.moves) for game in games[: COUNT // len(IDS)]))
    wins = [solver_wins(rules, moves, seat) for moves, seat in found]
    print(f"{rules}: Solver wins from {sum(wins)} of {len(wins)} proven positions", flush=True)
