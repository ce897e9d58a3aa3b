"""The evaluation openings that networks meet, for docs/baselines.md:

python scripts/measure/check_reach.py [SPEC]...
"""

import sys

from chain_reaction_agents.arena.matches.exposure import GAMES, share_reached
from chain_reaction_env import Book, Rules, make_agent

book = Book.shipped(Rules.paper())
for spec in sys.argv[1:] or ["ppo", "alphazero:simulations=0", "klent", "policy", "ppo-features"]:
    games = GAMES // 2 if spec == "policy" else GAMES  # its network is the slowest by far
    met = share_reached(book, make_agent(spec), book.mixed(), plies=200, games=games)
    print(f"{spec}: {met:.2%}", flush=True)
