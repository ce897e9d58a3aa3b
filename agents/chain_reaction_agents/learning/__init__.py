"""Trainers. Only `value` works without PyTorch."""
