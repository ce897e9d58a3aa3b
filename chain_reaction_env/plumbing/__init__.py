"""General helpers for checks, files, threads and memory. Nothing here depends on the game."""
