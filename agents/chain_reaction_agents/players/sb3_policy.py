"""The path that models saved by 0.2.0 record for their classes. Stable-Baselines3's `load` imports it."""

from ..networks.board.policy import BoardExtractor, BoardPolicy

__all__ = ["BoardExtractor", "BoardPolicy"]
