"""Access to `chain_reaction_agents`, which this package imports only when a user's call needs it."""

import functools
import pkgutil
from typing import Any


@functools.cache
def extension(name: str) -> Any:
    """Import and return the object `name`, such as "plumbing.outputs:write_file", from the agents' package."""
    return pkgutil.resolve_name(f"chain_reaction_agents.{name}")
