"""The evaluation openings that networks meet, for docs/openings.md: python scripts/check_reach.py [SPEC]..."""

import sys
from contextlib import ExitStack

from chain_reaction_agents.arena.exposure import share_met
from chain_reaction_agents.learning.settings import ValueSettings
from chain_reaction_agents.learning.trainer import Trainer
from chain_reaction_env import Book, Rules, make_agent

GAMES = {"ppo": 100_000, "alphazero:simulations=0": 100_000, "klent": 100_000, "policy": 50_000}

book = Book.shipped(Rules.paper())
starts = Trainer(ValueSettings(), 0, ExitStack()).starts(empty_share=0.05)
for spec in sys.argv[1:] or GAMES:
    met = share_met(book, make_agent(spec), starts, plies=200, games=GAMES.get(spec, 100_000))
    print(f"{spec}: {met:.2%}", flush=True)
