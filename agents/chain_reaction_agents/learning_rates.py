"""The share of the highest learning rate to use, once the share `progress` of a budget is spent."""


def falling(progress: float, last: float) -> float:
    """In a straight line, from 1 to `last`."""
    return 1 + (last - 1) * progress


def held_then_falling(progress: float) -> float:
    """For neural networks: a short warm-up, the full rate until 30% is spent, and then a straight line down."""
    return min(0.1 + progress / 0.01, 1, max(0.01, (1 - progress) / 0.7))
