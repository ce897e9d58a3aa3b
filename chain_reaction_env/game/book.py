"""Opening books, which are collections of starting positions for games.

An opening is a sequence of moves from the empty board. It leads to a balanced position, where neither side is ahead. A
book has three parts: one for training, one for validation and one for evaluation. No position is in two parts.
"""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..plumbing.checks import one_of, valid_seed, within
from ..plumbing.extensions import extension
from ..plumbing.formats import Format, reading
from ..plumbing.paths import FilePath
from ..plumbing.wording import in_callers_words
from .positions import Positions
from .rules import Rules, RulesLike, as_rules
from .state import State

BOOK = Format("book", version=3, max_megabytes=64)
PARTS = ("training", "validation", "evaluation")
_CAUTION_SHARE = 0.02  # `caution()` warns if training games reach at least this share of the evaluation openings
EMPTY_SHARE = 0.2  # the share of empty boards among the starting positions of `start="mixed"`
Opening = tuple[int, ...]
Start = str | Sequence[State] | Positions


@dataclass(frozen=True, repr=False)
class Book:
    """A book of openings. Each is a sequence of moves from the empty board to a balanced mid-game position.

    Args:
        rules: The rules that the openings are for.
        seed: The seed that `make_book` used to make the openings.
        training: The openings to train from.
        evaluation: The openings for measuring the score that you report.
        validation: The openings for watching a run and choosing between settings.
        met: The share of the evaluation openings that arise in 100,000 training games, or None if it is unknown.

    Example:
        >>> len(Book.shipped("paper-5x5").positions("validation"))
        1000
    """

    rules: Rules
    seed: int
    training: tuple[Opening, ...]
    evaluation: tuple[Opening, ...]
    validation: tuple[Opening, ...] = ()  # empty in a book of format version 1
    met: float | None = None

    def openings(self, part: str) -> tuple[Opening, ...]:
        """Return the openings of `part`, which is "training", "validation" or "evaluation".

        Each opening is a tuple of moves from the empty board.
        """
        if openings := getattr(self, one_of("part", part, PARTS)):
            return openings
        maker = in_callers_words("`make_book`", "`chain-reaction openings`")
        raise ValueError(f"this book has no {part} part: make a new one with {maker}")

    def positions(self, part: str) -> Positions:
        """Return the positions that the openings of `part` lead to. An environment accepts them as its `start`."""
        return Positions.from_moves(self.rules, self.openings(part))

    def mixed(self, empty_share: float = EMPTY_SHARE) -> Positions:
        """Return the starting positions of `start="mixed"`.

        Each training opening is used twice: once in full, and once cut to a random length. Empty boards are then added,
        until they make up the fraction `empty_share` of the result.
        """
        return Positions.from_moves(self.rules, self.mixed_openings(empty_share))

    def mixed_openings(self, empty_share: float = EMPTY_SHARE) -> list[Opening]:
        """Return the sequences of moves that lead to the positions of `mixed(empty_share)`."""
        share = within("empty_share", empty_share, 0, 0.99)
        uncut = self.openings("training")
        # Each length is from 1 to the opening's full length. The seed is fixed, so every call gives the same result.
        lengths = np.random.default_rng(0).integers(1, [len(opening) + 1 for opening in uncut])
        cut = [opening[:length] for opening, length in zip(uncut, lengths, strict=True)]
        # This solves the equation: share = empty_boards / (empty_boards + len(uncut) + len(cut)).
        empty_boards = round(2 * len(uncut) * share / (1 - share))
        return [*uncut, *cut, *([()] * empty_boards)]

    @classmethod
    def shipped(cls, rules: RulesLike) -> "Book":
        """Return the book that comes with the package for `rules`.

        Only the environments that are registered with Gymnasium have such books. Other rules raise a ValueError.
        """
        rules = as_rules(rules)
        if book := shipped_book(rules):
            return book
        raise ValueError(
            f"no opening book ships for {rules}: make one with chain_reaction_agents.make_book('{rules}'), "
            "and start from its mixed(), or from its positions('training')"
        )

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        """Write the book to a new file at `path`. With `overwrite`, it may replace an earlier book file."""
        parts = {part: [" ".join(map(str, opening)) for opening in getattr(self, part)] for part in PARTS}
        content = {**BOOK.header, "rules": str(self.rules), "seed": self.seed, "met": self.met, **parts}
        write_file = extension("plumbing.outputs:write_file")
        write_file(path, BOOK.mark, json.dumps(content, indent=0) + "\n", overwrite)

    @classmethod
    def load(cls, path: FilePath) -> "Book":
        """Read the book file at `path`, check that no position is in two parts, and return the book."""
        with reading(path):
            book = cls._read(path)
            book._check()
            return book

    @classmethod
    def _read(cls, path: FilePath) -> "Book":
        data = BOOK.read_json(path)
        if data["version"] == 1:
            data |= {"validation": [], "met": None}
        met = None if data["met"] is None else within("met", data["met"], 0, 1)
        parts = {part: _parse_openings(data, part) for part in PARTS}
        return cls(Rules.parse(data["rules"]), valid_seed(data["seed"]), met=met, **parts)

    def _check(self) -> None:
        """Raise a ValueError if a part has an unusable opening, or if two parts share a position.

        An empty part is an error too, unless it is the validation part.
        """
        # For each position's key, the first part in which the position was found. Mirror images have the same key.
        part_of: dict[bytes, str] = {}
        parts = PARTS if self.validation else ("training", "evaluation")
        for part in parts:
            openings = getattr(self, part)
            positions = Positions.from_moves(self.rules, openings)
            has_empty_opening = not all(openings)
            if not openings or has_empty_opening or not positions.alive().all():
                raise ValueError(f"the {part} part must hold one or more games of one or more moves, with nobody out")
            for opening, key in zip(openings, positions.canonical(), strict=True):
                first_part = part_of.setdefault(key, part)
                if first_part != part:
                    raise ValueError(
                        f"the {part} opening '{' '.join(map(str, opening))}' leads to a position of the "
                        f"{first_part} part, or to its mirror image: keep each position in one part"
                    )

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(getattr(self, part)):,} {part}" for part in PARTS)
        details = "; ".join(filter(None, [sizes, caution(self.met)]))
        return f"<Book for {self.rules}: {details}>"


def start_positions(rules: Rules, start: Start) -> Positions:
    """Return the positions that an environment's `start` argument stands for."""
    if isinstance(start, str):
        name = one_of("start", start, ("empty", "balanced", "mixed"), alternative="a sequence of states")
        if name == "empty":
            return Positions.initial(rules, 1)
        # If no book is shipped for these rules, `chain_reaction_agents` makes one.
        book = shipped_book(rules) or extension("arena.matches.openings:book_for")(rules)
        return book.mixed() if name == "mixed" else book.positions("training")
    starts = start if isinstance(start, Positions) else Positions.of(start)
    if starts.rules != rules:
        raise ValueError(f"a start state has the rules {starts.rules}, but the environment has {rules}")
    if not len(starts) or starts.over().any():
        raise ValueError("episodes must start from one or more games that are not over")
    return starts


def _parse_openings(data: dict[str, Any], part: str) -> tuple[Opening, ...]:
    if not isinstance(data[part], list) or not all(isinstance(line, str) for line in data[part]):
        raise ValueError(f'{part} must be a list of openings such as ["12 6 12"], not {data[part]!r:.40}')
    return tuple(tuple(map(int, line.split())) for line in data[part])


def caution(met: float | None) -> str:
    """Return a warning if too many of the evaluation openings also arise in training games, and otherwise "".

    `met` is the share of the evaluation openings that arise in training games, or None if it is unknown.
    """
    if met is None or met < _CAUTION_SHARE:
        return ""
    return (
        f"training reaches {met:.0%} of the evaluation openings, since the board is too small or the openings are "
        "too short, so a learned agent may score by memory"
    )


@functools.lru_cache(maxsize=8)
def shipped_book(rules: Rules) -> Book | None:
    """Return the package's own book for `rules`, or None if it has none."""
    path = Path(__file__).parents[1] / "books" / f"{rules}.json"
    # `_read` skips the check in `Book.load`, which replays every opening. The tests check the shipped books instead.
    return Book._read(path) if path.exists() else None
