"""Measure how the shipped agents play outside the four registered environments. docs/baselines.md has the results.

python scripts/measure/other_boards.py [RULES]...
"""

import sys

from chain_reaction_agents import evaluate
from chain_reaction_agents.reporting.tables import Table

BOARDS = "paper-6x6", "paper-5x8", "paper-8x8", "paper-5x5-lost", "classic-6x5", "classic-7x7", "classic-8x8"
AGENTS = "value", "ppo-features"
GAMES = 500

rows = []
for rules in sys.argv[1:] or BOARDS:
    row = [rules]
    for agent in AGENTS:
        match = evaluate(agent, "minimax:heuristic=orb", GAMES, rules=rules, empty_games=0)
        row.append("{:.1%} ({:.1%} to {:.1%})".format(match.score, *match.interval))
    # `ppo-features` played last. It has no weights for these rules, so note which environment's weights it used.
    row.append(match.weights[0].removeprefix("ppo-features-"))
    rows.append(row)
print(Table("", ("Rules", "`value`", "`ppo-features`", "Weights of"), rows).markdown())
