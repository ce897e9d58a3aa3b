"""The scorecard's protocols.

A protocol never changes, and a test checks each against a digest of its games and ratings.
"""

from typing import NamedTuple

from chain_reaction_env import Rules
from chain_reaction_env.agents.sources import BuiltIn

OPPONENTS = {"cell": BuiltIn("minimax"), "orb": BuiltIn("minimax:heuristic=orb")}
SEED = 0  # The seed of every match. It chooses the openings from the shipped book's evaluation part.


class Protocol(NamedTuple):
    """How many games a scorecard plays. The rungs and their ratings come from the ladder for `rules`."""

    rules: Rules
    book_games: int  # against each opponent
    empty_games: int
    rung_games: int  # against each of the three rungs nearest to the agent

    @property
    def name(self) -> str:
        return f"{self.rules}/v1"


# Searches take far longer on the two large boards, so those have fewer games.
PROTOCOLS = (
    Protocol(Rules.paper(5, 5), book_games=1000, empty_games=1000, rung_games=200),
    Protocol(Rules.classic(5, 5), book_games=1000, empty_games=1000, rung_games=200),
    Protocol(Rules.paper(7, 7), book_games=500, empty_games=200, rung_games=100),
    Protocol(Rules.classic(9, 6), book_games=500, empty_games=200, rung_games=100),
)


def protocol_for(rules: Rules) -> Protocol:
    for protocol in PROTOCOLS:
        if protocol.rules == rules:
            return protocol
    known = ", ".join(str(protocol.rules) for protocol in PROTOCOLS)
    raise ValueError(f"there is a scorecard for {known}, but not for {rules}: on other rules, use `evaluate`")
