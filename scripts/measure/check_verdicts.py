"""Check that the web page's opponent "Solver" wins from the positions that the page reports as proven wins.

    python scripts/measure/check_verdicts.py [COUNT]

The positions come from games between two shallow minimax agents, in all four registered environments. From each
position, Solver plays the winning side and `value:depth=5` plays the losing side. Solver is the agent "perfect", and
the script gets its moves from `Roster.move`, as the page does. docs/play.md has the results.
"""

import sys

import numpy as np

from chain_reaction_agents import evaluate
from chain_reaction_agents.web.roster import Roster
from chain_reaction_env import IDS, Rules, State, make_agent

COUNT = int(sys.argv[1]) if sys.argv[1:] else 300
GAMES_PER_ID = COUNT // len(IDS)
rng = np.random.default_rng(0)
roster = Roster([])
defender = make_agent("value:depth=5", seed=0)


def first_proven(rules: Rules, moves: tuple[int, ...]) -> tuple[list[int], int] | None:
    """Find the first position near the end of a game for which the page knows the winner.

    Return the moves that lead to the position, and the winner's seat. The first such position is the hardest test,
    since it leaves the most moves in which Solver could go wrong.
    """
    plies_before_end = rng.integers(6, 20)
    for ply in range(max(0, len(moves) - plies_before_end), len(moves)):
        winner = roster.known_wins.verdict(State.from_moves(rules, moves[:ply])).winner
        if winner is not None:
            return list(moves[:ply]), winner
    return None


def solver_wins(rules: Rules, moves: list[int], seat: int) -> bool:
    """Finish the game that begins with `moves`, with Solver in `seat`, and return whether Solver won it."""
    state = State.from_moves(rules, moves)
    while state.winner is None and len(moves) < rules.max_moves:
        move = roster.move("perfect", state, moves, seed=0) if state.player == seat else defender.select_move(state)
        moves.append(move)
        state = state.play(move)
    return state.winner == seat


for rules in IDS.values():
    games = evaluate("minimax:depth=3", "minimax:depth=2", GAMES_PER_ID, rules=rules, empty_games=0).games
    wins = []
    for game in games[:GAMES_PER_ID]:  # `evaluate` rounds an odd number of games up
        proven = first_proven(rules, game.moves)
        if proven is not None:
            wins.append(solver_wins(rules, *proven))
    print(f"{rules}: Solver wins from {sum(wins)} of {len(wins)} proven positions", flush=True)
