"""The board game Chain Reaction and its reinforcement-learning interfaces.

Importing this package registers its environment ids with Gymnasium.
"""

import gymnasium

from .agents.base import BatchAgent
from .agents.errors import AgentError
from .agents.policy import PolicyAgent
from .agents.protocols import Agent, AnyAgent
from .agents.specs import make_agent
from .game.book import Book
from .game.observations import feature_names
from .game.positions import Positions
from .game.rules import IDS, Rules, RulesLike
from .game.state import State

__version__ = "0.5.0"
__all__ = [
    "IDS",
    "Agent",
    "AgentError",
    "AnyAgent",
    "BatchAgent",
    "Book",
    "PolicyAgent",
    "Positions",
    "Rules",
    "RulesLike",
    "State",
    "feature_names",
    "make_agent",
]

for _id, _rules in IDS.items():
    gymnasium.register(
        _id,
        entry_point="chain_reaction_env.single:ChainReactionEnv",
        vector_entry_point="chain_reaction_env.vector:ChainReactionVectorEnv",
        kwargs={"rules": str(_rules)},
        # These two settings turn off Gymnasium's wrappers, which would hide the environment's methods.
        # The environment itself checks that `reset()` is called before `step()`.
        order_enforce=False,
        disable_env_checker=True,
    )
