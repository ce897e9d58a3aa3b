"""Learning curves as lines with a band around them."""

import warnings
from typing import NamedTuple

import numpy as np

from .points import MEASURES, Point


class Band(NamedTuple):
    """Runs that differ only in their seed, over the range that all of them cover."""

    label: str
    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray  # of the worst seed; for a single run, of its 95% interval
    high: np.ndarray


def band_of(label: str, curves: list[list[Point]], by: str, measure: str) -> list[Band]:
    """One band, or none if a curve lacks the `measure`."""

    def column(curve: list[Point], key: str) -> np.ndarray:
        return np.array([point[key] for point in curve])

    curves = [[point for point in curve if measure in point] for curve in curves]
    if not all(curves):
        return []
    if len(curves) == 1:
        return [Band(label, *(column(curves[0], key) for key in (by, *MEASURES[measure])))]
    first = max(curve[0][by] for curve in curves)
    last = min(curve[-1][by] for curve in curves)
    if last < 0.8 * max(curve[-1][by] for curve in curves):
        warnings.warn(f"the band of {label} ends at {last:,g} {by}, where its shortest run does", stacklevel=2)
    every_x = np.concatenate([column(curve, by) for curve in curves])
    x = np.unique(every_x.clip(min(first, last), max(first, last)))
    seeds = np.array([np.interp(x, column(curve, by), column(curve, measure)) for curve in curves])
    return [Band(f"{label} ({len(curves)} seeds)", x, seeds.mean(axis=0), seeds.min(axis=0), seeds.max(axis=0))]
