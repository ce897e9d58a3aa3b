"""The scores and training times of docs/baselines.md: python scripts/measure/rate_baselines.py [SPEC]...

Given specs, it plays only their rows. rate_on_each_id.py has the other rules.
"""

import sys

from chain_reaction_agents import blunders, evaluate, exploit
from chain_reaction_agents.arena.ratings.ladder import ladder
from chain_reaction_agents.players.learned import DATA
from chain_reaction_agents.plumbing.tensor_files import AGENT, load_tensors
from chain_reaction_agents.reporting.tables import Table, duration
from chain_reaction_env import Rules

CELL = "minimax"
ORB = "minimax:heuristic=orb"
NO_SEARCH = ["alphazero:simulations=0", "klent", "policy", "ppo"]
SEARCH = ["alphazero", "value:depth=1", "value:depth=3", "value:depth=5", "search", "mcts", ORB]
GAMES = 1000


def score(result) -> str:
    assert result.distinct_games == GAMES, "the docs say that all the games differ"
    return "{:.1%} ({:.1%} to {:.1%})".format(result.score, *result.interval)


def verdict(spec: str) -> str:
    found = exploit(spec, seat=1, seconds=120)
    return f"beaten in {len(found.moves)} plies" if found.moves else found.outcome


rows = []
for spec in sys.argv[1:] or [
    *NO_SEARCH,
    "ppo-features",
    "minimax:depth=2,heuristic=orb",
    *SEARCH,
    "random",
    "minimax:depth=3",
    "minimax",
    "minimax:depth=7",
]:
    match = evaluate(spec, ORB, GAMES, empty_games=GAMES, progress=True)
    empty = [f"{tally.win_rate:.1%} ({tally.distinct})" for tally in match.empty_board]
    time = duration(match.seconds_per_move[0])
    rows.append(
        (
            f"`{spec}`",
            score(match),
            score(evaluate(spec, CELL, GAMES, empty_games=0, progress=True)),
            *empty,
            ladder(Rules.paper()).get(spec, ""),
            f"{blunders(spec).rate:.1%}",
            verdict(spec),
            time,
        )
    )
header = (
    "Agent",
    "Against Orb",
    "Against Cell",
    "Empty board, first",
    "Empty board, second",
    "Elo",
    "Blunders",
    "Exploit",
    "Time a move",
)
print(Table("", header, rows).markdown(), end="\n\n")

parties = [spec for spec in ("search", "minimax:depth=2") if spec in (sys.argv[1:] or [spec])]
for spec in parties:
    match = evaluate(spec, "minimax:depth=2", GAMES, rules="classic-9x6-4p", empty_games=0, progress=True)
    print(f"{spec} with four players: {score(match)}")

rows = []
for path in sorted(DATA.glob("*.safetensors"), reverse=True):
    status = load_tensors(path, AGENT)[1]["training"]["status"]
    size = path.stat().st_size
    rows.append(
        (path.stem, f"{status['steps'] / 1e6:.3g}", f"{status['cpu_seconds'] / 60:.0f}", f"{size / 1e6:.1f} MB")
    )
print("\n" + Table("", ("File", "Million positions", "Minutes of one core", "Size"), rows).markdown())
