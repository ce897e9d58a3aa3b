"""Proof files, which hold a winning strategy, and their checker.

The checker plays moves with `Positions`, and uses none of the solver's search code.

The winner's moves are called "replies". The loser is also called the defender, and the loser's moves are "defences".
After a JSON header, each line of a file gives a position with the winner to move, followed by the winner's reply:

    ...../.3.../..c../...../..... 6

Slashes separate the rows, and a dot is an empty cell. Digits are the winner's orbs. The letters "a", "b" and "c" mean
1, 2 and 3 of the loser's orbs. A position's reflections and rotations are called its "twins", and one line stands for
all of them.
"""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.plumbing.formats import Format, reading
from chain_reaction_env.plumbing.paths import FilePath

from ..plumbing.outputs import write_file

PROOF = Format("proof", version=2, max_megabytes=8192)
# The characters for cells with -3 to 3 orbs, where the mover's orbs are positive and the opponent's are negative.
# All seven are called "letters" below.
_LETTERS = b"cba.123"
_BATCH_CELLS = 1 << 22  # positions are handled in batches of about this many cells, which limits the memory


class Verified(NamedTuple):
    """The size of a proof that has passed its check."""

    positions: int
    longest_game: int  # in plies, counted from the proof's starting position


@dataclass(repr=False)
class Proof:
    """A strategy that claims to win a position for one player. Only `verify` shows that the claim is true.

    Args:
        rules: The rules of the game.
        moves: The moves that lead to the position.
        winner: The seat that wins.
        replies: The winner's move in each position that can arise, in the package's own packed form.

    Example:
        >>> from chain_reaction_agents import solve
        >>> proof = solve(State.initial("paper-3x3")).proof()
        >>> proof.winner, proof.verify().positions > 0
        (1, True)
    """

    rules: Rules
    moves: tuple[int, ...]
    winner: int
    # `_canonical_keys` picks one of a position's twins, the "canonical" twin, to represent them all. A key is the
    # canonical twin's letters, with no slashes. The value is the winning move on that twin's board.
    replies: dict[bytes, int] = field(default_factory=dict)

    def reply(self, state: State) -> int | None:
        """The strategy's move, if it has one for this position."""
        [key], [original_cells] = self._canonical_keys(_letters(Positions.of([state])))
        return int(original_cells[self.replies[key]]) if key in self.replies else None

    def unanswered(self, positions: Positions) -> Positions:
        """Return the positions for which the strategy has no move. If several are twins, return only one of them."""
        keys, _ = self._canonical_keys(_letters(positions))
        index_by_key = {key: i for i, key in enumerate(keys) if key not in self.replies}
        return positions.take(list(index_by_key.values()))

    def add(self, state: State, move: int) -> None:
        """Record the winner's move for a new position."""
        self.add_all(Positions.of([state]), np.array([move]))

    def add_all(self, positions: Positions, moves: np.ndarray) -> None:
        """Record the moves, of shape (n,), for n new positions. No two of the positions may be symmetric twins."""
        for key, move in self._entries(_letters(positions), moves):
            self._add(key, move)

    def verify(self) -> Verified:
        """Play the strategy against every defence, and return the proof's size.

        Raise a ValueError if the strategy can fail to win, or if some entry of `replies` is never used.
        """
        start = Positions.of([State.from_moves(self.rules, self.moves)])
        if start.over()[0]:
            raise ValueError("the proof starts from a finished game")
        defender_starts = bool(start.players[0] != self.winner)
        roots = start  # the first positions in which the winner is to move
        if defender_starts:
            roots, _ = _defences(start)
        # The games form a graph, with a node for each "line" (entry) of `replies`.
        sources, targets, reached = self._walk(roots)
        turns, line_on_cycle = _longest_path(sources, targets, len(self.replies))
        if line_on_cycle is not None:
            raise ValueError(f"the defender can repeat {self._picture(list(self.replies)[line_on_cycle])} for ever")
        if reached < len(self.replies):
            raise ValueError(f"{len(self.replies) - reached:,} of the proof's lines can never be reached")
        # The longest game has `turns` replies and `turns - 1` defences, plus one more defence if the defender starts.
        return Verified(reached, 2 * turns - 1 + defender_starts)

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        """Write a new proof file, or with `overwrite` replace an earlier one."""
        header = PROOF.header | {"rules": str(self.rules), "moves": self.moves, "winner": self.winner}
        lines = (f"{self._picture(key)} {move}" for key, move in self.replies.items())
        content = (f"{line}\n".encode() for line in itertools.chain([json.dumps(header)], lines))
        write_file(path, PROOF.mark, content, overwrite)

    @classmethod
    def load(cls, path: FilePath) -> "Proof":
        """Read a proof file. It is only a claim until it is verified."""
        with Path(path).open(encoding="utf-8-sig") as file, reading(path):
            PROOF.check_size(path)
            lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
            # An empty file is read as the header `null`, which fails the check of the header.
            _, header = next(lines, (0, "null"))
            proof = cls._from_header(header)
            while batch := list(itertools.islice(lines, _BATCH_CELLS // proof.rules.cells)):
                proof._read_lines(batch)
        return proof

    def __repr__(self) -> str:
        return f"<Proof that player {self.winner} wins {self.rules} after {list(self.moves)}>"

    @classmethod
    def _from_header(cls, line: str) -> "Proof":
        header = json.loads(line)
        PROOF.check_header(header)
        if not isinstance(header["moves"], list):
            raise ValueError(f"moves must be a list such as [12, 6], not {header['moves']!r:.40}")
        proof = cls(Rules.parse(header["rules"]), tuple(header["moves"]), whole("winner", header["winner"], 0, 1))
        proof.rules.require_two_players("a proof")
        # Replaying the moves checks that they are legal.
        State.from_moves(proof.rules, proof.moves)
        return proof

    def _read_lines(self, lines: list[tuple[int, str]]) -> None:
        cells = self.rules.cells
        boards = bytearray()
        moves = []
        for number, line in lines:
            *picture, move = line.lower().split()
            letters = "".join(picture).replace("/", "").encode()
            # `strip` leaves something only if there is a character that is not in `_LETTERS`.
            if len(letters) != cells or letters.strip(_LETTERS) or not move.isdecimal() or int(move) >= cells:
                raise ValueError(
                    f"line {number}: expected {cells} cells out of '.123abc', a space and a move below {cells}"
                )
            boards += letters
            moves.append(int(move))
        entries = self._entries(np.frombuffer(boards, np.uint8).reshape(-1, cells), np.array(moves))
        for (number, _), entry in zip(lines, entries, strict=True):
            self._add(*entry, f"line {number}: ")

    def _entries(self, letters: np.ndarray, moves: np.ndarray) -> Iterator[tuple[bytes, int]]:
        """Return each position's key, and the matching move on its canonical twin."""
        keys, original_cells = self._canonical_keys(letters)
        # If original_cells[i, j] == moves[i], then j is that move's cell on the canonical twin of position i.
        canonical_moves = (original_cells == moves[:, None]).argmax(axis=1)
        return zip(keys, canonical_moves.tolist(), strict=True)

    def _add(self, key: bytes, move: int, where: str = "") -> None:
        if key in self.replies:
            raise ValueError(f"{where}the position {self._picture(key)} is given twice")
        self.replies[key] = move

    def _canonical_keys(self, letters: np.ndarray) -> tuple[list[bytes], np.ndarray]:
        """Return each position's key, and an array `original_cells` of shape (n, cells).

        The key is the letters of the canonical twin, which is the twin that comes first when sorted as text. Letter j
        of position i's key came from the cell `original_cells[i, j]`.
        """
        symmetries = self.rules.symmetries
        # `twins` has the shape (n, symmetries). Each twin is one byte string, so that `argmin` compares whole boards.
        twins = letters.take(symmetries, axis=1).view(f"S{self.rules.cells}")[..., 0]
        canonical = twins.argmin(axis=1)
        keys = twins[np.arange(len(twins)), canonical].tolist()
        return keys, symmetries.astype(np.int16)[canonical]

    def _picture(self, letters: bytes) -> str:
        cols = self.rules.cols
        return "/".join(letters[first : first + cols].decode() for first in range(0, len(letters), cols))

    def _walk(self, roots: Positions) -> tuple[np.ndarray, np.ndarray, int]:
        """Follow the strategy from `roots` against every defence, and return the games as a graph.

        Each node is a "line": an entry of `replies`, numbered in order. An edge is one reply followed by one defence.
        Return the source line of each edge, the target line of each edge, and the number of lines that were reached.
        """
        line_of = {key: line for line, key in enumerate(self.replies)}
        replies = np.fromiter(self.replies.values(), np.int64)
        seen = np.zeros(len(line_of), bool)
        # `pending` holds pairs (positions, sources). A position's source is the line that led to it, or -1 for a root.
        pending = [(roots, np.full(len(roots), -1, np.int32))]
        edges = []
        while pending:
            positions, sources = pending.pop()
            letters = _letters(positions)
            keys, original_cells = self._canonical_keys(letters)
            lines = np.fromiter((line_of.get(key, -1) for key in keys), np.int32)
            if lines.min() < 0:
                raise ValueError(f"the proof has no reply to {self._picture(letters[lines.argmin()].tobytes())}")
            edges.append(np.stack([sources, lines])[:, sources >= 0])  # each column is an edge: a source and a target
            # Expand each line only once, from the first position that reaches it.
            distinct_lines, first_indices = np.unique(lines, return_index=True)
            new = first_indices[~seen[distinct_lines]]  # the indices of the positions to expand
            new_lines = lines[new]
            seen[new_lines] = True
            moves = original_cells[new, replies[new_lines]]  # the replies, turned back to each position's orientation
            following, parents = _defences(positions.take(new).play(moves))
            following_sources = new_lines[parents]
            pending += [(following[part], following_sources[part]) for part in _parts(following)]
        sources, targets = np.concatenate(edges, axis=1)
        return sources, targets, int(seen.sum())


def batches(positions: Positions) -> list[Positions]:
    """Split the positions into batches that are small enough for all their children to be generated at once."""
    return [positions[part] for part in _parts(positions)]


def _parts(positions: Positions) -> list[slice]:
    # A position has at most one child for each cell, so its children have at most cells**2 cells in all.
    # The children of `size` positions therefore have at most 8 * _BATCH_CELLS cells.
    size = (_BATCH_CELLS // positions.rules.cells**2) * 8
    return [slice(first, first + size) for first in range(0, len(positions), size)]


def _defences(positions: Positions) -> tuple[Positions, np.ndarray]:
    """Play every defence in the unfinished games, and return the resulting positions and each one's parent index.

    Raise a ValueError if one of those moves wins for the defender.
    """
    unfinished = np.flatnonzero(~positions.over())
    children, parents, moves = positions.take(unfinished).children()
    defender_won = children.over()
    if defender_won.any():
        child = defender_won.argmax()
        raise ValueError(f"the defender wins by playing {moves[child]} in {positions[unfinished[parents[child]]]!r}")
    return children, unfinished[parents]


def _longest_path(sources: np.ndarray, targets: np.ndarray, nodes: int) -> tuple[int, int | None]:
    """Return the number of nodes on the graph's longest path, and a node that lies on a cycle.

    Edge i leads from `sources[i]` to `targets[i]`. If the graph has no cycle, the second result is None.

    This is a topological sort by layers: each round removes the nodes that no remaining edge leads to.
    """
    order = sources.argsort(kind="stable")
    sources = sources[order]
    targets = targets[order]
    leaving = np.bincount(sources, minlength=nodes)
    entering = np.bincount(targets, minlength=nodes)
    ends = leaving.cumsum()  # for each node, the index just after its last edge
    layer = np.flatnonzero(entering == 0)
    length = 0
    while len(layer):
        counts = leaving[layer]
        # List the edges that leave this layer. Suppose that it has two nodes, with the edges [0, 1] and [4, 5, 6]:
        #     counts = [2, 3] and ends[layer] = [2, 7], so offsets = [2, 7] - [2, 5] = [0, 2]
        #     edges = [0, 1, 2, 3, 4] + [0, 0, 2, 2, 2] = [0, 1, 4, 5, 6]
        offsets = ends[layer] - counts.cumsum()
        edges = np.arange(counts.sum()) + np.repeat(offsets, counts)
        reached, times = np.unique(targets[edges], return_counts=True)
        entering[reached] -= times
        layer = reached[entering[reached] == 0]
        length += 1
    if not entering.any():
        return length, None
    # Every remaining node has a remaining parent, so following the parents must lead into a cycle.
    parent = np.zeros(nodes, np.int64)
    remaining = entering[sources] > 0  # the edges whose source was never removed
    parent[targets[remaining]] = sources[remaining]
    node = int(entering.argmax())  # start from any remaining node
    passed = set()
    while node not in passed:
        passed.add(node)
        node = int(parent[node])
    return length, node


def _letters(positions: Positions) -> np.ndarray:
    """The boards as letters, of shape (n, cells), from the side of the player to move."""
    return np.frombuffer(_LETTERS, np.uint8)[positions.boards() + 3]  # -3 orbs is the letter at index 0
