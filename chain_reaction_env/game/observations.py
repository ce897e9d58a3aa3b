"""The kinds of observation. Whatever needs to know about one asks `KINDS`."""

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

# Each cell's orbs, and how many turns after the observer its owner moves. Both are (n, cells).
Contents = tuple[np.ndarray, np.ndarray]


class Kind(NamedTuple):
    writer: Callable[..., None]  # of `kernels/views.py`
    dtype: type
    bounds: tuple[float, float]
    shape: Callable[[Rules], tuple[int, ...]]
    could_show: Callable[[Rules, np.ndarray], bool]  # whether these rules can give a batch that is within the bounds
    read: Callable[[np.ndarray], Contents] | None  # the way back, if there is one
    two_players_only: bool
    features: int = 0  # how many it has, if it is made of them


def _read_planes(planes: np.ndarray) -> Contents:
    flags = planes[:, :-1].reshape(len(planes), planes.shape[1] - 1, planes.shape[2] * planes.shape[3])
    turns_later, fewer = np.divmod(np.arange(flags.shape[1]), 3)
    orbs = ((fewer + 1).astype(np.float32) @ flags).astype(np.int8)
    turns_later = (turns_later.astype(np.float32) @ flags).astype(np.int8)
    return orbs, turns_later


def _read_board(boards: np.ndarray) -> Contents:
    boards = boards.reshape(len(boards), boards.shape[1] * boards.shape[2]).astype(np.int8)
    return np.abs(boards), (boards < 0).astype(np.int8)


def _could_be_planes(rules: Rules, planes: np.ndarray) -> bool:
    flags = planes[:, :-1]
    masses = planes[:, -1]
    one_a_cell = (flags == flags.astype(bool)).all() and (flags.sum(axis=1) <= 1).all()
    return bool(one_a_cell and (masses == rules.critical_mass / 4).all() and settled(rules, *_read_planes(planes)))


def _could_be_boards(rules: Rules, boards: np.ndarray) -> bool:
    return bool((boards == boards.astype(np.int8)).all() and settled(rules, *_read_board(boards)))


def _could_be_features(rules: Rules, seen: np.ndarray) -> bool:
    """Features do not give their position back. But they count whole things, and some follow from others."""
    legal = seen[:, features.NAMES.index("legal")]
    masses = seen[:, features.NAMES.index("mass")]
    count = dict(zip(feature_names("features"), seen.swapaxes(0, 1) * rules.cells / columns.UNITS, strict=True))
    first_board = np.array([count[name] for name in features.NAMES if name.startswith("move_")])
    goes_on = legal.astype(bool) & (count["wins"] + count["loses"] == 0)
    lead_lost = count["reply_takes"] + (count["reply_takes"] > 0)  # with the orb that the reply adds
    own_orbs = [sum(count[f"{board}_their_threat_{n}"] for n in ("orbs", "spared")) for board in ("move", "reply")]
    own_cells = sum(count[f"reply_my_{level}"] for level in ("loaded", "two_short", "three_short"))
    return bool(
        (legal == legal.astype(bool)).all()
        and (masses == legal * rules.critical_mass / 4).all()
        and np.allclose(first_board, first_board.round(), atol=0.01)
        and np.allclose((count["move_lead"] - lead_lost)[goes_on], count["reply_lead"][goes_on], atol=0.01)
        and np.array([*own_orbs, own_cells])[:, goes_on].all()
    )


def _read_features_v2(seen: np.ndarray) -> Contents:
    return _read_board(seen[:, features.BOARD])


def _could_be_features_v2(rules: Rules, seen: np.ndarray) -> bool:
    """Exactly: they must be the features of the board that they hold."""
    boards = seen[:, features.BOARD]
    if not could_show("board", rules, boards):
        return False
    orbs, turns_later = _read_board(boards)
    bitboards = np.zeros(len(seen), rules.dtype)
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
    """Name the planes of an observation of features.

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
    """(n, ...): what the mover of each stored position is shown."""
    kind = KINDS[name]
    out: np.ndarray = np.empty((len(bitboards), *kind.shape(rules)), kind.dtype)
    if kind.features:
        feature_writer(rules, kind.features, "planes first").write(bitboards, out)
    else:
        views.observations(view_of(name, rules), rules.grid, bitboards, out)
    return out


@functools.cache
def view_of(name: str, rules: Rules, fitted: bool = False) -> np.ndarray:
    """What tells a kernel how to write this kind: see `views.make_view`."""
    return views.make_view(KINDS[name].writer, rules.critical_mass, rules.words, fitted)


def kind_name(name: str, rules: Rules | None = None) -> str:
    """The key of `KINDS` that a user means. ValueError if there is none, or if `rules` cannot have it."""
    name = one_of("observation", name, KINDS)
    if rules and KINDS[name].two_players_only:
        rules.require_two_players(f'observation="{name}"')
    return name


def could_show(name: str, rules: Rules, observations: np.ndarray) -> bool:
    """Whether a batch, (n, *shape), holds nothing but observations of this kind under these rules."""
    low, high = KINDS[name].bounds
    return bool(((low <= observations) & (observations <= high)).all()) and KINDS[name].could_show(rules, observations)


def read(rules: Rules, observations: np.ndarray) -> Contents:
    """What a batch shows, flattened or not. No two kinds have the same size, so that says which it is."""
    kinds = {name: kind for name, kind in KINDS.items() if rules.players == 2 or not kind.two_players_only}
    shapes = {name: kind.shape(rules) for name, kind in kinds.items()}
    if any(observations.shape == shapes[name] and could_show(name, rules, observations[None]) for name in kinds):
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


def settled(rules: Rules, orbs: np.ndarray, owners: np.ndarray) -> bool:
    """Whether no cell is about to explode, but on boards that one player has wholly taken."""
    unstable = (orbs >= rules.critical_mass.ravel()).any(axis=1)
    owned = orbs[unstable] > 0
    owners = owners[unstable]
    return bool((owners.min(axis=1, where=owned, initial=127) == owners.max(axis=1, where=owned, initial=-1)).all())
