"""The compiled core: the rules, episodes, observations and features. `compiler.py` has its decorators."""
