"""The game in JAX, as a pgx environment for two players."""

from ..plumbing.checks import require_extra

require_extra("jax")

from .env import ChainReaction, State, make  # noqa: E402

__all__ = ["ChainReaction", "State", "make"]
