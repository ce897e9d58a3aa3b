"""The shipped ladders: built-in agents with known ratings, from `random` up."""

import functools
from pathlib import Path

from chain_reaction_env import IDS, Rules
from chain_reaction_env.plumbing.formats import Format

from ...players.learned import DATA
from ...sizing import instant_depth, top_of_ladder, yardstick
from .elo_model import Rating
from .statistics import elo

LADDER = Format("ladder", version=1, max_megabytes=1)
_RANDOM_SHARES = 0.7, 0.4, 0.2  # the shares of random moves in the rungs between `random` and depth 1
_TELLING = 0.05  # a score nearer than this to 0 or 1 says little


def ladder_file(rules: Rules) -> Path:
    """The path of the ladder for these rules.

    The ratings of its rungs never change. The other agents' ratings come from scripts/measure/scoreboard.py.
    """
    return DATA / f"ladder-{rules}.json"


def rungs(rules: Rules, top: int | None = None) -> dict[str, str]:
    """The agents that a newcomer may play, the weakest first.

    The dict maps each spec to its name in a placement's report.
    """
    partly_random = {
        f"minimax:depth=1,epsilon={share}": f"depth 1 with {share:.0%} random moves" for share in _RANDOM_SHARES
    }
    depths = range(1, (top_of_ladder(rules) if top is None else top) + 1)
    searches = {"minimax" if depth == 5 else f"minimax:depth={depth}": f"depth {depth}" for depth in depths}
    return {"random": "random"} | partly_random | searches


def has_ladder(rules: Rules) -> bool:
    return rules in IDS.values()


def elo_name(rules: Rules) -> str:
    """What to call a learning curve's rating. Only the four ids have a standard scale."""
    return "Elo" if has_ladder(rules) else f"Elo relative to {yardstick(rules)}"


@functools.cache
def ladder(rules: Rules) -> dict[str, Rating]:
    """The shipped agents' ratings by spec, the best first."""
    if not has_ladder(rules):
        raise ValueError(
            f"ladders ship for {', '.join(map(str, IDS.values()))}, not for {rules}: "
            "rate agents in a tournament, or with more than two players compare their scores"
        )
    return {spec: Rating(**rating) for spec, rating in LADDER.read_json(ladder_file(rules))["ratings"].items()}


def more_telling(rules: Rules, agent: str, opponent: str, score: float) -> str | None:
    """Suggest the spec of an opponent that should give a closer match, if `score` is near 0 or 1.

    Otherwise return None.
    """
    if _TELLING <= score <= 1 - _TELLING:
        return None
    like = rules if has_ladder(rules) else Rules.paper()  # the rungs' order is much the same on any rules
    specs = rungs(like, None if has_ladder(rules) else instant_depth(rules))
    rated = {spec: rating.elo for spec, rating in ladder(like).items() if spec in specs}
    if has_ladder(rules):
        rated |= {spec: rating.elo for spec, rating in ladder(like).items() if spec.startswith("value") and score > 0.5}
    level = ladder(like)[opponent].elo if opponent in ladder(like) else 0
    lead = min(max(elo(score), -1000), 1000)
    # The candidates are stronger than the opponent if the agent won, and weaker if it lost.
    beyond = [spec for spec in rated if (rated[spec] - level) * lead > 0 and spec != agent]
    guess = level + lead
    if agent in ladder(like):
        guess = ladder(like)[agent].elo
    elif score == 0:  # the agent's rating may be anywhere from that guess down to the rating of `random`
        guess = (guess + rated["random"]) / 2
    return min(beyond, key=lambda spec: abs(rated[spec] - guess), default=None)
