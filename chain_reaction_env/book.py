"""Opening books: balanced positions to start from, in a training part and an evaluation part."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

from .checks import one_of
from .files import FilePath, Format, reading, write_atomically
from .positions import Positions
from .rules import Rules, as_rules

BOOK = Format("book", version=1, max_megabytes=64)
PARTS = ("training", "evaluation")
Opening = tuple[int, ...]


@dataclass(frozen=True, repr=False)
class Book:
    """Each opening is its moves from the empty board."""

    rules: Rules
    seed: int
    training: tuple[Opening, ...]
    evaluation: tuple[Opening, ...]

    def positions(self, part: str) -> Positions:
        """The "training" or "evaluation" positions. An environment takes them as `start`."""
        return Positions.from_moves(self.rules, getattr(self, one_of("part", part, PARTS)))

    @classmethod
    def shipped(cls, rules: Rules | str) -> "Book":
        """The book of a registered id's rules."""
        rules = as_rules(rules)
        if book := shipped_book(rules):
            return book
        raise ValueError(
            f"no opening book ships for {rules}: run `chain-reaction openings book.json --rules {rules}` "
            "and start from Book.load('book.json').positions('training')"
        )

    def save(self, path: FilePath) -> None:
        parts = {part: [" ".join(map(str, opening)) for opening in getattr(self, part)] for part in PARTS}
        content = {**BOOK.header, "rules": str(self.rules), "seed": self.seed, **parts}
        write_atomically(path, json.dumps(content, indent=0) + "\n")

    @classmethod
    def load(cls, path: FilePath) -> "Book":
        with reading(path):
            data = BOOK.read_json(path)
            parts = [tuple(tuple(map(int, line.split())) for line in data[part]) for part in PARTS]
            book = cls(Rules.parse(data["rules"]), data["seed"], *parts)
            for part in PARTS:
                if not data[part] or not all(getattr(book, part)) or book.positions(part).over().any():
                    raise ValueError(
                        f"the {part} part must hold one or more unfinished games, each of one or more moves"
                    )
            return book

    def __repr__(self) -> str:
        return f"<Book for {self.rules}: {len(self.training)} training, {len(self.evaluation)} evaluation>"


@functools.lru_cache(maxsize=8)
def shipped_book(rules: Rules) -> Book | None:
    path = Path(__file__).with_name("books") / f"{rules}.json"
    return Book.load(path) if path.exists() else None
