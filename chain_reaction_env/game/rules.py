"""The rules of a game: its variant, its board and its number of players."""

import functools
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.game import bitboard_dtype, make_grid
from ..kernels.party import party_dtype
from ..kernels.runner import MAX_PLAYERS
from ..plumbing.arrays import as_numpy
from ..plumbing.checks import one_of, whole
from .variants import VARIANTS, Variant

MIN_SIDE = 2
MAX_SIDE = 20
SURPLUS = "kept", "lost"
# Matches a name such as "classic-9x6-4p-lost": variant, size, players and surplus. Each part is optional.
# The size may be written with "x" or with a multiplication sign, which is \u00d7.
_NAME = re.compile(
    f"(?P<variant>{'|'.join(VARIANTS)})?"
    r"[-_:]?(?:(?P<rows>\d{1,9})[x\u00d7](?P<cols>\d{1,9}))?"
    r"(?:[-_:,](?P<players>\d{1,9})p(?:layers)?)?"
    r"(?:[-_:,]?(?P<surplus>kept|lost))?"
)


@dataclass(frozen=True)
class Rules:
    """The rules of one game: a variant, a board and a number of players.

    Args:
        variant: "paper" or "classic".
        rows: The board's height, from 2 to 20.
        cols: The board's width, from 2 to 20.
        players: The number of players, from 2 to 8.
        surplus: "kept" or "lost": what becomes of the orbs that an exploding cell has beyond its critical mass.

    Example:
        >>> str(Rules.classic(6, 5, surplus="lost"))
        'classic-6x5-lost'
        >>> Rules.parse("7x7").cells
        49
    """

    variant: str
    rows: int
    cols: int
    players: int = 2
    surplus: str = "kept"

    def __post_init__(self) -> None:
        # The class is frozen, so the checked values can be stored only through `object.__setattr__`.
        object.__setattr__(self, "variant", one_of("variant", self.variant, VARIANTS))
        object.__setattr__(self, "rows", whole("rows", self.rows, MIN_SIDE, MAX_SIDE))
        object.__setattr__(self, "cols", whole("cols", self.cols, MIN_SIDE, MAX_SIDE))
        most_players = min(MAX_PLAYERS, self.cells)
        # If a tiny board has lowered the limit, then the error for too many players says why.
        reason = "The board needs a cell for each player" if most_players < MAX_PLAYERS else ""
        object.__setattr__(self, "players", whole("players", self.players, 2, most_players, reason))
        object.__setattr__(self, "surplus", one_of("surplus", self.surplus, SURPLUS))

    @classmethod
    def paper(cls, rows: int = 5, cols: int = 5, players: int = 2, surplus: str = "kept") -> "Rules":
        """Return the rules of the "paper" variant, which is JindoBlu's game as the paper describes it.

        `rows`, `cols`, `players` and `surplus` mean the same as in the constructor.
        """
        return cls("paper", rows, cols, players, surplus)

    @classmethod
    def classic(cls, rows: int = 9, cols: int = 6, players: int = 2, surplus: str = "kept") -> "Rules":
        """Return the rules of the "classic" variant, which is Buddy-Matt's game.

        `rows`, `cols`, `players` and `surplus` mean the same as in the constructor.
        """
        return cls("classic", rows, cols, players, surplus)

    @classmethod
    def parse(cls, text: str) -> "Rules":
        """Return the rules that `text` names, or raise a ValueError if it cannot be read.

        `text` is a registered id, or a name such as "paper-5x5", "classic 9x6", "classic-9x6-4p" or "paper-5x5-lost". A
        variant alone, such as "classic", gets its usual board. A size alone, such as "7x7", gets the "paper" variant.
        """
        possible_id = str(text).strip().removeprefix("chain_reaction_env:").lower()
        for env_id, rules in IDS.items():
            if possible_id == env_id.lower():
                return rules
        # A space before the number of players becomes a hyphen, so that "9x6 4p" is not read as "9x64p".
        hyphenated = re.sub(r"(?<=\w)\s+(?=\d+\s*p)", "-", str(text).lower())
        match = _NAME.fullmatch("".join(hyphenated.split()))
        if not match or not any(match.groups()):
            raise ValueError(
                f"cannot read the rules {text!r}: write them like paper-5x5, classic-9x6-4p or paper-5x5-lost, "
                "or give an id such as ChainReaction-7x7"
            )
        variant = match["variant"] or "paper"
        size = (int(match["rows"]), int(match["cols"])) if match["rows"] else VARIANTS[variant].usual_board
        return cls(variant, *size, players=int(match["players"] or 2), surplus=match["surplus"] or "kept")

    def __str__(self) -> str:
        parts = [self.variant, f"{self.rows}x{self.cols}"]
        if self.players > 2:
            parts.append(f"{self.players}p")
        if self.loses_surplus:
            parts.append("lost")
        return "-".join(parts)

    @property
    def loses_surplus(self) -> bool:
        """Whether an exploding cell loses all its orbs, surplus included. If so, the order of explosions matters."""
        return self.surplus == "lost"

    def require_two_players(self, what: str) -> None:
        """Raise a ValueError if there are more than two players. `what` names the feature that needs two."""
        if self.players > 2:
            raise ValueError(f"{what} is for two players only, and {self} has {self.players}")

    def __hash__(self) -> int:
        # The hash must be quick, because every game-tree search uses the rules as a key to find its working memory.
        # So it uses only the board's size. Different rules may share a hash, since `==` still tells them apart.
        return self.rows + 32 * self.cols  # 32 is above `MAX_SIDE`, so each size gets its own hash

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the constructor's arguments, and leave out the cached arrays."""
        return Rules, (self.variant, self.rows, self.cols, self.players, self.surplus)

    @property
    def traits(self) -> Variant:
        """The `Variant` record, which says how this variant differs from the others."""
        return VARIANTS[self.variant]

    @functools.cached_property
    def cells(self) -> int:
        """The number of cells on the board, which is also the number of actions."""
        return self.rows * self.cols

    @property
    def max_moves(self) -> int:
        """The number of plies (single moves) after which environments and matches truncate a game by default."""
        return 40 * self.cells

    @property
    def observation_shape(self) -> tuple[int, int, int]:
        """The shape of a "planes" observation: three planes for each player, and one plane of critical masses."""
        return 3 * self.players + 1, self.rows, self.cols

    @property
    def critical_mass(self) -> np.ndarray:
        """The number of orbs at which each cell explodes, as an int8 array of shape (rows, cols)."""
        mass = np.full((self.rows, self.cols), 4, np.int8)
        if self.traits.lighter_rim:
            # Each edge of the board removes one neighbour, so a corner is lowered twice.
            mass[[0, -1], :] -= 1
            mass[:, [0, -1]] -= 1
        return mass

    @functools.cached_property
    def symmetries(self) -> np.ndarray:
        """The board's reflections and rotations, as permutations of the cells. The identity comes first.

        The shape is (8, cells) for a square board, and (4, cells) otherwise. For each `k`,
        `board.ravel()[symmetries[k]]` is an equivalent board.
        """
        cells = np.arange(self.cells).reshape(self.rows, self.cols)
        views = [cells, cells[::-1], cells[:, ::-1], cells[::-1, ::-1]]
        if self.rows == self.cols:
            views += [view.T for view in views]
        return _frozen(np.array([view.ravel() for view in views], np.int64))

    def transform_moves(self, moves: ArrayLike, k: ArrayLike) -> np.ndarray:
        """Return where each cell in `moves` ends up when the board is reflected or rotated by symmetry `k`.

        `k` is either one index into `symmetries`, or one index for each move.
        """
        moves = _indices("moves", moves, self.cells)
        k = _indices("k", k, len(self.symmetries))
        neither_is_scalar = k.ndim > 0 and moves.ndim > 0
        if neither_is_scalar and k.shape[-1] not in (1, moves.shape[-1]):
            raise ValueError(f"k must be one symmetry, or one for each of {moves.shape[-1]} moves, not {k.shape}")
        # `symmetries` says where each cell comes from. `argsort` inverts that, and so says where each cell goes.
        return np.argsort(self.symmetries, axis=1)[k, moves]

    # The remaining properties describe the rules for kernels, which are functions compiled by Numba.

    @property
    def words(self) -> int:
        """The number of 64-bit words needed to hold one bit for each cell."""
        return -(-self.cells // 64)  # division, rounded up

    @functools.cached_property
    def dtype(self) -> np.dtype:
        """The NumPy type of a bitboard, which is the packed form of one position."""
        # A "party" game is one with three or more players.
        return bitboard_dtype(self.words) if self.players == 2 else party_dtype(self.words)

    @functools.cached_property
    def grid(self) -> np.ndarray:
        """The facts about the board that never change, in the form that kernels take. See `kernels.game.make_grid`."""
        return _frozen(make_grid(self.critical_mass, self.traits, self.players, self.words, self.loses_surplus))


def is_loaded(orbs: Any, critical_mass: Any) -> Any:
    """Return whether one more orb would explode each cell. The arguments may be NumPy or PyTorch arrays.

    Such a cell is called loaded. Kernels use `kernels.game.loaded` instead.
    """
    return orbs + 1 >= critical_mass


def _indices(name: str, values: ArrayLike, limit: int) -> np.ndarray:
    """Return `values` as an int64 array, after checking that each is a whole number from 0 to `limit - 1`."""
    array = as_numpy(values)
    if array.size and not (array.dtype.kind in "iu" and 0 <= array.min() <= array.max() < limit):
        raise ValueError(f"{name} must be whole numbers from 0 to {limit - 1}, not {values!r:.80}")
    return array.astype(np.int64)


def _frozen(array: np.ndarray) -> np.ndarray:
    """Make an array read-only. Every game under these rules shares it, so no agent may write to it."""
    array.flags.writeable = False
    return array


# The registered environment ids, and the rules of each
IDS = {
    "ChainReaction-5x5": Rules.paper(5, 5),
    "ChainReaction-7x7": Rules.paper(7, 7),
    "ChainReactionClassic-5x5": Rules.classic(5, 5),
    "ChainReactionClassic-9x6": Rules.classic(9, 6),
}


RulesLike = Rules | str  # the rules, an id, or other text that `Rules.parse` reads


def as_rules(rules: RulesLike) -> Rules:
    """Return `rules` as a `Rules` object, parsing it if it is text."""
    return rules if isinstance(rules, Rules) else Rules.parse(rules)


def rules_from(rules: RulesLike, **changes: Any) -> Rules:
    """Return `rules` with `changes` applied. A change whose value is None is ignored.

    The fields that can change are `variant`, `rows`, `cols`, `players` and `surplus`.
    """
    given = {name: value for name, value in changes.items() if value is not None}
    return replace(as_rules(rules), **given)
