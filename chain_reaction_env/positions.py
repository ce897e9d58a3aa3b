"""Many positions at once: what batched agents are asked about, and a vectorised `State`."""

import itertools
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .kernels import moves, views
from .rules import Rules
from .state import State, records_from_boards

NO_MOVE = -1


@dataclass(slots=True, eq=False)
class Positions:
    """n positions under one set of rules. Iterating gives their `State`s."""

    rules: Rules
    records: np.ndarray  # (n,) bitboards, from the mover's side
    players: np.ndarray  # (n,) int8, whose move it is
    last_moves: np.ndarray  # (n,) int16, the move that led here, or NO_MOVE

    @classmethod
    def of(cls, states: Sequence[State]) -> "Positions":
        if not isinstance(states, Sized) or not len(states) or not all(isinstance(s, State) for s in states):
            raise ValueError(f"expected a sequence of one or more State objects, not {states!r:.80}")
        rules = states[0].rules
        if any(state.rules != rules for state in states):
            raise ValueError(f"the states must all have the same rules; the first has {rules}")
        records = np.frombuffer(bytearray().join(state._record.tobytes() for state in states), rules.dtype)
        last_moves = [NO_MOVE if state.last_move is None else state.last_move for state in states]
        return cls(
            rules, records, np.array([state.player for state in states], np.int8), np.array(last_moves, np.int16)
        )

    @classmethod
    def initial(cls, rules: Rules, count: int) -> "Positions":
        return cls(rules, np.zeros(count, rules.dtype), np.zeros(count, np.int8), np.full(count, NO_MOVE, np.int16))

    @classmethod
    def from_boards(cls, rules: Rules, boards: np.ndarray, players: np.ndarray) -> "Positions":
        """The inverse of `boards`. Unlike `State.from_board`, it trusts the orb counts."""
        if boards.shape != (len(players), rules.cells):
            raise ValueError(f"expected boards of shape {len(players), rules.cells}, not {boards.shape}")
        last_moves = np.full(len(boards), NO_MOVE, np.int16)
        return cls(rules, records_from_boards(rules, boards), players.astype(np.int8), last_moves)

    @classmethod
    def from_moves(cls, rules: Rules, games: Sequence[Sequence[int]]) -> "Positions":
        positions = cls.initial(rules, len(games))
        lengths = np.array([len(game) for game in games], np.int64)
        cells, firsts = np.array(list(itertools.chain.from_iterable(games))), lengths.cumsum() - lengths
        for ply in range(lengths.max(initial=0)):
            going = np.flatnonzero(lengths > ply)
            positions.put(going, positions.take(going).play(cells[firsts[going] + ply]))
        return positions

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[State]:
        details = zip(self.players.tolist(), self.over().tolist(), self.last_moves.tolist(), strict=True)
        for i, (player, over, last_move) in enumerate(details):
            yield State(self.rules, self.records[i : i + 1].copy(), player, over, None if last_move < 0 else last_move)

    def __getitem__(self, index: int) -> State:
        return next(iter(self.take([index])))

    def take(self, which: Sequence[int] | np.ndarray) -> "Positions":
        """A copy of some positions, chosen by indices or by a boolean mask."""
        indices = self._indices(which)
        return Positions(self.rules, self.records.take(indices), self.players[indices], self.last_moves[indices])

    def put(self, which: Sequence[int] | np.ndarray, others: "Positions") -> None:
        """Replace some positions in place."""
        indices = self._indices(which)
        if others.rules != self.rules or len(others) != len(indices):
            raise ValueError(f"expected {len(indices)} positions of {self.rules}, not {len(others)} of {others.rules}")
        self.records.put(indices, others.records)
        self.players[indices], self.last_moves[indices] = others.players, others.last_moves

    def _indices(self, which: Sequence[int] | np.ndarray) -> np.ndarray:
        which = np.asarray(which)
        return np.arange(len(self))[which] if which.dtype == bool else which.astype(np.int64, copy=False)

    def play(self, cells: ArrayLike) -> "Positions":
        """New positions, one move on. ValueError if any move is illegal."""
        cells = np.asarray(cells)
        if cells.shape != self.records.shape or (cells.size and cells.dtype.kind not in "iu"):
            raise ValueError(f"expected {len(self)} integer moves, got {cells.dtype} of shape {cells.shape}")
        records = np.empty_like(self.records)
        illegal = moves.play_all(self.rules.grid, self.records, cells.astype(np.int64), records)
        if illegal >= 0:
            raise ValueError(f"{self[illegal].why_illegal(int(cells[illegal]))} in {self[illegal]!r}")
        return Positions(self.rules, records, 1 - self.players, cells.astype(np.int16))

    def children(self) -> tuple["Positions", np.ndarray, np.ndarray]:
        """Every legal move of these unfinished games: the results, their parents' indices and the moves."""
        if self.over().any():
            raise ValueError("a finished game has no moves: leave out the positions that are `over()`")
        parents, cells = self.masks().nonzero()
        return self.take(parents).play(cells), parents, cells

    def over(self) -> np.ndarray:
        """(n,) bool: whether the player to move has lost."""
        out = np.empty(len(self), bool)
        moves.all_lost(self.records, out)
        return out

    def observations(self) -> np.ndarray:
        """(n, 7, rows, cols) float32, from each mover's side."""
        out = np.empty((len(self), *self.rules.observation_shape), np.float32)
        views.observations(self.rules.grid, self.records, self.rules.blank_observation, out)
        return out

    def masks(self) -> np.ndarray:
        """(n, cells) int8, 1 where legal; all ones where the game is over."""
        out = np.empty((len(self), self.rules.cells), np.int8)
        views.masks(self.rules.grid, self.records, out)
        return out

    def boards(self) -> np.ndarray:
        """(n, cells) int8 orb counts, positive for the mover."""
        out = np.empty((len(self), self.rules.cells), np.int8)
        views.boards(self.records, out)
        return out

    def canonical(self) -> list[bytes]:
        """A key for each position, shared by exactly its reflections, rotations and colour swaps."""
        return [min(map(bytes, images)) for images in self.boards()[:, self.rules.symmetries]]
