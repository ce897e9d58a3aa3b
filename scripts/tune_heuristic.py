"""Is there a better heuristic than the paper's two? python scripts/tune_heuristic.py [GAMES]

It tunes three weights on the book's validation part, one at a time. It then scores the winner once, on the evaluation
part, against the paper's Orb and Cell agents. Every search has the paper's depth of 5.
"""

import sys

from chain_reaction_agents import evaluate
from chain_reaction_env import make_agent

GAMES = int(sys.argv[1]) if sys.argv[1:] else 2000
ORB = "minimax:heuristic=orb"
CELL = "minimax"
STEPS = 1, 0.5, 0.25  # by how much a weight is changed, beside the weight of 1 for an orb


def agent_with(weights):
    def heuristic(board, critical_mass):
        rows, cols = board.shape
        total = 0.0
        for row in range(rows):
            for col in range(cols):
                orbs = abs(board[row, col])
                if orbs == 0:
                    continue
                worth = orbs + weights["cell"]
                if orbs == critical_mass[row, col] - 1:  # one more orb would explode it
                    worth += weights["loaded"]
                if row in (0, rows - 1) or col in (0, cols - 1):
                    worth += weights["rim"]
                total += worth if board[row, col] > 0 else -worth
        return total

    return make_agent("minimax", heuristic=heuristic)


def validation_score(weights):
    return evaluate(agent_with(weights), ORB, GAMES, part="validation", empty_games=0).score


best = {"cell": 0.0, "loaded": 0.0, "rim": 0.0}  # which is Orb itself
best_score = validation_score(best)
for step in STEPS:
    for name in list(best):
        for candidate in [best | {name: best[name] + change} for change in (step, -step)]:
            score = validation_score(candidate)
            print(candidate, f"{score:.1%}", flush=True)
            if score > best_score:
                best = candidate
                best_score = score

print(f"\nThe best weights are {best}\n")
for opponent in ORB, CELL:
    print(evaluate(agent_with(best), opponent, 2 * GAMES, empty_games=GAMES), end="\n\n")
