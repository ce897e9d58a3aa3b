"""Learning-rate schedules.

Each function takes `progress`, the fraction of the training budget that is spent. It returns the learning rate to use,
as a fraction of the highest rate.
"""


def linear_decay(progress: float, last: float) -> float:
    """Fall linearly from 1 to `last`."""
    return 1 + (last - 1) * progress


def hold_then_decay(progress: float) -> float:
    """The schedule for neural networks: a short warm-up, the full rate until 30% is spent, then a linear fall."""
    warm_up = 0.1 + progress / 0.01  # rises from 0.1, and passes 1 just before 1% is spent
    decay = max(0.01, (1 - progress) / 0.7)  # above 1 until 30% is spent, and then falls to 0.01
    return min(warm_up, 1, decay)
