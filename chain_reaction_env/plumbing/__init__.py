"""Checks, files, threads and memory. Nothing here knows the game."""
