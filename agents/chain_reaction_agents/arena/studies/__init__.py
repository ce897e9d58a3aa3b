"""Studies of an agent that need more than a single match."""
