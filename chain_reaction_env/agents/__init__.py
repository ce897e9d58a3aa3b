"""What the environments need in order to use an agent.

This package defines what counts as an agent, and adapts each kind of agent to `BatchAgent`. It also makes agents from
specs, which are texts such as "minimax:depth=3".
"""

from .random_agent import RandomAgent

__all__ = ["RandomAgent"]
