"""Callbacks for Stable-Baselines3. Users' programs import them from here too."""

from .match import MatchCallback
from .self_play import SelfPlayCallback

__all__ = ["MatchCallback", "SelfPlayCallback"]
