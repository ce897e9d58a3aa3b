"""`compare`: does one way of training give better agents than another?"""

from collections.abc import Iterable, Mapping
from typing import Any

from chain_reaction_env import AnyAgent, Book, RulesLike
from chain_reaction_env.agents.modules import module_of
from chain_reaction_env.agents.sources import is_spec
from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.plumbing.paths import FilePath

from ...sizing import PAPERS_AGENT
from ..matches.match import GAMES, rounds_of
from ..matches.result import MatchResult
from ..matches.schedule import MAX_GAMES, Conditions, play
from ..referee.entrants import Entrant
from .comparison import Comparison

MAX_GROUPS = 50
MAX_AGENTS = 1000


def compare(
    groups: Mapping[str, Iterable[AnyAgent]],
    opponent: AnyAgent = PAPERS_AGENT,
    games: int = GAMES,
    seed: int = 0,
    *,
    rules: RulesLike | None = None,
    book: Book | FilePath | None = None,
    part: str = "evaluation",
    empty_games: int | None = None,
    threads: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> Comparison:
    """Let every agent play `games` against `opponent` on the same openings, and say which groups differ.

    groups: by name, the agents that one way of training gave, one for each seed. A verdict needs two or more.
    The other arguments are those of `evaluate`.
    """
    if not isinstance(groups, Mapping):
        raise ValueError('compare takes named groups of agents, such as {"plain": [a0, a1], "shaped": [b0, b1]}')
    whole("the number of groups", len(groups), 1, MAX_GROUPS)
    agents = {name: _members(name, group) for name, group in groups.items()}
    count = whole("the number of agents", sum(map(len, agents.values())), 1, MAX_AGENTS)
    whole(f"games, for {count} agents,", games, 1, MAX_GAMES // count)
    rival = Entrant.of(opponent)
    entrants = {name: list(map(Entrant.of, members)) for name, members in agents.items()}
    everyone = [entrant for members in entrants.values() for entrant in members]
    conditions = Conditions.of([*everyone, rival], rules, book, seed, part=part)

    def match(entrant: Entrant) -> MatchResult:
        rounds = rounds_of(conditions, (entrant, rival), games, empty_games)
        return conditions.result((entrant, rival), play(rounds, threads=threads, cluster=cluster, progress=progress))

    return Comparison({name: list(map(match, members)) for name, members in entrants.items()})


def _members(name: str, group: Any) -> list[AnyAgent]:
    """One agent stands for a group of one."""
    if is_spec(group) or module_of(group) is not None or not isinstance(group, Iterable):
        return [group]
    members = list(group.values() if isinstance(group, Mapping) else group)
    if not members:
        raise ValueError(f"the group {name!r} has no agent: give it one for each seed")
    return members
