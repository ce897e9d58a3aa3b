"""Rebuild the shipped ladder and print the tables of docs/baselines.md: python scripts/rate_baselines.py"""

import json
from pathlib import Path

from chain_reaction_agents import blunders, evaluate, round_robin
from chain_reaction_agents.arena.ladder import LADDER, LADDER_FILE, RUNGS
from chain_reaction_agents.reporting.tables import Table, duration
from chain_reaction_env.plumbing.files import write_atomically

ORB = "minimax:heuristic=orb"
NO_SEARCH = ["policy", "ppo"]
SEARCH = ["value:depth=1", "value:depth=3", "value:depth=5", "search", "mcts", ORB]
GAMES, LADDER_GAMES = 1000, 100


def score(result) -> str:
    return "{:.1%} ({:.1%} to {:.1%})".format(result.score, *result.interval)


standings = round_robin([*RUNGS, *NO_SEARCH, *SEARCH], LADDER_GAMES, progress=True)
ratings = {spec: {key: round(elo) for key, elo in r._asdict().items()} for spec, r in standings.ratings.items()}
content = LADDER.header | {"games": LADDER_GAMES, "ratings": ratings}
write_atomically(LADDER_FILE, json.dumps(content, indent=1) + "\n", overwrite=True)
standings.plot(Path(__file__).parents[1] / "docs" / "images" / "ladder.png")

rows = []
for spec in [*NO_SEARCH, *SEARCH, "random", "minimax:depth=3", "minimax", "minimax:depth=7"]:
    match = evaluate(spec, ORB, GAMES, empty_games=GAMES, progress=True)
    empty = [f"{tally.win_rate:.1%} ({tally.distinct})" for tally in match.empty_board]
    time = duration(match.seconds_per_move[0])
    rows.append(
        (
            f"`{spec}`",
            score(match),
            match.distinct_games,
            *empty,
            standings.ratings[spec],
            f"{blunders(spec).rate:.1%}",
            time,
        )
    )
header = (
    "Agent",
    "Score",
    "Distinct games",
    "Empty board, first",
    "Empty board, second",
    "Elo",
    "Blunders",
    "Time a move",
)
print(Table("", header, rows).markdown(), end="\n\n")

others = [
    ("ppo", "minimax:depth=2,heuristic=orb", "paper-5x5"),
    ("value:depth=3", "minimax:depth=3,heuristic=orb", "classic-9x6"),
    ("search", "minimax:depth=2", "classic-9x6-4p"),
    ("minimax:depth=2", "minimax:depth=2", "classic-9x6-4p"),
]
matches = [evaluate(a, b, GAMES, rules=rules, empty_games=0, progress=True) for a, b, rules in others]
rows = [
    (*(f"`{a}`" for a in m.agents), m.rules, score(m), m.distinct_games, duration(m.seconds_per_move[0]))
    for m in matches
]
print(Table("", ("Agent", "Opponent", "Rules", "Score", "Distinct games", "Time a move"), rows).markdown())
