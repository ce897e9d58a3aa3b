"""Learning-rate schedules.

Each function takes `progress`, the fraction of the budget that is spent, and returns the fraction of the highest
learning rate to use.
"""


def falling(progress: float, last: float) -> float:
    """Fall linearly from 1 to `last`."""
    return 1 + (last - 1) * progress


def held_then_falling(progress: float) -> float:
    """The schedule for neural networks: a short warm-up, the full rate until 30% is spent, then a linear fall."""
    warm_up = 0.1 + progress / 0.01
    decay = max(0.01, (1 - progress) / 0.7)
    return min(warm_up, 1, decay)
