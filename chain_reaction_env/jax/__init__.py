"""The game in JAX: a pgx environment for two players, and a gymnax environment for one learner."""

from ..plumbing.checks import require_extra

require_extra("jax")

from .one_learner import make_gymnax  # noqa: E402
from .opponents import JaxOpponent  # noqa: E402
from .two_players import ChainReaction, State, make  # noqa: E402

__all__ = ["ChainReaction", "JaxOpponent", "State", "make", "make_gymnax"]
