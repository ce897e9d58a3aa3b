"""What the environments know about agents: the protocols, adapters to the batched one, and specs."""

from .base import RandomAgent

__all__ = ["RandomAgent"]
