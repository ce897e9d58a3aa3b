"""Matches, records, statistics and ratings."""
