"""Measure the share of the evaluation openings that each shipped network reaches when it plays against itself.

    python scripts/measure/check_reach.py [SPEC]...

A spec names an agent, as in "alphazero:simulations=0". A small share shows that training could not have taught the
network these openings. docs/baselines.md has the results.
"""

import sys

from chain_reaction_agents.arena.matches.exposure import GAMES, share_reached
from chain_reaction_env import Book, Rules, make_agent

book = Book.shipped(Rules.paper())
for spec in sys.argv[1:] or ["ppo", "alphazero:simulations=0", "klent", "policy", "ppo-features"]:
    games = GAMES // 2 if spec == "policy" else GAMES  # the `policy` network is much slower than the others
    share = share_reached(book, make_agent(spec), book.mixed(), plies=200, games=games)
    print(f"{spec}: {share:.2%}", flush=True)
