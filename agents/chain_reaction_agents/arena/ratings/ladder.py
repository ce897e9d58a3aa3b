"""The ladders that ship with the package. A ladder lists built-in agents with known Elo ratings, from `random` up.

There is a ladder for each of the four environment ids. Its rungs are `random` and minimax agents of rising strength,
and a new agent gets its rating by playing against them. A ladder also lists some shipped agents that are not rungs, for
comparison. Agents are named by their specs, such as "minimax:depth=3".
"""

import functools
from pathlib import Path

from chain_reaction_env import IDS, Rules
from chain_reaction_env.plumbing.formats import Format

from ...players.learned import DATA
from ...sizing import instant_depth, top_of_ladder, yardstick
from .elo_model import Rating
from .statistics import elo

LADDER = Format("ladder", version=1, max_megabytes=1)
_RANDOM_SHARES = 0.7, 0.4, 0.2  # the shares of random moves in the rungs between `random` and depth-1 minimax
_ONE_SIDED = 0.05  # a score nearer than this to 0 or 1 says little about the size of the lead


def ladder_file(rules: Rules) -> Path:
    """The path of the ladder for these rules.

    The rungs' ratings never change. The ladder's other ratings come from scripts/measure/scoreboard.py.
    """
    return DATA / f"ladder-{rules}.json"


def rungs(rules: Rules, top: int | None = None) -> dict[str, str]:
    """The ladder's rungs, the weakest first. `top` is the depth of the deepest minimax among them.

    The dict maps each rung's spec to its name in reports, such as "depth 3".
    """
    partly_random = {
        f"minimax:depth=1,epsilon={share}": f"depth 1 with {share:.0%} random moves" for share in _RANDOM_SHARES
    }
    depths = range(1, (top_of_ladder(rules) if top is None else top) + 1)
    # Minimax's default depth is 5, so that rung's spec is plain "minimax".
    searches = {"minimax" if depth == 5 else f"minimax:depth={depth}": f"depth {depth}" for depth in depths}
    return {"random": "random"} | partly_random | searches


def has_ladder(rules: Rules) -> bool:
    return rules in IDS.values()


def elo_name(rules: Rules) -> str:
    """What to call a learning curve's rating.

    Only rules that have a ladder have a standard scale. On other rules, a rating is relative to `yardstick(rules)`, the
    opponent that learning curves are measured against.
    """
    return "Elo" if has_ladder(rules) else f"Elo relative to {yardstick(rules)}"


@functools.cache
def ladder(rules: Rules) -> dict[str, Rating]:
    """The shipped agents' ratings by spec, the best first."""
    if not has_ladder(rules):
        raise ValueError(
            f"ladders ship for {', '.join(map(str, IDS.values()))}, not for {rules}: "
            "use a tournament to rate agents. If the game has more than two players, compare their scores instead"
        )
    return {spec: Rating(**rating) for spec, rating in LADDER.read_json(ladder_file(rules))["ratings"].items()}


def closer_opponent(rules: Rules, agent: str, opponent: str, score: float) -> str | None:
    """Suggest the spec of an opponent that should give `agent` a closer match than `opponent` did.

    `score` is the agent's score against `opponent`. Return None if that match was not one-sided, or if no agent suits.
    """
    if _ONE_SIDED <= score <= 1 - _ONE_SIDED:
        return None
    # Rules without a ladder borrow the ladder of paper 5x5, since the rungs' order is much the same on any rules.
    ladder_rules = rules if has_ladder(rules) else Rules.paper()
    deepest = None if has_ladder(rules) else instant_depth(rules)  # on a borrowed ladder, leave out the slow searches
    rung_specs = rungs(ladder_rules, top=deepest)
    ratings = ladder(ladder_rules)
    elos = {spec: rating.elo for spec, rating in ratings.items() if spec in rung_specs}
    # After a win, the shipped learned agent `value` may be suggested too, though it is not a rung.
    if has_ladder(rules) and score > 0.5:
        elos |= {spec: rating.elo for spec, rating in ratings.items() if spec.startswith("value")}
    lead = min(max(elo(score), -1000), 1000)  # clipped, since a score of 0 or 1 gives an infinite lead
    if opponent in ratings:
        opponent_elo = ratings[opponent].elo
    elif agent in ratings:
        opponent_elo = ratings[agent].elo - lead
    else:  # nothing ties this match to the ladder
        return None
    # If the agent won (`lead` > 0), the candidates are those stronger than the opponent. If the agent lost, they are
    # those weaker. In both cases, (candidate's Elo - opponent's Elo) * lead > 0.
    candidates = [spec for spec in elos if (elos[spec] - opponent_elo) * lead > 0 and spec != agent]
    agent_elo = opponent_elo + lead
    if agent in ratings:
        agent_elo = ratings[agent].elo
    elif score == 0:  # the true rating may be anywhere from `agent_elo` down to that of `random`, so take the middle
        agent_elo = (agent_elo + elos["random"]) / 2
    return min(candidates, key=lambda spec: abs(elos[spec] - agent_elo), default=None)
