"""Rate the rungs of the Elo ladders again, and print the new ratings beside the stored ones.

    python scripts/measure/rate_ladders.py [RULES]...

A ladder is a series of ever stronger agents, called rungs, against which other agents are rated. Each rung plays only
the rungs near it, since a one-sided match says little about a rating.

This script made the stored ratings. Running it again does not replace them, because scorecards can only be compared
while the ladder stays the same.
"""

import sys

from chain_reaction_agents import evaluate
from chain_reaction_agents.arena.ratings import elo_model
from chain_reaction_agents.arena.ratings.ladder import ladder, rungs
from chain_reaction_agents.reporting.tables import Table
from chain_reaction_env import IDS, Rules

NEIGHBOURS = 3  # a rung plays this many rungs above it, and this many below
GAMES = 100
QUICK_GAMES = 2000  # shallow searches are fast, so their matches can be longer


def rate(rules: Rules) -> dict[str, elo_model.Rating]:
    order = list(rungs(rules))
    deepest_quick_search = 6 if rules == Rules.paper() else 3
    quick = rungs(rules, deepest_quick_search)
    scores = {}
    for index, weaker in enumerate(order):
        for stronger in order[index + 1 : index + 1 + NEIGHBOURS]:
            games = QUICK_GAMES if stronger in quick else GAMES
            scores[weaker, stronger] = evaluate(weaker, stronger, games, rules=rules, empty_games=0).opening_scores
    return elo_model.fit(scores, {"minimax": 0})  # the scale is fixed by giving "minimax" a rating of 0


for name in sys.argv[1:] or IDS:
    rules = Rules.parse(name)
    rows = [(spec, ladder(rules)[spec], rating) for spec, rating in rate(rules).items()]
    print(Table(str(rules), ("Rung", "Fixed rating", "Rated now"), rows), end="\n\n")
