"""The layout of a value network's weights.

The network reads small groups of cells, and looks up one weight for the contents of each group. This module decides
which groups there are, which of them share a lookup table (a lookup, for short), and where each table lies in the array
of weights.

A cell's contents are written as a code from 0 to CODES - 1, so a group of k cells has a lookup of CODES**k entries.
The array of weights starts with one table of TALLIES entries, and the groups' lookups follow it. That first table is
indexed by the "tallies", which are three counts of cells on the whole board. `kernels/value_lookups.py` explains how
each table is indexed.

A small hidden layer adds a correction to the sum of the weights that were looked up. The layer's weights are one
matrix, with a column for each unit and these rows (see `kernels/value_hidden.py`):

    row OUTPUT             each unit's weight in the correction
    row OF_SUM             the weight with which each unit reads the lookups' sum
    from row FIRST_COUNT   LEVELS rows for each count, such as the number of orbs. The count's value chooses one row
    from row GROUPS        a row for each lookup entry, but only for groups that have the first shape in SHAPES
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chain_reaction_env import Rules

from ..kernels.lanes import WIDTH
from ..kernels.value import ValueNetwork
from ..kernels.value_hidden import COUNTS, FIRST_COUNT, GROUPS, LEVELS, OF_SUM, OUTPUT, Hidden, per_level
from ..kernels.value_lookups import CODES, TALLIES, Tuples, shown_dtype

Point = tuple[int, int]  # a row and a column
# Each shape is a picture in which "x" marks a cell of the group, and "/" separates the rows. All the rotations and
# reflections of a shape are used. For example, "xx/xx" is a 2x2 square, and ".x./xxx/.x." is a plus sign.
SHAPES = ("xx/xx", "xxx/xxx", ".x./xxx/.x.", "xxxxx")
MAX_UNITS = 256  # the most units that the hidden layer may have


class Symmetry(NamedTuple):
    """One of the board's eight rotations and reflections. Applying it gives a "turned" board."""

    down: int  # 1, or -1 to flip the rows
    across: int  # 1, or -1 to flip the columns
    transposed: bool

    def apply(self, point: Point) -> Point:
        row = point[0] * self.down
        col = point[1] * self.across
        return (col, row) if self.transposed else (row, col)

    def apply_to_margins(self, margins: tuple[int, ...]) -> tuple[int, ...]:
        """Reorder a cell's distances to the top, bottom, left and right edges, to suit the turned board."""
        vertical = margins[:2][:: self.down]
        horizontal = margins[2:][:: self.across]
        return horizontal + vertical if self.transposed else vertical + horizontal


_SYMMETRIES = tuple(itertools.starmap(Symmetry, itertools.product((1, -1), (1, -1), (False, True))))


class Place(NamedTuple):
    """The position of one cell within its group, and its distances from the board's edges."""

    in_group: Point
    margins: tuple[int, ...]  # the distances to the top, bottom, left and right edges, capped where they stop mattering


# A group's "setting" is the places of all its cells, so it gives the group's shape and its distances from the edges.
# Groups with the same setting share a lookup.
Setting = tuple[Place, ...]


class ValueWeights(NamedTuple):
    lookups: np.ndarray  # float32 (size,)
    hidden: np.ndarray  # float32 (hidden_rows, units)

    def rescaled(self, slope: float, offset: float) -> "ValueWeights":
        """Return the weights of a network whose output is `slope` times this network's output, plus `offset`."""
        lookups = self.lookups * np.float32(slope)
        hidden = self.hidden.copy()
        lookups[:TALLIES] += offset  # every position uses exactly one tally entry, so the offset is added once
        hidden[OUTPUT] *= slope
        hidden[OF_SUM] /= slope  # the lookups' sum has been scaled, but the hidden units' inputs must stay the same
        # The offset adds `offset * hidden[OF_SUM]` to the hidden units' inputs. To cancel that amount, subtract it from
        # the LEVELS rows that start at FIRST_COUNT, since every position uses exactly one of those rows.
        hidden[FIRST_COUNT : FIRST_COUNT + LEVELS] -= offset * hidden[OF_SUM]
        return ValueWeights(lookups, hidden)


def _is_valid_shape(shape: str) -> bool:
    return bool(re.fullmatch(r"[x./]{1,40}", shape)) and 0 < shape.count("x") <= 7


def _at_origin(points: list[Point]) -> list[Point]:
    """Shift the points so that their smallest row and column are 0."""
    top, left = map(min, zip(*points, strict=True))
    return [(row - top, col - left) for row, col in points]


def _groups(rules: Rules, shape: str) -> Iterator[list[Point]]:
    """Yield the cells of every placement of the shape on the board, in every orientation."""
    points = []
    for row, line in enumerate(shape.split("/")):
        points += [(row, col) for col, mark in enumerate(line) if mark == "x"]
    # A form is one orientation of the shape. Using a set removes duplicates.
    forms = {tuple(sorted(_at_origin([symmetry.apply(point) for point in points]))) for symmetry in _SYMMETRIES}
    for form in sorted(forms):
        last_row, last_col = map(max, zip(*form, strict=True))
        for top, left in itertools.product(range(rules.rows - last_row), range(rules.cols - last_col)):
            yield [(top + row, left + col) for row, col in form]


def _setting_under(rules: Rules, group: list[Point], symmetry: Symmetry) -> tuple[Setting, tuple[int, ...]]:
    """Return the group's setting on the turned board, and the original cell number of each place in that setting."""
    edges_explode_sooner = rules.traits.lighter_rim
    max_gap = 1 if edges_explode_sooner else 2  # distances from an edge are capped at this
    # Find the edges of the turned board. The corner (0, 0) stays put, and a flip makes the far corner's index negative.
    far_row, far_col = symmetry.apply((rules.rows - 1, rules.cols - 1))
    top, bottom = sorted((0, far_row))
    left, right = sorted((0, far_col))
    points = [symmetry.apply(point) for point in group]
    margins = [tuple(min(gap, max_gap) for gap in (r - top, bottom - r, c - left, right - c)) for r, c in points]
    places = map(Place, _at_origin(points), margins)
    cell_numbers = (row * rules.cols + col for row, col in group)
    pairs = sorted(zip(places, cell_numbers, strict=True))
    setting = tuple(place for place, _ in pairs)
    cells = tuple(cell for _, cell in pairs)
    return setting, cells


def _transform_setting(setting: Setting, symmetry: Symmetry) -> tuple[Setting, tuple[int, ...]]:
    """Return the setting as it is on the turned board, and the original index of each of its places."""
    points = _at_origin([symmetry.apply(place.in_group) for place in setting])
    margins = [symmetry.apply_to_margins(place.margins) for place in setting]
    places = list(map(Place, points, margins))
    order = sorted(range(len(places)), key=places.__getitem__)
    return tuple(places[index] for index in order), tuple(order)


def _distance(one: Setting, other: Setting) -> int:
    """Measure how much the margins differ between two settings of the same shape and orientation.

    A difference between two margins counts three times if either margin is 0, that is, if a cell is on the edge.
    """
    distance = 0
    for place, other_place in zip(one, other, strict=True):
        for gap, other_gap in zip(place.margins, other_place.margins, strict=True):
            weight = 3 if 0 in (gap, other_gap) else 1
            distance += weight * abs(gap - other_gap)
    return distance


def _matching_levels(rules: Rules, other: Rules) -> np.ndarray:
    """Map each level under `rules` to a level under `other`.

    The hidden layer reads counts, such as the number of orbs. A "level" is a range of counts that use the same row.
    Counts are matched in proportion to the boards' sizes: 20 orbs on 50 cells match 10 orbs on 25 cells.
    """
    step = per_level(rules.words)
    middles = np.arange(LEVELS) * step + (step - 1) / 2  # the count in the middle of each level
    other_step = per_level(other.words)
    other_counts = middles * other.cells / rules.cells
    levels = (other_counts - (other_step - 1) / 2) / other_step  # the inverse of the formula for `middles`
    return np.rint(levels).astype(int).clip(0, LEVELS - 1)


class Layout:
    """The arrangement of a value network's weights. Saved agents depend on this exact arrangement."""

    def __init__(self, rules: Rules, shapes: tuple[str, ...] = SHAPES) -> None:
        rules.require_two_players("a value agent")
        if not (0 < len(shapes) <= 16 and all(_is_valid_shape(shape) for shape in shapes)):
            raise ValueError("a network has 1 to 16 shapes, of 1 to 7 cells each")
        self.rules = rules
        self.shapes = shapes
        self.size = TALLIES  # the length of the array of lookups. It grows as `_lookup_for` adds each one
        self._tables: dict[Setting, slice] = {}
        self._offsets: list[int] = []  # for each group, where its lookup starts
        # The index into a group's lookup is code_0 + code_1 * CODES + code_2 * CODES**2 + ..., with a code for each
        # cell. `links[cell]` has a pair for each group that contains the cell: (the group's number, the cell's factor
        # in that sum).
        links: list[list[tuple[int, int]]] = [[] for _ in range(rules.cells)]
        for index, shape in enumerate(shapes):
            for group in _groups(rules, shape):
                # Turn the board in all eight ways and take the smallest setting, so that mirror images share a lookup.
                setting, cells = min(_setting_under(rules, group, symmetry) for symmetry in _SYMMETRIES)
                for digit, cell in enumerate(cells):
                    links[cell].append((len(self._offsets), CODES**digit))
                self._offsets.append(self._lookup_for(setting).start)
            if index == 0:  # the first shape also feeds the hidden layer
                self._first_shape_group_count = len(self._offsets)
                first_shape_entries = self.size - TALLIES
                self.hidden_rows = GROUPS + first_shape_entries  # each entry has a row, starting at row GROUPS
        # Pad every cell's list to the same length, with links whose factor is 0.
        longest = max(1, *map(len, links))
        self._links = np.array([row + [(0, 0)] * (longest - len(row)) for row in links], np.uint32)

    def initial_weights(self, units: int, rng: np.random.Generator) -> ValueWeights:
        """Return initial weights for training. Each hidden unit starts as a random linear function of each count."""
        hidden = np.zeros((self.hidden_rows, units), np.float32)
        hidden[OUTPUT] = np.resize([0.3, -0.3], units)
        hidden[OF_SUM] = rng.normal(0, 0.1, units)
        slopes = rng.normal(0, 0.1, (COUNTS, 1, units))
        levels = np.arange(LEVELS)[:, None] / 16 - 1.5
        hidden[FIRST_COUNT:GROUPS] = (slopes * levels).reshape(COUNTS * LEVELS, units)
        return ValueWeights(np.zeros(self.size, np.float32), hidden)

    def check_weights(self, lookups: np.ndarray, hidden: np.ndarray | None) -> ValueWeights:
        """Check arrays that come from a file, and return them as weights. Format version 1 has no hidden layer."""
        hidden = np.zeros((self.hidden_rows, 0)) if hidden is None else hidden
        if lookups.shape != (self.size,) or not np.isfinite(lookups).all():
            raise ValueError(f"the weights are not the {self.size:,} numbers that the architecture needs")
        if hidden.shape[:-1] != (self.hidden_rows,) or hidden.shape[1] % WIDTH or hidden.shape[1] > MAX_UNITS:
            raise ValueError(
                f"the hidden layer has the shape {hidden.shape}, but it needs {self.hidden_rows:,} rows, and a width "
                f"that is a multiple of {WIDTH} and at most {MAX_UNITS}"
            )
        return ValueWeights(*(np.ascontiguousarray(array, np.float32) for array in (lookups, hidden)))

    def borrow(self, other: "Layout", weights: ValueWeights) -> ValueWeights:
        """Adapt the `weights` of the layout `other` to this layout, so that similar positions get similar values.

        Each group of cells takes the lookup of the group in `other` whose distances from the edges are most similar.
        The weights are multiplied by (groups in `other`) / (groups here), so that the sum over all groups stays about
        as large. Counts of orbs and cells are matched in proportion to the boards' sizes.
        """
        lookups = np.zeros(self.size, np.float32)
        hidden = np.zeros((self.hidden_rows, weights.hidden.shape[1]), np.float32)
        lookups[:TALLIES] = weights.lookups[:TALLIES]
        hidden[:FIRST_COUNT] = weights.hidden[:FIRST_COUNT]
        count_rows = weights.hidden[FIRST_COUNT:GROUPS].reshape(COUNTS, LEVELS, -1)
        levels = _matching_levels(self.rules, other.rules)
        hidden[FIRST_COUNT:GROUPS] = count_rows[:, levels].reshape(COUNTS * LEVELS, -1)
        # Count this board's groups for the shapes of `other` only. Any extra shape here keeps weights of 0.
        groups_here = sum(1 for shape in other.shapes for _ in _groups(self.rules, shape))
        groups_there = len(other._offsets)
        scale = groups_there / max(groups_here, 1)
        for setting, here in self._tables.items():
            nearest = other._nearest(setting)
            if nearest is None:
                continue
            there, entries = nearest
            lookups[here] = scale * weights.lookups[there][entries]
            if _hidden_rows_of(here).stop <= self.hidden_rows:  # only the first shape has rows in the hidden layer
                hidden[_hidden_rows_of(here)] = scale * weights.hidden[_hidden_rows_of(there)][entries]
        return ValueWeights(lookups, hidden)

    def network(self, weights: ValueWeights) -> ValueNetwork:
        """Return a network that shares `weights`, and has its own scratch arrays for use by one thread."""
        # The scratch arrays start as for an empty board, on which each group uses the first entry of its lookup.
        entries = np.array([*self._offsets, 0], np.uint32)  # the last item is the index into the tallies' table
        codes = np.zeros(1, shown_dtype(self.rules.words))
        rows = np.zeros(COUNTS + self._first_shape_group_count, np.int64)
        units = np.zeros(weights.hidden.shape[1], np.float32)
        return ValueNetwork(Tuples(weights.lookups, self._links, entries, codes), Hidden(weights.hidden, rows, units))

    def _lookup_for(self, setting: Setting) -> slice:
        """Return the slice of the weights that holds the setting's lookup. A new setting gets a new slice."""
        if setting not in self._tables:
            self._tables[setting] = slice(self.size, self.size + CODES ** len(setting))
            self.size = self._tables[setting].stop
        return self._tables[setting]

    def _nearest(self, wanted: Setting) -> tuple[slice, np.ndarray] | None:
        """Find the lookup whose setting is most like `wanted`, or return None if no setting has the same shape.

        Return the lookup's slice, and an array that maps each entry for `wanted` to the matching entry of that lookup.
        """
        candidates = []
        for symmetry in _SYMMETRIES:
            transformed, order = _transform_setting(wanted, symmetry)
            for setting in self._tables:
                if [place.in_group for place in setting] == [place.in_group for place in transformed]:
                    candidates.append((_distance(setting, transformed), order, setting))
        if not candidates:
            return None
        _, order, setting = min(candidates)  # the one with the smallest distance
        # An entry's index has one digit in base CODES for each cell. Reorder the digits to match the turned cells.
        entries = np.arange(CODES ** len(wanted))
        matching_entries = np.zeros_like(entries)
        for digit, wanted_digit in enumerate(order):
            code = (entries // CODES**wanted_digit) % CODES
            matching_entries += code * CODES**digit
        return self._tables[setting], matching_entries


def _hidden_rows_of(lookup: slice) -> slice:
    """The rows of the hidden layer that correspond to a lookup's entries."""
    return slice(lookup.start + GROUPS - TALLIES, lookup.stop + GROUPS - TALLIES)
