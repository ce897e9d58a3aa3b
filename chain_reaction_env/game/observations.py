"""The kinds of observation. Other code looks up the facts about each kind in `KINDS`.

A plane is one (rows, cols) layer of an observation. A kernel is a compiled function, and a bitboard is a position in
the packed form that kernels take. In the shapes below, n is the number of observations in a batch.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels import columns, features, views
from ..kernels.game import pack
from ..plumbing.checks import one_of
from .feature_writer import feature_writer
from .rules import Rules

# Two arrays of shape (n, cells). The first has each cell's orbs. The second, called `turns_later`, has each cell's
# owner: 0 for the player who observes, 1 for the player who moves next, and so on.
Contents = tuple[np.ndarray, np.ndarray]


class Kind(NamedTuple):
    """The facts about one kind of observation."""

    # The function in `kernels/views.py` that writes one observation. For features it writes only the position, from
    # which a `FeatureWriter` then computes the features.
    writer: Callable[..., None]
    dtype: type
    bounds: tuple[float, float]
    shape: Callable[[Rules], tuple[int, ...]]
    # Says whether games under these rules could produce a batch. It assumes that the values are within `bounds`.
    could_show: Callable[[Rules, np.ndarray], bool]
    read: Callable[[np.ndarray], Contents] | None  # recovers the boards from a batch, if this kind allows that
    two_players_only: bool
    features: int = 0  # the number of features, or 0 if the kind is not made of features


def _read_planes(planes: np.ndarray) -> Contents:
    """Decode a batch of planes. Each player has three planes, which flag the cells with 1, 2 and 3 orbs."""
    # Drop the last plane, which holds the critical masses, and flatten the others to (n, planes, cells).
    flags = planes[:, :-1].reshape(len(planes), planes.shape[1] - 1, planes.shape[2] * planes.shape[3])
    # Plane i flags the cells in which the owner `i // 3` has `(i % 3) + 1` orbs.
    plane_owner, plane_orbs_less_one = np.divmod(np.arange(flags.shape[1]), 3)
    # Each cell is flagged in at most one plane, so a matrix product picks out that plane's orbs or owner.
    orbs = ((plane_orbs_less_one + 1).astype(np.float32) @ flags).astype(np.int8)
    turns_later = (plane_owner.astype(np.float32) @ flags).astype(np.int8)
    return orbs, turns_later


def _read_board(boards: np.ndarray) -> Contents:
    boards = boards.reshape(len(boards), boards.shape[1] * boards.shape[2]).astype(np.int8)
    return np.abs(boards), (boards < 0).astype(np.int8)


def _could_be_planes(rules: Rules, planes: np.ndarray) -> bool:
    flags = planes[:, :-1]
    masses = planes[:, -1]  # the critical masses divided by 4
    # Every flag must be 0 or 1, and at most one plane may flag each cell.
    flags_ok = (flags == flags.astype(bool)).all() and (flags.sum(axis=1) <= 1).all()
    return bool(flags_ok and (masses == rules.critical_mass / 4).all() and is_settled(rules, *_read_planes(planes)))


def _could_be_boards(rules: Rules, boards: np.ndarray) -> bool:
    return bool((boards == boards.astype(np.int8)).all() and is_settled(rules, *_read_board(boards)))


def _could_be_features(rules: Rules, seen: np.ndarray) -> bool:
    """Return whether `seen` is plausible as a batch of "features".

    The position cannot be recovered from these features. So this checks only that counts are whole numbers, and that
    related features agree. Some features describe the board after the mover's move, and others describe it after the
    opponent's reply: see docs/features.md.
    """
    legal = seen[:, features.NAMES.index("legal")]
    masses = seen[:, features.NAMES.index("mass")]
    # Undo the scaling by the board's size. Counts of cells stay doubled, which does not affect these checks.
    unscaled = seen.swapaxes(0, 1) * rules.cells / columns.UNITS  # (features, n, rows, cols)
    count = dict(zip(feature_names("features"), unscaled, strict=True))
    # Only the counts after the move must be whole. If several replies are equally good, their counts are averaged.
    after_move = np.array([count[name] for name in features.NAMES if name.startswith("move_")])
    goes_on = legal.astype(bool) & (count["wins"] + count["loses"] == 0)  # legal moves that neither win nor lose
    # The reply lowers the mover's lead by `reply_takes`, and by 1 more for the orb that the reply places.
    # `reply_takes` is 0 where there is no reply.
    lead_lost = count["reply_takes"] + (count["reply_takes"] > 0)
    # If the game goes on, the mover must still have orbs and cells. The mover's orbs are those that the opponent's best
    # chain of explosions would take, plus those that it would spare.
    own_orbs = [
        count[f"{stage}_their_threat_orbs"] + count[f"{stage}_their_threat_spared"] for stage in ("move", "reply")
    ]
    # The mover's cells are those that are 1 ("loaded"), 2 or 3 orbs short of exploding.
    own_cells = sum(count[f"reply_my_{level}"] for level in ("loaded", "two_short", "three_short"))
    return bool(
        (legal == legal.astype(bool)).all()
        and (masses == legal * rules.critical_mass / 4).all()
        and np.allclose(after_move, after_move.round(), atol=0.01)
        and np.allclose((count["move_lead"] - lead_lost)[goes_on], count["reply_lead"][goes_on], atol=0.01)
        and (np.array([*own_orbs, own_cells])[:, goes_on] != 0).all()
    )


def _read_features_v2(seen: np.ndarray) -> Contents:
    return _read_board(seen[:, features.BOARD])


def _could_be_features_v2(rules: Rules, seen: np.ndarray) -> bool:
    """Recompute all the features from the "board" plane of `seen`, and return whether they equal `seen`."""
    boards = seen[:, features.BOARD]
    if not could_show("board", rules, boards):
        return False
    orbs, turns_later = _read_board(boards)
    bitboards = np.zeros(len(seen), rules.dtype)
    # Rebuild the bitboards, whose fields have one bit for each cell. "ones" and "twos" are the binary digits of a
    # cell's orbs. "mine" and "theirs" say who owns the cell. `pack` turns every non-zero value into a 1 bit.
    sets = {"ones": orbs & 1, "twos": orbs & 2, "mine": orbs * (turns_later == 0), "theirs": turns_later}
    for name, flags in sets.items():
        bitboards[name] = pack(flags, rules.words)
    return np.array_equal(seen, observe("features-v2", rules, bitboards))


KINDS = {
    "planes": Kind(
        writer=views.write_planes,
        dtype=np.float32,
        bounds=(0, 1),
        shape=lambda rules: rules.observation_shape,
        could_show=_could_be_planes,
        read=_read_planes,
        two_players_only=False,
    ),
    "board": Kind(
        writer=views.write_board,
        dtype=np.int8,
        bounds=(-3, 3),
        shape=lambda rules: (rules.rows, rules.cols),
        could_show=_could_be_boards,
        read=_read_board,
        two_players_only=True,
    ),
    "features": Kind(
        writer=views.write_position,
        dtype=np.float32,
        bounds=(-features.LIMIT, features.LIMIT),
        shape=lambda rules: (features.COUNTS["features"], rules.rows, rules.cols),
        could_show=_could_be_features,
        read=None,
        two_players_only=True,
        features=features.COUNTS["features"],
    ),
    "features-v2": Kind(
        writer=views.write_position,
        dtype=np.float32,
        bounds=(-features.LIMIT, features.LIMIT),
        shape=lambda rules: (features.COUNTS["features-v2"], rules.rows, rules.cols),
        could_show=_could_be_features_v2,
        read=_read_features_v2,
        two_players_only=True,
        features=features.COUNTS["features-v2"],
    ),
}


def feature_names(observation: str = "features-v2") -> list[str]:
    """Return the names of the planes in a "features-v2" or "features" observation.

    Args:
        observation: "features-v2" or "features".

    Returns:
        A name for each plane, in their order.

    Example:
        >>> feature_names()[1]
        'wins'
    """
    kind = one_of("observation", observation, features.COUNTS)
    return list(features.NAMES[: features.COUNTS[kind]])


def observe(name: str, rules: Rules, bitboards: np.ndarray) -> np.ndarray:
    """Return the observations of kind `name` for the mover of each bitboard, with the shape (n, ...)."""
    kind = KINDS[name]
    out: np.ndarray = np.empty((len(bitboards), *kind.shape(rules)), kind.dtype)
    if kind.features:
        feature_writer(rules, kind.features, "planes first").write(bitboards, out)
    else:
        views.observations(view_of(name, rules), rules.grid, bitboards, out)
    return out


@functools.cache
def view_of(name: str, rules: Rules, fitted: bool = False) -> np.ndarray:
    """Return a "view": a record that tells a kernel how to write observations of kind `name`.

    A `fitted` view makes Numba compile the kernel for this exact board size. See `views.make_view`.
    """
    return views.make_view(KINDS[name].writer, rules.critical_mass, rules.words, fitted)


def kind_name(name: str, rules: Rules | None = None) -> str:
    """Return the key of `KINDS` that `name` means. Raise a ValueError if it is unknown or does not suit `rules`."""
    name = one_of("observation", name, KINDS)
    if rules and KINDS[name].two_players_only:
        rules.require_two_players(f'observation="{name}"')
    return name


def could_show(name: str, rules: Rules, observations: np.ndarray) -> bool:
    """Return whether a batch of shape (n, *shape) holds only observations of this kind under these rules."""
    low, high = KINDS[name].bounds
    return bool(((low <= observations) & (observations <= high)).all()) and KINDS[name].could_show(rules, observations)


def read(rules: Rules, observations: np.ndarray) -> Contents:
    """Return the contents of the boards in a batch of observations, which may be flattened.

    No two kinds have the same size, so the size identifies the kind.
    """
    kinds = {name: kind for name, kind in KINDS.items() if rules.players == 2 or not kind.two_players_only}
    shapes = {name: kind.shape(rules) for name, kind in kinds.items()}
    for name in kinds:
        if observations.shape == shapes[name] and could_show(name, rules, observations[None]):
            raise ValueError("this is one observation, and a batch is needed: pass observation[None]")
    for name, kind in kinds.items():
        if kind.read and observations.shape[1:] in (shapes[name], (math.prod(shapes[name]),)):
            batch = observations.reshape(-1, *shapes[name])
            if not could_show(name, rules, batch):
                raise ValueError(
                    f'{rules} cannot show these as observation="{name}": check the rules, and undo any normalising'
                )
            return kind.read(batch)
    readable = " or ".join(f"{name} of shape {shapes[name]}" for name, kind in kinds.items() if kind.read)
    raise ValueError(f"expected a batch of {readable}, not an array of shape {observations.shape}")


def is_settled(rules: Rules, orbs: np.ndarray, owners: np.ndarray) -> bool:
    """Return whether the explosions have ended on every board.

    They end when every cell is below its critical mass, or when only one player is left. `orbs` and `owners` have the
    shape (n, cells).
    """
    unstable = (orbs >= rules.critical_mass.ravel()).any(axis=1)
    owned = orbs[unstable] > 0
    unstable_owners = owners[unstable]
    # A board has a single owner if the lowest and the highest owner of its occupied cells are the same.
    lowest_owner = unstable_owners.min(axis=1, where=owned, initial=127)  # 127 is the largest int8
    highest_owner = unstable_owners.max(axis=1, where=owned, initial=-1)
    return bool((lowest_owner == highest_owner).all())
