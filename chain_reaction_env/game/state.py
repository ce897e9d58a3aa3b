"""One position of a game.

A seat is a player's number, counted from 0. A position is stored as a bitboard, which is a few sets of cells with one
bit for each cell (see `kernels/game.py`). The rules are applied by kernels, which are functions compiled by Numba.
The first round of a game lasts until every player has moved once.
"""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..kernels import moves, views
from ..kernels.game import pack
from ..plumbing.checks import one_of
from . import render
from .rules import Rules, RulesLike, as_rules
from .state_kernels import state_kernels

_BYTE = np.dtype(np.int8)


class Wave(NamedTuple):
    """One stage of a move in a two-player game: the board, and the cells that explode next."""

    board: np.ndarray  # as in `State.board`: positive orb counts for player 0, and negative for player 1
    exploding: list[int]

    @property
    def orbs(self) -> np.ndarray:
        """The number of orbs in each cell."""
        return np.abs(self.board)

    @property
    def owners(self) -> np.ndarray:
        """The seat that owns each cell, or -1 where the cell is empty."""
        # As a number, `board < 0` is 1 for seat 1's negative counts, and 0 for seat 0's positive counts.
        return np.where(self.board, self.board < 0, -1).astype(np.int8)


class PartyWave(NamedTuple):
    """One stage of a move in a game of more than two players: the orbs, their owners, and what explodes next."""

    orbs: np.ndarray
    owners: np.ndarray
    exploding: list[int]


def bitboards_of(rules: Rules, orbs: np.ndarray, owners: np.ndarray, players: np.ndarray) -> np.ndarray:
    """Pack n positions into bitboards.

    `orbs` and `owners` have the shape (n, cells), and give each cell's orbs and its owner's seat. `players` has the
    shape (n,), and gives the seat to move.
    """
    bitboards = np.zeros(len(orbs), rules.dtype)
    owned = orbs > 0
    mine = owners == players[:, None]
    # Each cell's count is stored in binary, with one set of cells for each bit. Any non-zero value marks a cell.
    sets = {"ones": orbs & 1, "twos": orbs & 2, "fours": orbs & 4, "mine": owned & mine, "theirs": owned & ~mine}
    if rules.players > 2:
        # The seat of each cell's owner is stored in binary too.
        for name, bit in ("seat_ones", 1), ("seat_twos", 2), ("seat_fours", 4):
            sets[name] = owned * (owners & bit)
        held = cells_held(rules, orbs, owners)
        seats = np.arange(rules.players)
        # In the first round, each seat before the mover holds one cell, and the other seats hold none.
        held_in_first_round = np.where(seats < players[:, None], 1, 0)
        first_round = (held == held_in_first_round).all(axis=1)
        bitboards["mover"] = players
        seats_without_cells = (held == 0) @ (1 << seats)  # the sum of 2**seat over those seats, so a bit for each
        # A seat without cells is out of the game, except in the first round, when it has yet to move.
        bitboards["out"] = np.where(first_round, 0, seats_without_cells)
    for name, flags in sets.items():
        bitboards[name] = pack(flags, rules.words)
    return bitboards


def cells_held(rules: Rules, orbs: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return the number of cells that each player owns, in an array of shape (n, players)."""
    return np.column_stack([((owners == seat) & (orbs > 0)).sum(axis=1) for seat in range(rules.players)])


class State:
    """One immutable position. Two states are equal if they have the same rules, board and player to move.

    Make one with `initial`, `from_moves` or `from_board`. The constructor is for the package's own use.

    Args:
        rules: The rules of the game.
        bitboard: The board in the package's own packed form.
        player: Whose move it is.
        over: Whether the game has been won.
        last_move: The move that led here, if that is known.

    Example:
        >>> state = State.initial("paper-5x5").play(12)
        >>> state.player, int(state.board[2, 2])
        (1, 3)
    """

    __slots__ = ("_bitboard", "_kernels", "_last_move", "_over", "_player", "_rules")

    def __init__(
        self, rules: Rules, bitboard: np.ndarray, player: int, over: bool = False, last_move: int | None = None
    ) -> None:
        self._rules = rules
        self._bitboard = bitboard
        self._player = player
        self._over = over
        self._last_move = last_move
        self._kernels = state_kernels(rules)

    @classmethod
    def initial(cls, rules: RulesLike) -> "State":
        """Return the empty board under `rules`, with player 0 to move."""
        rules = as_rules(rules)
        return cls(rules, np.zeros(1, rules.dtype), player=0)

    @classmethod
    def from_moves(cls, rules: RulesLike, moves: Iterable[int]) -> "State":
        """Play `moves` from the empty board under `rules`, and return the resulting state.

        If a move is illegal, a ValueError names the first such move.
        """
        state = cls.initial(rules)
        for ply, move in enumerate(moves, 1):
            try:
                state = state.play(move)
            except ValueError as error:
                raise ValueError(f"ply {ply}: {error}") from None
        return state

    @classmethod
    def from_board(cls, rules: RulesLike, board: ArrayLike, player: int, owners: ArrayLike | None = None) -> "State":
        """Return the unfinished game under `rules` that has this `board`, with `player` to move.

        Without `owners`, `board` holds positive orb counts for player 0 and negative counts for player 1. With
        `owners`, `board` holds plain counts, and `owners` gives each cell's seat. The board must be stable, which means
        that every cell holds less than its critical mass.
        """
        rules = as_rules(rules)
        orbs = _as_cells(rules, board)
        player = one_of("player", player, range(rules.players))
        if owners is None:
            rules.require_two_players("a board without `owners`")
            seats = np.where(orbs, orbs < 0, -1)  # 0 for a positive count, 1 for a negative one, and -1 if empty
            orbs = np.abs(orbs)
        else:
            seats = np.where(orbs, _as_cells(rules, owners), -1)
            if (orbs < 0).any() or ((seats < 0) & (orbs > 0)).any() or seats.max() >= rules.players:
                last_seat = rules.players - 1
                raise ValueError(
                    f"orbs cannot be negative, and each cell with orbs needs an owner from 0 to {last_seat}"
                )
        if (orbs >= rules.critical_mass.ravel()).any():
            raise ValueError("the board is not stable: every cell must hold less than its critical mass")
        held = np.bincount(seats[seats >= 0], minlength=rules.players)  # the number of cells that each seat holds
        # In the first round, each seat before `player` holds one cell, and the others hold none. After that round,
        # `player` and at least one opponent must hold a cell.
        held_in_first_round = [1] * player + [0] * (rules.players - player)
        first_round = held.tolist() == held_in_first_round
        later_round = held[player] > 0 and np.count_nonzero(held) > 1
        if not (first_round or later_round):
            raise ValueError("a player has no orbs: the game is over, or it is another player's move")
        return cls(rules, bitboards_of(rules, orbs[None], seats[None], np.array([player])), player)

    @property
    def rules(self) -> Rules:
        """The variant, the board and the number of players."""
        return self._rules

    @property
    def player(self) -> int:
        """The seat of the player to move. In a finished game, this is the seat after the winner's."""
        return self._player

    @property
    def winner(self) -> int | None:
        """The winner's seat, or None if the game is not over."""
        return (self._player - 1) % self._rules.players if self._over else None

    @property
    def alive(self) -> list[int]:
        """The seats of the players who are still in the game, in ascending order."""
        if self._rules.players == 2:
            return [1 - self._player] if self._over else [0, 1]  # in a finished game, the player to move has lost
        seats_out = int(self._bitboard["out"][0])  # bit s is set if seat s is out
        return [seat for seat in range(self._rules.players) if not (seats_out >> seat) & 1]

    @property
    def last_move(self) -> int | None:
        """The move that led to this state, or None if it is not known."""
        return self._last_move

    @property
    def board(self) -> np.ndarray:
        """The orb counts as an int8 array of shape (rows, cols): positive for player 0, and negative for player 1.

        With more than two players, use `orbs` and `owners` instead.
        """
        self._rules.require_two_players("`board`, unlike `orbs` and `owners`,")
        return self._board_of(self._bitboard)

    @property
    def orbs(self) -> np.ndarray:
        """The number of orbs in each cell, as an int8 array of shape (rows, cols)."""
        return np.abs(self._board_of(self._bitboard))

    @property
    def owners(self) -> np.ndarray:
        """The seat that owns each cell, as an int8 array of shape (rows, cols). An empty cell has -1."""
        return self._owners_of(self._bitboard)

    def legal_moves(self) -> list[int]:
        """Return the legal moves in ascending order. The list is empty once the game is over."""
        return [] if self._over else self.action_mask().nonzero()[0].tolist()

    def action_mask(self) -> np.ndarray:
        """Return an int8 array of shape (cells,), with 1 for each legal move and 0 elsewhere.

        Once the game is over the mask is all ones, as it is in the environments.
        """
        out = np.empty(self._rules.cells, _BYTE)
        self._kernels.masks(self._rules.grid, self._bitboard, out)
        return out

    def observation(self, seat: int | str | None = None, kind: str = "planes") -> np.ndarray:
        """Return the array that an environment with `observation=kind` shows to `seat`.

        By default `seat` is the player to move. The kind may also be the only argument, as in
        `state.observation("features-v2")`.
        """
        if isinstance(seat, str):  # the caller gave the kind as the first argument
            return self.observation(kind=seat)
        seat = self._player if seat is None else one_of("seat", seat, range(self._rules.players))
        # Look in the cache `observers` first. If the kind is missing, `observer()` makes the entry and caches it.
        observe, view, shape, dtype = self._kernels.observers.get(kind) or self._kernels.observer(kind)
        out = np.empty(shape, dtype)
        observe(view, self._rules.grid, self._bitboard, self._player, seat, out)
        return out

    def play(self, move: int) -> "State":
        """Return the state after `move`, which is the cell number `row * cols + col`.

        An illegal move raises a ValueError.
        """
        rules = self._rules
        try:
            cell = operator.index(move)
        except TypeError:
            raise ValueError(self.why_illegal(move)) from None
        if not 0 <= cell < rules.cells:
            raise ValueError(self.why_illegal(cell))
        next_bitboard = np.frombuffer(bytearray(self._bitboard.itemsize), rules.dtype)  # quicker than np.empty
        result = self._kernels.play(rules.grid, self._bitboard, cell, next_bitboard)
        if result == moves.REFUSED:
            raise ValueError(self.why_illegal(cell))
        player = 1 - self._player if rules.players == 2 else int(next_bitboard["mover"][0])
        over = result == moves.WON
        return State(rules, next_bitboard, player, over, cell)

    def waves(self, move: int) -> list[Wave] | list[PartyWave]:
        """Return the stages of `move`: the board once the orb has landed, and then after each wave of explosions.

        Each stage is a `Wave`, or a `PartyWave` if there are more than two players. An illegal move raises a
        ValueError.
        """
        self.play(move)  # only to check that the move is legal
        rules = self._rules
        current = self._bitboard.copy()  # the two kernels below change this bitboard in place
        moves.place_orb(rules.grid, current, int(move))
        bitboards = [current.copy()]
        while moves.next_wave(rules.grid, current):
            bitboards.append(current.copy())
        boards = list(map(self._board_of, bitboards))
        exploding = [np.flatnonzero(np.abs(board) >= rules.critical_mass).tolist() for board in boards[:-1]]
        exploding.append([])  # nothing explodes after the last stage
        if rules.players == 2:
            return list(map(Wave, boards, exploding))
        orbs = map(np.abs, boards)
        owners = map(self._owners_of, bitboards)
        return list(map(PartyWave, orbs, owners, exploding))

    def why_illegal(self, move: object) -> str:
        """Return a sentence for an error message, which explains why `move` is illegal in this state."""
        if self._over:
            return f"move {move!r} is illegal: player {self.winner} has already won"
        fault = f"for player {self._player}" if isinstance(move, int | np.integer) else "as it is not one integer"
        return f"move {move!r} is illegal {fault}; the legal moves are {self.legal_moves()}"

    def _board_of(self, bitboard: np.ndarray) -> np.ndarray:
        out = np.empty((1, self._rules.cells), np.int8)
        views.boards(bitboard, out)
        # In `out`, the mover's counts are positive. Negate it unless player 0 is the mover.
        return (-out if self._player else out).reshape(self._rules.rows, self._rules.cols)

    def _owners_of(self, bitboard: np.ndarray) -> np.ndarray:
        out = np.empty((1, self._rules.cells), np.int8)
        views.owners(self._rules.grid, bitboard, np.array([self._player], np.int8), out)
        return out.reshape(self._rules.rows, self._rules.cols)

    def _key(self) -> tuple[Rules, int, bytes]:
        return self._rules, self._player, self._bitboard.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._bitboard.tobytes())

    def __deepcopy__(self, memo: dict[int, Any]) -> "State":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._rules, self._bitboard.tobytes(), self._player, self._over, self._last_move)

    def __repr__(self) -> str:
        status = f"winner={self.winner}" if self._over else f"player={self._player}"
        if self._rules.players == 2:
            return f"State({self._rules}, {status}, board={self.board.tolist()})"
        return f"State({self._rules}, {status}, orbs={self.orbs.tolist()}, owners={self.owners.tolist()})"

    def __str__(self) -> str:
        return render.text(self.orbs, self.owners, self._last_move, self.caption())

    def caption(self) -> str:
        """Return a short phrase that says whose move it is, or who has won."""
        if (winner := self.winner) is not None:
            return f"{render.player_name(winner)} has won"
        return f"{render.player_name(self._player)} to move"

    def _repr_png_(self) -> bytes:
        return render.png(self.orbs, self.owners, self._last_move)


def _as_cells(rules: Rules, board: ArrayLike) -> np.ndarray:
    """Check a board's shape and type, and return it as a flat int64 array."""
    board = np.asarray(board)
    if board.shape not in ((rules.rows, rules.cols), (rules.cells,)) or board.dtype.kind not in "iu":
        raise ValueError(f"a board for {rules} is {rules.rows} rows of {rules.cols} integers")
    return board.astype(np.int64).ravel()


def _unpickle(rules: Rules, bitboard: bytes, player: int, over: bool, last_move: int | None) -> State:
    return State(rules, np.frombuffer(bitboard, rules.dtype).copy(), player, over, last_move)
