"""Measure the shipped agents and the stock learners, and print the scoreboard that is in docs/baselines.md.

    python scripts/measure/scoreboard.py [shipped] [stock] [--update]

Each row comes from one scorecard. Finished rows are saved in runs/scoreboard, so delete that folder to measure again.
The stock learners are the untuned Stable-Baselines3 models of stock_learners.py. The script trains them first if it has
to, which takes an hour and a half.

With --update, the script also redraws the stock learners' curves in docs/images. It stores the shipped agents' new
ratings too, in the ladder files, which hold the fixed Elo ratings.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from chain_reaction_agents import blunders, exploit, plot_runs, scorecard
from chain_reaction_agents.arena.ratings.ladder import LADDER, ladder, ladder_file, rungs
from chain_reaction_agents.reporting.tables import Table, duration
from chain_reaction_env import IDS, Rules

PARTS = {"shipped", "stock"}
CACHE = Path("runs", "scoreboard")
PICTURE = Path(__file__).parents[2] / "docs" / "images" / "stock.png"
EXPLOIT_SECONDS = 30
ON_EVERY_ID = ["value:depth=3", "value:depth=1", "ppo-features", "minimax:heuristic=orb"]
ON_PAPER_5X5 = ["value:depth=5", "alphazero", "search", "policy", "klent", "alphazero:simulations=0", "ppo", "mcts"]
HEADER = "Cell, book", "Orb, book", "Cell, empty board", "Orb, empty board", "Elo", "Time a move"


def cached(name: str, measure: Callable[[], dict]) -> dict:
    """Return the figures that are saved under `name`. If there are none yet, call `measure` and save its result."""
    path = CACHE / f"{name.replace(':', '-')}.json"
    if not path.exists():
        figures = measure()
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(figures))
    return json.loads(path.read_text())


def table_cells(card: dict) -> list[str]:
    """Format a scorecard as the cells under `HEADER`."""
    texts = []
    for score in *card["scores"].values(), *card["empty_scores"].values():
        mean, low, high = (100 * share for share in score.values())
        texts.append(f"{mean:.1f} ({low:.0f} to {high:.0f})")
    elo = "{mean:+.0f} ({low:+.0f} to {high:+.0f})".format(**card["elo"])
    return [*texts, elo, duration(card["seconds_per_move"])]


def weaknesses(spec: str) -> dict:
    found = exploit(spec, seat=1, seconds=EXPLOIT_SECONDS)
    outcome = f"beaten in {len(found.moves)} plies" if found.moves else found.outcome
    return {"blunders": blunders(spec).rate, "exploit": outcome}


def score_shipped_agents(rules: Rules) -> dict[str, dict]:
    """Print the table for one set of rules, and return the scorecards by spec."""
    specs = list(ON_EVERY_ID)
    if rules == Rules.paper():
        specs += ON_PAPER_5X5
    cards = {}
    for spec in specs:
        cards[spec] = cached(f"{rules}-{spec}", lambda spec=spec: scorecard(spec, rules=rules).to_dict())
    best_first = sorted(cards, key=lambda spec: -cards[spec]["elo"]["mean"])
    rows = [[f"`{spec}`", *table_cells(cards[spec])] for spec in best_first]
    header = ["Agent", *HEADER]
    if rules == Rules.paper():
        header += ["Blunders", "Exploit"]
        for row, spec in zip(rows, best_first, strict=True):
            found = cached(f"weaknesses-{spec}", lambda spec=spec: weaknesses(spec))
            row += [f"{found['blunders']:.1%}", found["exploit"]]
    print(f"{rules}\n\n{Table('', header, rows).markdown()}\n", flush=True)
    return cards


def update_ladder(rules: Rules, cards: dict[str, dict]) -> None:
    """Store the agents' new ratings in the ladder file.

    The rungs are the agents that others are rated against. They keep their ratings, so that scorecards stay comparable.
    """
    ratings = {spec: ladder(rules)[spec]._asdict() for spec in rungs(rules)}
    for spec, card in cards.items():
        elo, low, high = map(round, card["elo"].values())
        ratings[spec] = {"elo": elo, "low": low, "high": high}
    best_first = dict(sorted(ratings.items(), key=lambda item: -item[1]["elo"]))
    ladder_file(rules).write_text(json.dumps(LADDER.header | {"ratings": best_first}, indent=1) + "\n")


def score_stock_learners(update: bool) -> None:
    from stock_learners import LEARNERS, SEEDS, train_model

    rows = []
    all_models = []
    for name in LEARNERS:
        models = [train_model(name, seed) for seed in SEEDS]
        all_models += models
        card = cached(f"stock-{name}", lambda models=models: scorecard(models).to_dict())
        curves = [json.loads(model.with_name("curve.json").read_text())["curve"] for model in models]
        minutes = sum(curve[-1]["minutes"] for curve in curves) / len(curves)
        each_elo = ", ".join(f"{seed['elo']['mean']:+.0f}" for seed in card["seeds"])
        # `[:-1]`, here and in the header, leaves out the column "Time a move".
        rows.append([name, *table_cells(card)[:-1], each_elo, f"{minutes:.0f}"])
    header = "Learner", *HEADER[:-1], "Each seed's Elo", "Minutes a seed"
    print(f"Stock learners\n\n{Table('', header, rows).markdown()}")
    if update:
        plot_runs(all_models, PICTURE, overwrite=True)


def main(parts: set[str], update: bool) -> None:
    if "shipped" in parts:
        for rules in IDS.values():
            cards = score_shipped_agents(rules)
            if update:
                update_ladder(rules, cards)
    if "stock" in parts:
        score_stock_learners(update)


if __name__ == "__main__":
    chosen = PARTS.intersection(sys.argv)
    main(chosen or PARTS, update="--update" in sys.argv)
