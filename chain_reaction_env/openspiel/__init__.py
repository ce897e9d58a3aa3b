"""The game in OpenSpiel. Importing this package registers the game as "python_chain_reaction"."""

from ..plumbing.checks import require_extra

require_extra("openspiel")

from .bots import BotAgent  # noqa: E402
from .game import NAME, ChainReactionGame, ChainReactionState  # noqa: E402

__all__ = ["NAME", "BotAgent", "ChainReactionGame", "ChainReactionState"]
