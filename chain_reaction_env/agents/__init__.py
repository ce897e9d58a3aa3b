"""What the environments know about agents: the protocols, adapters to the batched one, and specs."""

from .random_agent import RandomAgent

__all__ = ["RandomAgent"]
