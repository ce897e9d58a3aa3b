"""Callbacks for Stable-Baselines3."""
