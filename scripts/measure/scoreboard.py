"""The scoreboard of docs/baselines.md: python scripts/measure/scoreboard.py [shipped] [stock] [--update]

Each row is a scorecard. Finished rows are kept in runs/scoreboard, so delete that folder to measure afresh. The stock
learners are trained first, which takes an hour and a half. With --update, it draws their curves in docs/images, and
writes the ratings of the agents that are no rungs into the shipped ladders.
"""

import json
import sys
from pathlib import Path

from chain_reaction_agents import blunders, exploit, plot_runs, scorecard
from chain_reaction_agents.arena.ratings.ladder import LADDER, ladder, ladder_file, rungs
from chain_reaction_agents.reporting.tables import Table, duration
from chain_reaction_env import IDS, Rules

KEPT = Path("runs", "scoreboard")
PICTURE = Path(__file__).parents[2] / "docs" / "images" / "stock.png"
EXPLOIT_SECONDS = 30
ON_EVERY_ID = ["value:depth=3", "value:depth=1", "ppo-features", "minimax:heuristic=orb"]
ON_PAPER_5X5 = ["value:depth=5", "alphazero", "search", "policy", "klent", "alphazero:simulations=0", "ppo", "mcts"]
HEADER = "Cell, book", "Orb, book", "Cell, empty board", "Orb, empty board", "Elo", "Time a move"


def kept(name: str, measure) -> dict:
    path = KEPT / f"{name.replace(':', '-')}.json"
    if not path.exists():
        figures = measure()
        KEPT.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(figures))
    return json.loads(path.read_text())


def cells(card: dict) -> list[str]:
    scores = *card["scores"].values(), *card["empty_scores"].values()
    percents = [[100 * each for each in score.values()] for score in scores]
    texts = ["{:.1f} ({:.0f} to {:.0f})".format(*percent) for percent in percents]
    elo = "{mean:+.0f} ({low:+.0f} to {high:+.0f})".format(**card["elo"])
    return [*texts, elo, duration(card["seconds_per_move"])]


def weaknesses(spec: str) -> dict:
    found = exploit(spec, seat=1, seconds=EXPLOIT_SECONDS)
    outcome = f"beaten in {len(found.moves)} plies" if found.moves else found.outcome
    return {"blunders": blunders(spec).rate, "exploit": outcome}


def score_shipped_agents(rules: Rules) -> dict[str, dict]:
    """Prints the table of one id, and returns its cards."""
    specs = list(ON_EVERY_ID)
    if rules == Rules.paper():
        specs += ON_PAPER_5X5
    cards = {}
    for spec in specs:
        cards[spec] = kept(f"{rules}-{spec}", lambda spec=spec: scorecard(spec, rules=rules).to_dict())
    best_first = sorted(cards, key=lambda spec: -cards[spec]["elo"]["mean"])
    rows = [[f"`{spec}`", *cells(cards[spec])] for spec in best_first]
    header = ["Agent", *HEADER]
    if rules == Rules.paper():
        header += ["Blunders", "Exploit"]
        for row, spec in zip(rows, best_first, strict=True):
            found = kept(f"weaknesses-{spec}", lambda spec=spec: weaknesses(spec))
            row += [f"{found['blunders']:.1%}", found["exploit"]]
    print(f"{rules}\n\n{Table('', header, rows).markdown()}\n", flush=True)
    return cards


def update_ladder(rules: Rules, cards: dict[str, dict]) -> None:
    """The rungs stay as they are, since the scorecard's protocol fixes them."""
    ratings = {spec: ladder(rules)[spec]._asdict() for spec in rungs(rules)}
    for spec, card in cards.items():
        elo, low, high = map(round, card["elo"].values())
        ratings[spec] = {"elo": elo, "low": low, "high": high}
    best_first = dict(sorted(ratings.items(), key=lambda item: -item[1]["elo"]))
    ladder_file(rules).write_text(json.dumps(LADDER.header | {"ratings": best_first}, indent=1) + "\n")


def stock(update: bool) -> None:
    from stock_learners import LEARNERS, SEEDS, trained

    rows = []
    everyone = []
    for name in LEARNERS:
        models = [trained(name, seed) for seed in SEEDS]
        everyone += models
        card = kept(f"stock-{name}", lambda models=models: scorecard(models).to_dict())
        curves = [json.loads(model.with_name("curve.json").read_text())["curve"] for model in models]
        minutes = sum(curve[-1]["minutes"] for curve in curves) / len(curves)
        each_elo = ", ".join(f"{seed['elo']['mean']:+.0f}" for seed in card["seeds"])
        rows.append([name, *cells(card)[:-1], each_elo, f"{minutes:.0f}"])
    header = "Learner", *HEADER[:-1], "Each seed's Elo", "Minutes a seed"
    print(f"Stock learners\n\n{Table('', header, rows).markdown()}")
    if update:
        plot_runs(everyone, PICTURE, overwrite=True)


def main(parts: set[str], update: bool) -> None:
    if "shipped" in parts:
        for rules in IDS.values():
            cards = score_shipped_agents(rules)
            if update:
                update_ladder(rules, cards)
    if "stock" in parts:
        stock(update)


if __name__ == "__main__":
    main({"shipped", "stock"} & set(sys.argv) or {"shipped", "stock"}, "--update" in sys.argv)
