"""The built-in agents, such as `minimax` and `value`, and the agents that are loaded from a file."""
