"""Rebuild the shipped ladders, and their table in docs/baselines.md: python scripts/measure/rate_ladders.py [RULES]...

A match between agents far apart says nothing, so each plays only its neighbours on the ladder as it stands. A
newcomer is first placed on that.
"""

import itertools
import json
import sys
from pathlib import Path

from chain_reaction_agents.arena.matches.schedule import Conditions
from chain_reaction_agents.arena.matches.tournament import play_pairings
from chain_reaction_agents.arena.ratings import elo_model
from chain_reaction_agents.arena.ratings.ladder import LADDER, ladder, ladder_file, rungs
from chain_reaction_agents.arena.referee.entrants import Entrant
from chain_reaction_agents.arena.studies.placement import find_level
from chain_reaction_agents.plumbing.outputs import write_file
from chain_reaction_agents.reporting import plots
from chain_reaction_agents.reporting.tables import Table
from chain_reaction_env import IDS, Rules

NEIGHBOURS = 3  # on either side
GAMES = 100  # a pairing
QUICK_GAMES = 2000  # for two rungs up to depth 3, or up to depth 6 on paper 5x5
OTHERS = ["minimax:heuristic=orb", "ppo-features", "value:depth=1", "value:depth=3"]
ON_5X5 = ["value:depth=5", "alphazero", "alphazero:simulations=0", "klent", "policy", "ppo", "search", "mcts"]


def rate(rules: Rules) -> dict[str, elo_model.Rating]:
    entrants = {spec: Entrant.of(spec) for spec in [*rungs(rules), *OTHERS, *ON_5X5 * (rules == Rules.paper())]}
    conditions = Conditions.of([], rules, None, 0)
    quick = rungs(rules, 6 if rules == Rules.paper() else 3)
    known = {spec: rating for spec, rating in ladder(rules).items() if spec in rungs(rules)}

    def scores(first: str, second: str, games: int):
        return play_pairings(conditions, [(entrants[first], entrants[second])], games)[0].opening_scores

    def level(spec: str) -> float:
        return (ladder(rules).get(spec) or find_level(known, 20, lambda rung, games: scores(spec, rung, games))).elo

    order = sorted(entrants, key=level)
    pairs = {(a, b) for i, a in enumerate(order) for b in order[i + 1 : i + 1 + NEIGHBOURS]}
    pairs |= set(itertools.pairwise(spec for spec in order if spec in rungs(rules)))
    played = {(a, b): scores(a, b, QUICK_GAMES if a in quick and b in quick else GAMES) for a, b in sorted(pairs)}
    return elo_model.fit(played, {"minimax": 0})


for rules in map(Rules.parse, sys.argv[1:]) if sys.argv[1:] else IDS.values():
    rated = rate(rules)
    rounded = {spec: {key: round(elo) for key, elo in rating._asdict().items()} for spec, rating in rated.items()}
    write_file(ladder_file(rules), LADDER.mark, json.dumps(LADDER.header | {"ratings": rounded}, indent=1) + "\n", True)
    if rules == Rules.paper():
        picture = Path(__file__).parents[2] / "docs" / "images" / "ladder.png"
        plots.ratings([(spec, *rating) for spec, rating in rated.items()], f"Ratings on {rules}", picture, True)

ladder.cache_clear()
ladders = {str(rules): ladder(rules) for rules in IDS.values() if rules != Rules.paper()}
specs = [*rungs(Rules.paper(7, 7)), *OTHERS]
rows = [(f"`{spec}`", *(each.get(spec, "") for each in ladders.values())) for spec in specs]
print(Table("", ("Agent", *ladders), rows).markdown())
