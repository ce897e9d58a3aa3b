"""The environments' side of agents: the protocols, the adapters to `BatchAgent`, and specs."""

from .random_agent import RandomAgent

__all__ = ["RandomAgent"]
