"""Two classes that Stable-Baselines3 imports from this module when it loads a model saved by version 0.2.0."""

from ..networks.board.policy import BoardExtractor, BoardPolicy

__all__ = ["BoardExtractor", "BoardPolicy"]
