"""Rate the ladders' rungs afresh, beside their fixed ratings: python scripts/measure/rate_ladders.py [RULES]...

This is the method by which the rungs were rated. It writes nothing, since the scorecard's protocols fix their ratings.
A match between agents that are far apart says nothing, so each rung plays only its neighbours.
"""

import sys

from chain_reaction_agents import evaluate
from chain_reaction_agents.arena.ratings import elo_model
from chain_reaction_agents.arena.ratings.ladder import ladder, rungs
from chain_reaction_agents.reporting.tables import Table
from chain_reaction_env import IDS, Rules

NEIGHBOURS = 3  # on either side
GAMES = 100
QUICK_GAMES = 2000  # between two rungs up to depth 3, or up to depth 6 on paper 5x5


def rate(rules: Rules) -> dict[str, elo_model.Rating]:
    order = list(rungs(rules))
    quick = rungs(rules, 6 if rules == Rules.paper() else 3)
    scores = {}
    for index, weaker in enumerate(order):
        for stronger in order[index + 1 : index + 1 + NEIGHBOURS]:
            games = QUICK_GAMES if stronger in quick else GAMES
            scores[weaker, stronger] = evaluate(weaker, stronger, games, rules=rules, empty_games=0).opening_scores
    return elo_model.fit(scores, {"minimax": 0})


for name in sys.argv[1:] or IDS:
    rules = Rules.parse(name)
    rows = [(spec, ladder(rules)[spec], rating) for spec, rating in rate(rules).items()]
    print(Table(str(rules), ("Rung", "Fixed rating", "Rated now"), rows), end="\n\n")
