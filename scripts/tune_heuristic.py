"""Is there a better heuristic than the paper's two? python scripts/tune_heuristic.py [GAMES]

The paper's two minimax agents are Orb, which counts orbs, and Cell, which counts cells. This script's heuristic counts
orbs. For each occupied cell, it also adds those of these three weights that apply:

- "cell", for any such cell;
- "loaded", if one more orb would explode the cell;
- "rim", if the cell is on the edge of the board.

The script tunes one weight at a time, in games from the validation openings. It then scores the best weights once
against Orb and Cell, from the separate evaluation openings. Every search has the paper's depth of 5.
"""

import sys

from chain_reaction_agents import evaluate
from chain_reaction_env import make_agent

GAMES = int(sys.argv[1]) if sys.argv[1:] else 2000
ORB = "minimax:heuristic=orb"
CELL = "minimax"
STEP_SIZES = 1, 0.5, 0.25  # how far each pass tries moving a weight up and down. An orb counts 1


def agent_with(weights):
    def heuristic(board, critical_mass):
        rows, cols = board.shape
        total = 0.0
        for row in range(rows):
            for col in range(cols):
                orbs = abs(board[row, col])
                if orbs == 0:
                    continue
                cell_value = orbs + weights["cell"]
                if orbs == critical_mass[row, col] - 1:  # one more orb would explode it
                    cell_value += weights["loaded"]
                if row in (0, rows - 1) or col in (0, cols - 1):
                    cell_value += weights["rim"]
                total += cell_value if board[row, col] > 0 else -cell_value
        return total

    return make_agent("minimax", heuristic=heuristic)


def validation_score(weights):
    return evaluate(agent_with(weights), ORB, GAMES, part="validation", empty_games=0).score


best = {"cell": 0.0, "loaded": 0.0, "rim": 0.0}  # with no weights, the heuristic is Orb's
best_score = validation_score(best)
for step in STEP_SIZES:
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
