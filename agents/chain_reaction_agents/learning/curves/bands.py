"""Learning curves as lines with a band around them."""

import warnings
from typing import NamedTuple

import numpy as np

from .points import MEASURES, Point

_LEAST_COVERAGE = 0.8  # a band that ends before this share of its longest run gives a warning


class Band(NamedTuple):
    """A mean line and the band around it, for runs that differ only in their seed.

    The band reaches from the worst seed to the best. For a single run, it is that run's 95% confidence interval.
    The line and the band cover only the range of x that all the runs share.
    """

    label: str
    x: np.ndarray  # the steps or the minutes of training
    mean: np.ndarray
    low: np.ndarray  # the band's lower edge
    high: np.ndarray  # the band's upper edge


def band_of(label: str, curves: list[list[Point]], by: str, measure: str) -> list[Band]:
    """A list that holds the curves' band, or an empty list if any curve lacks the `measure`.

    `by` and `measure` are keys of a point: `by` for the horizontal axis, such as "steps", and `measure` for the
    vertical axis, such as "score".
    """

    def column(curve: list[Point], key: str) -> np.ndarray:
        return np.array([point[key] for point in curve])

    curves = [[point for point in curve if measure in point] for curve in curves]
    if not all(curves):
        return []
    if len(curves) == 1:
        keys = by, *MEASURES[measure]  # the keys for x, the value, and the two ends of the value's interval
        return [Band(label, *(column(curves[0], key) for key in keys))]
    start = max(curve[0][by] for curve in curves)
    end = min(curve[-1][by] for curve in curves)
    end_of_longest = max(curve[-1][by] for curve in curves)
    if end < _LEAST_COVERAGE * end_of_longest:
        warnings.warn(f"the band of {label} ends at {end:,g} {by}, because its shortest run ends there", stacklevel=2)
    # Collect the x values of all the curves, within their shared range. Interpolate every curve at each of them.
    every_x = np.concatenate([column(curve, by) for curve in curves])
    x = np.unique(every_x.clip(min(start, end), max(start, end)))  # start > end if the curves do not overlap
    values = np.array([np.interp(x, column(curve, by), column(curve, measure)) for curve in curves])  # (curves, x)
    return [Band(f"{label} ({len(curves)} seeds)", x, values.mean(axis=0), values.min(axis=0), values.max(axis=0))]
