"""Many positions at once. `Positions` is the vectorised form of `State`, and is what batched agents are given.

A seat is a player's number, and the mover is the player to move. A bitboard is the packed form of one position.
The first round of a game lasts until every player has moved once.
"""

import itertools
import operator
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import cast, overload

import numpy as np
from numpy.typing import ArrayLike

from ..kernels import moves, views
from ..plumbing.arrays import as_numpy
from ..plumbing.checks import whole
from . import render
from .observations import kind_name, observe, read
from .rules import Rules, RulesLike, as_rules
from .state import State, bitboards_of, cells_held

NO_MOVE = -1
_PICTURES = 12  # the most positions that a notebook shows
Selection = slice | Sequence[int] | np.ndarray


@dataclass(slots=True, eq=False)
class Positions:
    """Many positions under one set of rules, held in arrays. Iterating gives a `State` for each position.

    Make one with `initial`, `of`, `from_moves` or `from_observations`. In the shapes below, n is the number of
    positions.

    Args:
        rules: The rules of all the positions.
        bitboards: The boards in the package's own packed form, each as seen by the player to move.
        players: An int8 array of the seat to move in each position.
        last_moves: An int16 array of the move that led to each position, with -1 where that is unknown.

    Example:
        >>> positions = Positions.initial("5x5", 3).play([0, 1, 2])
        >>> positions.observations().shape
        (3, 7, 5, 5)
    """

    rules: Rules
    bitboards: np.ndarray  # (n,) bitboards, from the mover's side
    players: np.ndarray  # (n,) int8, whose move it is
    last_moves: np.ndarray  # (n,) int16, the move that led here, or NO_MOVE

    @classmethod
    def of(cls, states: Sequence[State]) -> "Positions":
        """Collect `states` into a `Positions`. There must be at least one state, and all must have the same rules."""
        if not isinstance(states, Sized) or not len(states) or not all(isinstance(s, State) for s in states):
            raise ValueError(f"expected a sequence of one or more State objects, not {states!r:.80}")
        rules = states[0].rules
        if any(state._rules is not rules and state._rules != rules for state in states):
            raise ValueError(f"the states must all have the same rules; the first has {rules}")
        bitboards = np.frombuffer(bytearray().join(state._bitboard.tobytes() for state in states), rules.dtype)
        last_moves = [NO_MOVE if state.last_move is None else state.last_move for state in states]
        players = np.array([state.player for state in states], np.int8)
        return cls(rules, bitboards, players, np.array(last_moves, np.int16))

    @classmethod
    def initial(cls, rules: RulesLike, count: int) -> "Positions":
        """Return `count` empty boards under `rules`."""
        rules = as_rules(rules)
        count = whole("count", count, 0, 2**31)
        bitboards = np.zeros(count, rules.dtype)
        players = np.zeros(count, np.int8)
        last_moves = np.full(count, NO_MOVE, np.int16)
        return cls(rules, bitboards, players, last_moves)

    @classmethod
    def from_boards(cls, rules: RulesLike, boards: ArrayLike, players: ArrayLike) -> "Positions":
        """Return two-player positions under `rules`, made from signed orb counts. This is the inverse of `boards()`.

        `boards` has the shape (n, cells), with positive counts for the player to move. `players` has the shape (n,),
        and says whose move it is. A board that no game can have raises a ValueError.
        """
        rules = as_rules(rules)
        boards = np.asarray(boards)
        players = np.asarray(players)
        if boards.shape != (len(players), rules.cells):
            raise ValueError(f"expected boards of shape {len(players), rules.cells}, not {boards.shape}")
        rules.require_two_players("a board of signed counts")
        if not np.isin(players, (0, 1)).all():
            raise ValueError(f"players must each be 0 or 1, not {players!r:.80}")
        if not ((boards >= -7) & (boards <= 7) & (boards == np.floor(boards))).all():
            raise ValueError("a board holds whole numbers of orbs, and no cell can have more than 7")
        orbs = np.abs(boards).astype(np.int8)
        turns_later = (boards < 0).astype(np.int8)  # 1 in the opponent's cells, and 0 elsewhere
        mover_cells = (boards > 0).sum(axis=1)
        opponent_cells = (boards < 0).sum(axis=1)
        # A mover with no cells has either lost or not yet moved. Before the mover's first move, the opponent has at
        # most one cell. So if the opponent has more, the mover has lost.
        over = (mover_cells == 0) & (opponent_cells > 1)
        opponent_has_moved = (mover_cells > 0) | (players == 1)
        if (opponent_has_moved & (opponent_cells == 0)).any():
            raise ValueError("on one of the boards the mover's opponent has no orbs: it is the other player's move")
        if (orbs[~over] >= rules.critical_mass.ravel()).any():
            raise ValueError("a board is not stable: until a game is over, each cell holds less than its critical mass")
        return cls._from_cells(rules, orbs, turns_later, players)

    @classmethod
    def from_observations(cls, rules: RulesLike, observations: ArrayLike) -> "Positions":
        """Recover the positions under `rules` from a batch of `observations`, such as a sample from a replay buffer.

        This is the inverse of `observations()`, and works for every kind except "features". An observation does not say
        which seat it was shown to, so the player to move is taken to be seat 0. The exception is the first round, in
        which the number of occupied cells gives the seat.
        """
        rules = as_rules(rules)
        observations = as_numpy(observations)
        orbs, turns_later = read(rules, observations)
        held = cells_held(rules, orbs, turns_later)  # (n, players): each player's number of cells, the mover's first
        # In the first round nobody holds more than one cell, and somebody holds none. A later position never looks
        # like that, because whoever takes a player's last cell then holds several cells.
        first_round = (held.max(axis=1) <= 1) & (held.min(axis=1) == 0)
        # In the first round, the number of occupied cells is the number of moves so far, which equals the seat to move.
        players = np.where(first_round, held.sum(axis=1), 0)
        return cls._from_cells(rules, orbs, turns_later, players)

    @classmethod
    def _from_cells(cls, rules: Rules, orbs: np.ndarray, turns_later: np.ndarray, players: np.ndarray) -> "Positions":
        """Build positions from each cell's orbs and owner.

        `turns_later` gives each cell's owner: 0 for the mover, 1 for the player who moves next, and so on.
        """
        players = players.astype(np.int8)
        owners = (turns_later + players[:, None]) % rules.players
        bitboards = bitboards_of(rules, orbs, owners, players)
        return cls(rules, bitboards, players, np.full(len(orbs), NO_MOVE, np.int16))

    @classmethod
    def from_moves(cls, rules: RulesLike, games: Sequence[Sequence[int]]) -> "Positions":
        """Play each list of moves in `games` from the empty board under `rules`, and return the final positions."""
        positions = cls.initial(rules, len(games))
        lengths = np.array([len(game) for game in games], np.int64)
        all_moves = np.array(list(itertools.chain.from_iterable(games)))
        firsts = lengths.cumsum() - lengths  # where each game's moves begin in `all_moves`
        for ply in range(lengths.max(initial=0)):
            going = np.flatnonzero(lengths > ply)  # the games that still have a move to play
            next_moves = all_moves[firsts[going] + ply]
            positions.put(going, positions.take(going).play(next_moves))
        return positions

    @classmethod
    def concatenate(cls, parts: Sequence["Positions"]) -> "Positions":
        """Join `parts` in order, and return them as one `Positions`. To join two, you can also write `a + b`."""
        all_rules = {part.rules for part in parts}
        if len(all_rules) != 1:
            raise ValueError(f"expected one or more Positions under the same rules, not {sorted(map(str, all_rules))}")
        [rules] = all_rules
        bitboards = np.concatenate([part.bitboards for part in parts], dtype=rules.dtype)
        players = np.concatenate([part.players for part in parts])
        last_moves = np.concatenate([part.last_moves for part in parts])
        return cls(rules, bitboards, players, last_moves)

    def __len__(self) -> int:
        return len(self.bitboards)

    def __iter__(self) -> Iterator[State]:
        details = zip(self.players.tolist(), self.over().tolist(), self.last_moves.tolist(), strict=True)
        for i, (player, over, last_move) in enumerate(details):
            bitboard = self.bitboards[i : i + 1].copy()
            yield State(self.rules, bitboard, player, over, None if last_move < 0 else last_move)

    @overload
    def __getitem__(self, which: int) -> State: ...
    @overload
    def __getitem__(self, which: Selection) -> "Positions": ...
    def __getitem__(self, which: int | Selection) -> "State | Positions":
        """Return one `State` if `which` is an integer, and otherwise the same as `take(which)`."""
        if isinstance(which, slice) or np.ndim(which):
            return self.take(cast(Selection, which))
        index = operator.index(cast(int, which))
        return next(iter(self.take([index])))

    def __add__(self, other: "Positions") -> "Positions":
        return self.concatenate([self, other]) if isinstance(other, Positions) else NotImplemented

    def _repr_html_(self) -> str:
        pictures = [(state._repr_png_(), state.caption()) for state in self[:_PICTURES]]
        note = f", of which these are the first {_PICTURES}" if len(self) > _PICTURES else ""
        return render.gallery(f"{len(self):,} positions of {self.rules}{note}", pictures)

    def take(self, which: Selection) -> "Positions":
        """Return a copy of the positions that `which` selects. `which` is a slice, indices or a boolean mask."""
        indices = self._indices(which)
        return Positions(self.rules, self.bitboards.take(indices), self.players[indices], self.last_moves[indices])

    def put(self, which: Selection, others: "Positions") -> None:
        """Replace the positions that `which` selects with `others`, in place. `which` is as in `take`."""
        indices = self._indices(which)
        if others.rules != self.rules or len(others) != len(indices):
            raise ValueError(f"expected {len(indices)} positions of {self.rules}, not {len(others)} of {others.rules}")
        self.bitboards.put(indices, others.bitboards)
        self.players[indices] = others.players
        self.last_moves[indices] = others.last_moves

    def _indices(self, which: Selection) -> np.ndarray:
        if isinstance(which, slice):
            return np.arange(*which.indices(len(self)))
        which = np.asarray(which)
        if which.ndim != 1 or (which.size and which.dtype.kind not in "biu"):
            raise IndexError(f"choose positions by a slice, a list of integers or a boolean mask, not {which!r:.80}")
        return np.arange(len(self))[which] if which.dtype == bool else which.astype(np.int64, copy=False)

    def accepts(self, cells: np.ndarray) -> np.ndarray:
        """Return a bool array of shape (n,) that says whether each move in `cells` is legal in its position.

        `cells` is an array with one integer for each position.
        """
        possible = (cells >= 0) & (cells < self.rules.cells) & ~self.over()
        # Multiplying by `possible` turns a rejected cell into 0, which is a safe index.
        return possible & (self.masks()[np.arange(len(self)), cells * possible] == 1)

    def play(self, cells: ArrayLike) -> "Positions":
        """Play the moves `cells`, one in each position, and return the results as a new `Positions`.

        If any move is illegal, this raises a ValueError.
        """
        cells = np.asarray(cells)
        if cells.shape != self.bitboards.shape or (cells.size and cells.dtype.kind not in "iu"):
            raise ValueError(f"expected {len(self)} integer moves, got {cells.dtype} of shape {cells.shape}")
        bitboards = np.empty_like(self.bitboards)
        # The kernel returns the index of the first illegal move, or -1 if all are legal.
        illegal = moves.play_all(self.rules.grid, self.bitboards, cells.astype(np.int64), bitboards)
        if illegal >= 0:
            raise ValueError(f"{self[illegal].why_illegal(int(cells[illegal]))} in {self[illegal]!r}")
        # With three or more players, seats that are out are skipped, so the bitboard records who moves next.
        players = 1 - self.players if self.rules.players == 2 else bitboards["mover"].astype(np.int8)
        return Positions(self.rules, bitboards, players, cells.astype(np.int16))

    def transformed(self, k: ArrayLike) -> "Positions":
        """Return the positions reflected or rotated by symmetry `k`.

        `k` is an index into `rules.symmetries`: either one for all the positions, or one for each.
        `rules.transform_moves(moves, k)` gives the matching moves.
        """
        rules = self.rules
        bitboards = self.bitboards.copy()
        # NO_MOVE is not a cell, so it is transformed as cell 0 and put back afterwards.
        last_moves = rules.transform_moves(np.maximum(self.last_moves, 0), k).astype(np.int16)
        if last_moves.shape != bitboards.shape:
            raise ValueError(f"k must be one symmetry, or one for each of {len(self)} positions, not {np.shape(k)}")
        last_moves[self.last_moves == NO_MOVE] = NO_MOVE
        symmetry_indices = np.full(len(self), k, np.int64)
        for field in bitboards.dtype.names or ():
            if bitboards[field].ndim == 2:  # only the fields with a bit for each cell need rearranging
                bitboards[field] = 0
                moves.rearrange(rules.symmetries, symmetry_indices, self.bitboards[field], bitboards[field])
        return Positions(rules, bitboards, self.players.copy(), last_moves)

    def children(self) -> tuple["Positions", np.ndarray, np.ndarray]:
        """Play every legal move in every position. The games must all be unfinished.

        Return the resulting positions, the index of each result's parent, and the move that led to each result.
        """
        if self.over().any():
            raise ValueError("a finished game has no moves: leave out the positions that are `over()`")
        parents, cells = self.masks().nonzero()
        return self.take(parents).play(cells), parents, cells

    def over(self) -> np.ndarray:
        """Return a bool array of shape (n,) that says whether each game is over.

        In a finished two-player game, the player to move is the loser.
        """
        out = np.empty(len(self), bool)
        moves.over_flags(self.bitboards, out)
        return out

    def observations(self, kind: str = "planes") -> np.ndarray:
        """Return what an environment with `observation=kind` shows each player to move, with the shape (n, ...)."""
        return observe(kind_name(kind, self.rules), self.rules, self.bitboards)

    def masks(self) -> np.ndarray:
        """Return an int8 array of shape (n, cells), with 1 for each legal move. A finished game has all ones."""
        out = np.empty((len(self), self.rules.cells), np.int8)
        views.masks(self.rules.grid, self.bitboards, out)
        return out

    def boards(self) -> np.ndarray:
        """Return the orb counts as an int8 array of shape (n, cells).

        The counts are positive for the player to move, and negative for everyone else.
        """
        out = np.empty((len(self), self.rules.cells), np.int8)
        views.boards(self.bitboards, out)
        return out

    def owners(self) -> np.ndarray:
        """Return the seat that owns each cell, as an int8 array of shape (n, cells). An empty cell has -1."""
        out = np.empty((len(self), self.rules.cells), np.int8)
        views.owners(self.rules.grid, self.bitboards, self.players, out)
        return out

    def alive(self) -> np.ndarray:
        """Return a bool array of shape (n, players) that says which seats are still in each game."""
        # Bit s of `seats_out` is set if seat s is out. In a finished two-player game, the player to move is out.
        seats_out = np.where(self.over(), 1 << self.players, 0) if self.rules.players == 2 else self.bitboards["out"]
        return ((seats_out[:, None] >> np.arange(self.rules.players)) & 1) == 0

    def canonical(self) -> list[bytes]:
        """Return a key for each position.

        Two positions have the same key exactly when they differ only by reflection, rotation or a swap of colours.
        """
        boards = self.boards()
        if self.rules.players > 2:
            # A count is below 8, so multiples of 8 can record which opponent owns the cell. For example, 3 orbs of the
            # opponent who moves two turns later become -3 - 2 * 8 = -19.
            turns_later = ((self.owners() - self.players[:, None]) % self.rules.players).astype(np.int8)
            boards -= 8 * (boards < 0) * turns_later
        turned_boards = np.ascontiguousarray(boards[:, self.rules.symmetries])  # (n, symmetries, cells)
        # Turn each reflected or rotated board into one string of bytes. A position's key is its smallest string.
        strings = turned_boards.view(f"V{self.rules.cells}")[..., 0].tolist()
        return list(map(min, strings))
