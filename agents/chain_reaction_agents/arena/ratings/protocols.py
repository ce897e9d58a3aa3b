"""The protocols of `scorecard`. A protocol fixes which games are played, so that all scorecards can be compared.

A protocol never changes. To make sure of that, a test compares its games and ratings with a stored hash.
"""

from typing import NamedTuple

from chain_reaction_env import Rules
from chain_reaction_env.agents.sources import BuiltIn

# The paper's two minimax agents. Cell judges a position by counting cells, and Orb by counting orbs.
OPPONENTS = {"cell": BuiltIn("minimax"), "orb": BuiltIn("minimax:heuristic=orb")}
SEED = 0  # The seed of every match. It picks the openings from the book, the shipped list of balanced openings.


class Protocol(NamedTuple):
    """How many games a scorecard plays.

    Besides the OPPONENTS, the agent plays against rungs, which are built-in agents of known rating. See `ladder.py`.
    """

    rules: Rules
    book_games: int  # from the book's openings, against each of the OPPONENTS
    empty_games: int  # from the empty board, against each of the OPPONENTS
    rung_games: int  # against each of the three rungs nearest to the agent's rating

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
