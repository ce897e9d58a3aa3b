"""Clusters, Ctrl-C and files of arrays. Nothing here knows the game."""
