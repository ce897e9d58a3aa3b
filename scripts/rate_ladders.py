"""Rebuild the shipped ladders, and their table in docs/baselines.md: python scripts/rate_ladders.py [RULES]..."""

import json
import sys
from pathlib import Path

from chain_reaction_agents import round_robin
from chain_reaction_agents.arena.ladder import LADDER, ladder, ladder_file, rungs
from chain_reaction_agents.players.learned import shipped
from chain_reaction_agents.reporting.tables import Table
from chain_reaction_env import IDS, Rules
from chain_reaction_env.plumbing.files import write_atomically

GAMES = 100
VALUES = ["value:depth=1", "value:depth=3"]
ON_5X5 = ["value:depth=5", "alphazero", "alphazero:simulations=0", "klent", "policy", "ppo", "search", "mcts"]

for rules in map(Rules.parse, sys.argv[1:]) if sys.argv[1:] else IDS.values():
    others = VALUES * (rules in shipped("value")) + ON_5X5 * (rules == Rules.paper())
    standings = round_robin([*rungs(rules), "minimax:heuristic=orb", *others], GAMES, rules=rules, progress=True)
    ratings = {spec: {key: round(elo) for key, elo in r._asdict().items()} for spec, r in standings.ratings.items()}
    content = LADDER.header | {"games": GAMES, "ratings": ratings}
    write_atomically(ladder_file(rules), json.dumps(content, indent=1) + "\n", overwrite=True)
    if rules == Rules.paper():
        standings.plot(Path(__file__).parents[1] / "docs" / "images" / "ladder.png")

ladders = {str(rules): ladder(rules) for rules in IDS.values() if rules != Rules.paper()}
specs = [*rungs(Rules.paper(7, 7)), "minimax:heuristic=orb", *VALUES]
rows = [(f"`{spec}`", *(ratings.get(spec, "") for ratings in ladders.values())) for spec in specs]
print(Table("", ("Agent", *ladders), rows).markdown())
