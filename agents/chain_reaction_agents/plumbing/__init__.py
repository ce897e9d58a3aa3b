"""Support code for clusters, Ctrl-C, files of arrays and recognising our own files. None of it knows the game."""
