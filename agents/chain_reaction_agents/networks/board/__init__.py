"""The convolutional network that sees only the board.

`module` is for learning, `compiled` is for playing, and `policy` is for Stable-Baselines3.
"""
