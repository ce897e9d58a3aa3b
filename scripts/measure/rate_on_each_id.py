"""The agents that ship for every id, for docs/baselines.md:

python scripts/measure/rate_on_each_id.py [SPEC [RULES]...]
"""

import sys

from chain_reaction_agents import evaluate
from chain_reaction_agents.reporting.tables import Table, duration
from chain_reaction_env import IDS

SPECS = sys.argv[1:2] or ["value:depth=3", "ppo-features"]
GAMES = 1000
HEADER = "Agent", "Rules", "Orb, from the book", "Orb, from the empty board", "Cell, from the book", "Time a move"


def with_interval(score: float, interval: tuple[float, float]) -> str:
    return "{:.1%} ({:.1%} to {:.1%})".format(score, *interval)


rows = []
for spec in SPECS:
    for rules in sys.argv[2:] or list(IDS.values())[1:]:  # rate_baselines.py has paper 5x5
        orb = evaluate(spec, "minimax:heuristic=orb", GAMES, rules=rules, empty_games=GAMES)
        cell = evaluate(spec, "minimax", GAMES, rules=rules, empty_games=0)
        scores = (orb.score, orb.interval), (orb.empty_score, orb.empty_interval), (cell.score, cell.interval)
        rows.append((f"`{spec}`", rules, *(with_interval(*each) for each in scores), duration(orb.seconds_per_move[0])))
print(Table("", HEADER, rows).markdown())
