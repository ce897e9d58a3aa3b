"""Opening books: balanced positions to start from, in a training part and an evaluation part."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

from .checks import one_of
from .files import FilePath, Format, reading, write_atomically
from .positions import Positions
from .rules import Rules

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
                if not data[part] or book.positions(part).over().any():
                    raise ValueError(f"the {part} part must hold one or more unfinished games")
            return book

    def __repr__(self) -> str:
        return f"<Book for {self.rules}: {len(self.training)} training, {len(self.evaluation)} evaluation>"


@functools.lru_cache(maxsize=8)
def shipped_book(rules: Rules) -> Book | None:
    path = Path(__file__).with_name("books") / f"{rules}.json"
    return Book.load(path) if path.exists() else None
