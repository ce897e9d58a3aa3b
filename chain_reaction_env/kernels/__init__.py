"""The compiled core: the rules, episodes, observations and features.

A kernel is a function that Numba compiles and Python calls. The decorators that compile them are in `compiler.py`.
"""
