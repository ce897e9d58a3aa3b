"""Enforcing time and memory limits on agents, and detecting whether an agent has changed."""
