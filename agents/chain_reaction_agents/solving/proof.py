"""Proof files: a winning strategy, and its checker. This file uses `State` and nothing of the search.

After a JSON header, each line is a position with the winner to move, and the winner's reply:

    ...../.3.../..c../...../..... 6

Digits are the winner's orbs, and a, b, c are 1, 2, 3 orbs of the loser. A line also stands for the
position's reflections and rotations.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from chain_reaction_env import Rules, State
from chain_reaction_env.checks import whole
from chain_reaction_env.files import FilePath, Format, reading, write_atomically

PROOF = Format("proof", version=1, max_megabytes=1024)
_LETTERS = b"cba.123"  # for -3 to 3 orbs


class Verified(NamedTuple):
    positions: int
    longest_game: int  # plies from the proof's start


@dataclass(repr=False)
class Proof:
    """A claim that `winner` wins after `moves`. Only `verify` shows it true."""

    rules: Rules
    moves: tuple[int, ...]
    winner: int
    replies: dict[bytes, int] = field(default_factory=dict)  # both in the orientation that `_oriented` gives

    def reply(self, state: State) -> int | None:
        """The strategy's move, if it has one for this position."""
        key, cells = self._oriented(_letters(state))
        return int(cells[self.replies[key]]) if key in self.replies else None

    def add(self, state: State, move: int) -> None:
        self._add(_letters(state), move)

    def verify(self) -> Verified:
        """Play the strategy against every defence. ValueError unless it always wins and every line is used."""
        start = State.from_moves(self.rules, self.moves)
        if start.winner is not None:
            raise ValueError("the proof starts from a finished game")
        lengths: dict[bytes, int] = {}
        roots = [start] if start.player == self.winner else list(self._defences(start))
        longest = max(self._walk(root, lengths) for root in roots) + (start.player != self.winner)
        if len(lengths) < len(self.replies):
            raise ValueError(f"{len(self.replies) - len(lengths):,} of the proof's lines can never be reached")
        return Verified(len(lengths), longest)

    def save(self, path: FilePath) -> None:
        header = PROOF.header | {"rules": str(self.rules), "moves": self.moves, "winner": self.winner}
        lines = [f"{self._picture(key)} {move}" for key, move in self.replies.items()]
        write_atomically(path, "\n".join([json.dumps(header), *lines, ""]))

    @classmethod
    def load(cls, path: FilePath) -> "Proof":
        with reading(path):
            lines = [(n, line) for n, line in enumerate(PROOF.read_text(path).split("\n"), 1) if line.strip()]
            header = json.loads(lines[0][1]) if lines else None
            PROOF.check_header(header)
            assert header is not None
            proof = cls(Rules.parse(header["rules"]), tuple(header["moves"]), whole("winner", header["winner"], 0, 1))
            if not isinstance(header["moves"], list):
                raise ValueError(f"moves must be a list such as [12, 6], not {header['moves']!r:.40}")
            proof.rules.require_two_players("a proof")
            State.from_moves(proof.rules, proof.moves)
        for number, line in lines[1:]:
            with reading(f"{path}, line {number}"):
                proof._read_line(line)
        return proof

    def __repr__(self) -> str:
        return f"<Proof that player {self.winner} wins {self.rules} after {list(self.moves)}>"

    def _read_line(self, line: str) -> None:
        *picture, move = line.lower().split()
        letters = "".join(picture).replace("/", "").encode()
        if len(letters) != self.rules.cells or letters.strip(_LETTERS) or not move.isdecimal():
            raise ValueError(f"expected {self.rules.cells} cells out of '.123abc', a space and a move")
        self._add(letters, whole("the move", int(move), 0, self.rules.cells - 1))

    def _add(self, letters: bytes, move: int) -> None:
        key, cells = self._oriented(letters)
        if key in self.replies:
            raise ValueError(f"the position {self._picture(key)} is given twice")
        self.replies[key] = cells.tolist().index(move)

    def _oriented(self, letters: bytes) -> tuple[bytes, np.ndarray]:
        """The first of the position's images in alphabetical order, and where each of its cells came from."""
        images = list(map(bytes, np.frombuffer(letters, np.uint8)[self.rules.symmetries]))
        key = min(images)
        return key, self.rules.symmetries[images.index(key)]

    def _picture(self, letters: bytes) -> str:
        cols = self.rules.cols
        return "/".join(letters[first : first + cols].decode() for first in range(0, len(letters), cols))

    def _defences(self, state: State) -> Iterator[State]:
        for move in state.legal_moves():
            after = state.play(move)
            if after.winner is not None:
                raise ValueError(f"the defender wins by playing {move} in {state!r}")
            yield after

    def _walk(self, root: State, lengths: dict[bytes, int]) -> int:
        """The longest game from `root`. `lengths` collects that of every position shown to be won."""
        path: dict[bytes, list[State]] = {}  # each position being checked, and what its reply allows
        stack = [(root, False)]
        while stack:
            state, leaving = stack.pop()
            key = self._key(state)
            if leaving:
                lengths[key] = max((2 + lengths[self._key(after)] for after in path.pop(key)), default=1)
            elif key in path:
                raise ValueError(f"the defender can repeat {self._picture(key)} for ever")
            elif key not in lengths:
                if (move := self.reply(state)) is None:
                    raise ValueError(f"the proof has no reply to {self._picture(_letters(state))}")
                path[key] = list(self._defences(state.play(move)))
                stack += [(state, True), *((after, False) for after in path[key])]
        return lengths[self._key(root)]

    def _key(self, state: State) -> bytes:
        return self._oriented(_letters(state))[0]


def _letters(state: State) -> bytes:
    """The board from the mover's side."""
    return np.frombuffer(_LETTERS, np.uint8)[state.board.ravel() * (1 - 2 * state.player) + 3].tobytes()
