"""Holding agents to a clock and to limits, and telling whether one has changed."""
