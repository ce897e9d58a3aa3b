"""The small network that scores each legal move from its features.

`module` is for learning, `compiled` is for playing, and `policy` is for Stable-Baselines3.
"""
