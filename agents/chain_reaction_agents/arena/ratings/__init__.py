"""Turning scores into intervals and Elo ratings."""
