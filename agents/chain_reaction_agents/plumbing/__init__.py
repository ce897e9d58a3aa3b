"""Clusters, Ctrl-C, files of arrays, and knowing our own outputs. Nothing here knows the game."""
