"""Which groups of cells an n-tuple network looks at, and which of them share a table."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from chain_reaction_env import Rules

from ..kernels.tuples import CODES, TALLIES, Network, shown_dtype

Point = tuple[int, int]
# Each shape is a picture, with "/" between its rows. All its rotations and reflections are used.
SHAPES = ("xx/xx", "xxx/xxx", ".x./xxx/.x.", "xxxxx")
_TURNS = tuple(itertools.product((1, -1), (1, -1), (False, True)))


def _turned(point: Point, turn: tuple[int, int, bool]) -> Point:
    row, col = point[0] * turn[0], point[1] * turn[1]
    return (col, row) if turn[2] else (row, col)


def _at_origin(points: list[Point]) -> list[Point]:
    top, left = map(min, zip(*points, strict=True))
    return [(row - top, col - left) for row, col in points]


def _placements(rules: Rules, shape: str) -> Iterator[list[Point]]:
    points = [(r, c) for r, line in enumerate(shape.split("/")) for c, mark in enumerate(line) if mark == "x"]
    for form in sorted({tuple(sorted(_at_origin([_turned(p, turn) for p in points]))) for turn in _TURNS}):
        height, width = map(max, zip(*form, strict=True))
        for top, left in itertools.product(range(rules.rows - height), range(rules.cols - width)):
            yield [(top + row, left + col) for row, col in form]


def _setting(rules: Rules, group: list[Point]) -> tuple[tuple[object, ...], list[int]]:
    """A description shared by groups of one shape that lie alike to the edges, and the cells in its order."""
    sight = 1 if rules.variant == "classic" else 2  # edges further away than this make no difference
    corners = [(0, 0), (rules.rows - 1, rules.cols - 1)]
    views = []
    for turn in _TURNS:
        points = [_turned(point, turn) for point in group]
        (top, bottom), (left, right) = map(sorted, zip(*(_turned(c, turn) for c in corners), strict=True))
        margins = [tuple(min(m, sight) for m in (r - top, bottom - r, c - left, right - c)) for r, c in points]
        cells = sorted(zip(_at_origin(points), margins, (r * rules.cols + c for r, c in group), strict=True))
        views.append((tuple(cell[:2] for cell in cells), [cell[2] for cell in cells]))
    return min(views)


class Layout:
    """The tables of a network. Saved weights depend on this exact arrangement."""

    def __init__(self, rules: Rules, shapes: tuple[str, ...] = SHAPES) -> None:
        rules.require_two_players("a value agent")
        if len(shapes) > 16 or not all(re.fullmatch(r"[x./]{1,40}", s) and 0 < s.count("x") <= 7 for s in shapes):
            raise ValueError("a network has at most 16 shapes, of 1 to 7 cells each")
        self.rules, self.shapes, self.size = rules, shapes, TALLIES
        self._tables: dict[tuple[object, ...], int] = {}  # where each starts
        self._offsets: list[int] = []
        links: list[list[tuple[int, int]]] = [[] for _ in range(rules.cells)]
        for shape in shapes:
            for group in _placements(rules, shape):
                setting, cells = _setting(rules, group)
                if setting not in self._tables:
                    self._tables[setting] = self.size
                    self.size += CODES ** len(cells)
                for digit, cell in enumerate(cells):
                    links[cell].append((len(self._offsets), CODES**digit))
                self._offsets.append(self._tables[setting])
        most = max(1, *map(len, links))
        self._links = np.array([row + [(0, 0)] * (most - len(row)) for row in links], np.uint32)

    def borrow(self, other: "Layout", weights: np.ndarray) -> np.ndarray:
        """Weights for this layout: `other`'s, wherever a group of cells lies alike to the edges in both."""
        own = np.zeros(self.size, np.float32)
        own[:TALLIES] = weights[:TALLIES]
        for setting in self._tables.keys() & other._tables.keys():
            to, start, size = self._tables[setting], other._tables[setting], CODES ** len(setting)
            own[to : to + size] = weights[start : start + size]
        return own

    def network(self, weights: np.ndarray) -> Network:
        """A view of `weights` for one thread."""
        entries = np.array([*self._offsets, 0], np.uint32)
        return Network(weights, self._links, entries, np.zeros(1, shown_dtype(self.rules.words)))
