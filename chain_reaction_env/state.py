"""One position of a game."""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import render
from .checks import one_of
from .kernels import moves, views
from .kernels.game import pack
from .rules import Rules, as_rules


class Wave(NamedTuple):
    """One picture of a move: the board, and the cells that explode next."""

    board: np.ndarray
    exploding: list[int]


def records_from_boards(rules: Rules, boards: np.ndarray) -> np.ndarray:
    """Stored positions from (n, cells) orb counts that are positive for the mover."""
    orbs = np.abs(boards)
    planes = np.stack([orbs & 1, orbs & 2, orbs & 4, boards > 0, boards < 0], axis=1)
    return pack(planes, rules.words).reshape(len(boards), 5 * rules.words).view(rules.dtype).ravel()


class State:
    """An immutable position. States are equal when their rules, board and player to move are."""

    __slots__ = ("_last_move", "_over", "_player", "_record", "_rules")

    def __init__(
        self, rules: Rules, record: np.ndarray, player: int, over: bool = False, last_move: int | None = None
    ) -> None:
        """For the package's own use: see `initial`, `from_moves` and `from_board`."""
        self._rules, self._record, self._player = rules, record, player
        self._over, self._last_move = over, last_move

    @classmethod
    def initial(cls, rules: Rules | str) -> "State":
        rules = as_rules(rules)
        return cls(rules, np.zeros(1, rules.dtype), 0)

    @classmethod
    def from_moves(cls, rules: Rules | str, moves: Iterable[int]) -> "State":
        state = cls.initial(rules)
        for ply, move in enumerate(moves, 1):
            try:
                state = state.play(move)
            except ValueError as error:
                raise ValueError(f"ply {ply}: {error}") from None
        return state

    @classmethod
    def from_board(cls, rules: Rules | str, board: ArrayLike, player: int) -> "State":
        """An unfinished game from a stable board: +orbs for player 0, -orbs for player 1."""
        rules, board, player = as_rules(rules), np.asarray(board), one_of("player", player, (0, 1))
        if board.shape not in ((rules.rows, rules.cols), (rules.cells,)) or board.dtype.kind not in "iu":
            raise ValueError(f"a board for {rules} is {rules.rows} rows of {rules.cols} integers")
        own = board.astype(np.int64).ravel() * (1 - 2 * player)
        if (np.abs(own) >= rules.critical_mass.ravel()).any():
            raise ValueError("the board is not stable: every cell must hold less than its critical mass")
        mine, theirs = int((own > 0).sum()), int((own < 0).sum())
        if not (mine and theirs) and (mine, theirs) != (0, player):
            raise ValueError("a player has no orbs: the game is over, or it is the other player's move")
        return cls(rules, records_from_boards(rules, own[None]), player)

    @property
    def rules(self) -> Rules:
        return self._rules

    @property
    def player(self) -> int:
        """Whose move it is. In a finished game, the loser."""
        return self._player

    @property
    def winner(self) -> int | None:
        return 1 - self._player if self._over else None

    @property
    def last_move(self) -> int | None:
        return self._last_move

    @property
    def board(self) -> np.ndarray:
        """int8 (rows, cols): +orbs for player 0, -orbs for player 1."""
        return self._board_of(self._record)

    def legal_moves(self) -> list[int]:
        return [] if self._over else self.action_mask().nonzero()[0].tolist()

    def action_mask(self) -> np.ndarray:
        """int8 (cells,), 1 where legal. All ones once the game is over, as in the environments."""
        out = np.empty((1, self._rules.cells), np.int8)
        views.masks(self._rules.grid, self._record, out)
        return out[0]

    def observation(self, seat: int | None = None) -> np.ndarray:
        """What the environments show `seat`, by default the player to move: float32 (7, rows, cols)."""
        rules = self._rules
        out = np.empty((1, *rules.observation_shape), np.float32)
        views.observations(rules.grid, self._record, out)
        return out[0] if seat is None or one_of("seat", seat, (0, 1)) == self._player else out[0, [3, 4, 5, 0, 1, 2, 6]]

    def play(self, move: int) -> "State":
        """The state after `move`, which is `row * cols + col`. ValueError if it is illegal."""
        rules = self._rules
        try:
            cell = operator.index(move)
        except TypeError:
            raise ValueError(self.why_illegal(move)) from None
        record = np.empty(1, rules.dtype)
        result = 0 <= cell < rules.cells and moves.play_one(rules.grid, self._record, cell, record)
        if result == moves.REFUSED:
            raise ValueError(self.why_illegal(cell))
        return State(rules, record, 1 - self._player, result == moves.WON, cell)

    def waves(self, move: int) -> list[Wave]:
        """`move` picture by picture: the board once the orb has landed, then after each wave."""
        self.play(move)
        rules, record = self._rules, self._record.copy()
        moves.place_orb(rules.grid, record, int(move))
        boards = [self._board_of(record)]
        while moves.next_wave(rules.grid, record):
            boards.append(self._board_of(record))
        full = [np.flatnonzero(np.abs(board) >= rules.critical_mass).tolist() for board in boards[:-1]]
        return list(map(Wave, boards, [*full, []]))

    def why_illegal(self, move: object) -> str:
        if self._over:
            return f"move {move!r} is illegal: player {self.winner} has already won"
        fault = f"for player {self._player}" if isinstance(move, int | np.integer) else "as it is not one integer"
        return f"move {move!r} is illegal {fault}; the legal moves are {self.legal_moves()}"

    def _board_of(self, record: np.ndarray) -> np.ndarray:
        out = np.empty((1, self._rules.cells), np.int8)
        views.boards(record, out)
        return (-out if self._player else out).reshape(self._rules.rows, self._rules.cols)

    def _key(self) -> tuple[Rules, int, bytes]:
        return self._rules, self._player, self._record.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._record.tobytes())

    def __deepcopy__(self, memo: dict[int, Any]) -> "State":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._rules, self._record.tobytes(), self._player, self._over, self._last_move)

    def __repr__(self) -> str:
        status = f"winner={self.winner}" if self._over else f"player={self._player}"
        return f"State({self._rules}, {status}, board={self.board.tolist()})"

    def __str__(self) -> str:
        return render.text(self.board, self._last_move, self.caption())

    def caption(self) -> str:
        if self._over:
            return f"{render.PLAYER_NAMES[1 - self._player]} has won"
        return f"{render.PLAYER_NAMES[self._player]} to move"

    def _repr_png_(self) -> bytes:
        return render.png(self.board, self._last_move)


def _unpickle(rules: Rules, record: bytes, player: int, over: bool, last_move: int | None) -> State:
    return State(rules, np.frombuffer(record, rules.dtype).copy(), player, over, last_move)
