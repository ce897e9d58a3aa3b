"""`scorecard`: an agent's standard figures, which can be compared with those of any other agent."""

from collections.abc import Iterable

from chain_reaction_env import AnyAgent, Rules, RulesLike
from chain_reaction_env.game.rules import as_rules

from ..ratings.protocols import OPPONENTS, SEED, protocol_for
from .card import GROUP, Scorecard
from .compare import common_rules, compare, group_members
from .placement import place


def scorecard(
    agents: AnyAgent | Iterable[AnyAgent],
    *,
    rules: RulesLike | None = None,
    threads: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> Scorecard:
    """Score an agent against the paper's Cell and Orb agents, and find its Elo rating.

    Cell and Orb are minimax agents, which judge a position by counting cells and by counting orbs. The games are fixed
    by a protocol that never changes, so the figures depend only on the agents and the rules. An agent that crashes or
    plays an illegal move loses that game, and the card counts such forfeits.

    Args:
        agents: One agent, or a list with one agent for each training seed.
        rules: One of the four environment ids. By default the agent's own rules, or else paper 5x5.
        threads: How many threads play. By default one for each core.
        cluster: The address of a Dask scheduler, to play there instead.
        progress: Whether to show a progress bar.

    Returns:
        The card. It prints as a table.

    Example:
        >>> card = scorecard("minimax:depth=2")
        >>> card.protocol
        'paper-5x5/v1'
        >>> card.scores["cell"].mean < 0.05
        True
    """
    # `compare` scores named groups of agents. A scorecard has just one group, whose name is GROUP.
    members = group_members(GROUP, agents)  # a list with one agent for each training seed
    rules = as_rules(common_rules(members, rules) or Rules.paper())
    protocol = protocol_for(rules)

    comparisons = {}
    for name, opponent in OPPONENTS.items():
        comparisons[name] = compare(
            {GROUP: members},
            opponent,
            protocol.book_games,
            SEED,
            rules=rules,
            empty_games=protocol.empty_games,
            forfeit=True,
            threads=threads,
            cluster=cluster,
            progress=progress,
        )

    # `place` rates an agent by matches against built-in agents of known rating, which are called rungs.
    placements = [
        place(
            agent,
            protocol.rung_games,
            SEED,
            rules=rules,
            forfeit=True,
            threads=threads,
            cluster=cluster,
            progress=progress,
        )
        for agent in members
    ]
    return Scorecard(protocol.name, comparisons, placements)
