"""A Stable-Baselines3 model as an agent. The model is either live, as an object in memory, or saved in a .zip file.

agent.py          plays the model's policy
zip_files.py      opens a saved model without running its pickles
preprocessing.py  works out which game the model was trained on, and through which wrappers it saw that game
live_wrappers.py  reads those wrappers from a live model's environment
wrapper_stack.py  shows positions to the model through those wrappers
copies.py         copies a user's function that a wrapper holds
"""
