"""The policies, callbacks and optimiser that this project adds to Stable-Baselines3."""

from chain_reaction_env.plumbing.checks import require_extra

require_extra("train")

from .learning.callback.both_sides import BothSidesCallback  # noqa: E402
from .learning.callback.match import MatchCallback  # noqa: E402
from .learning.callback.self_play import SelfPlayCallback  # noqa: E402
from .learning.optimiser import Muon  # noqa: E402
from .networks.board.policy import BoardExtractor, BoardPolicy  # noqa: E402
from .networks.move.policy import MovePolicy  # noqa: E402

__all__ = [
    "BoardExtractor",
    "BoardPolicy",
    "BothSidesCallback",
    "MatchCallback",
    "MovePolicy",
    "Muon",
    "SelfPlayCallback",
]
