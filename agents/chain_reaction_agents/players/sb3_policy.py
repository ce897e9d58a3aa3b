"""Models saved by version 0.2.0 name this module as the home of their classes, so Stable-Baselines3 imports it."""

from ..networks.board.policy import BoardExtractor, BoardPolicy

__all__ = ["BoardExtractor", "BoardPolicy"]
