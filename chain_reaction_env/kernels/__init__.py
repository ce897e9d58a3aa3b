"""The compiled core: the rules, episodes, observations and features. The decorators are in `compiler.py`."""
