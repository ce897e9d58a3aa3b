"""The named agents, such as `minimax` and `value`, and those that are opened from a file."""
