"""Agents that users bring: PyTorch modules, Stable-Baselines3 models and `.py` files. Each kind has a folder."""
