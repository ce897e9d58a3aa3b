"""The opponents in a batch of games: either one agent, or a pool from which each episode draws an agent."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import BatchAgent
from ..agents.handling import is_model, module_of
from ..agents.per_game import RemoteAgent
from ..agents.random_agent import RandomAgent
from ..agents.sources import is_spec
from ..agents.specs import as_batch_agent, prepare
from ..game.rules import Rules
from ..kernels.episodes import LINEUP
from ..kernels.runner import CALLER, RANDOM
from ..plumbing.checks import whole, within

MAX_MEMBERS = 10_000
_MAX_WEIGHT = 1e300  # small enough that the sum of a pool's weights cannot overflow


class Lineup(NamedTuple):
    """The opponents of a batch, in the form that the compiled code in `kernels/episodes.py` takes."""

    table: np.ndarray  # a row for each member of each pool: its entry in `Pool.limits`, and who makes its moves
    first_rows: np.ndarray  # for each game, the row of `table` at which its pool begins
    without_opponent: np.ndarray  # for each game, whether the caller plays every seat
    agents: list[BatchAgent]  # the members that Python must ask for moves
    pooled: bool  # whether any pool has several members


class Pool:
    """The agents in an environment's `opponent` argument, which are called the pool's members.

    `given` is that argument: an agent, None, a sequence of agents, or a mapping of agents to weights. `slots` is the
    number of games that each member must be able to follow at once (see `BatchAgent.with_slots`).
    """

    def __init__(self, given: Any, rules: Rules, slots: int) -> None:
        self._given = _copy_container(given)
        self._slots = slots
        self.has_no_opponent = given is None  # whether there is no opponent, so that the caller plays every side
        members, weights = pool_members(given)
        cumulative = np.cumsum(weights)
        # An episode draws a random 32-bit number, and gets the first member whose limit is above that number. For
        # example, the weights 1 and 3 give the limits 2**32 / 4 and 2**32.
        self.limits = np.ceil(cumulative / cumulative[-1] * 2**32)
        self.members: list[BatchAgent | None] = [None]
        if not self.has_no_opponent:
            self.members = [prepare(member, rules).with_slots(slots) for member in members]

    @property
    def given(self) -> Any:
        """The value of `opponent`, as it was when the pool was made."""
        return _copy_container(self._given)

    def seed(self, seed: int) -> bool:
        """Seed the members that may have their own random generators. Return whether there were any.

        A member is seeded by making it again. This is possible only if it was given as a spec (a name or a path).
        """
        changed = False
        for i, (spec, member) in enumerate(zip(as_list(self._given), self.members, strict=True)):
            if member is None or not is_spec(spec):
                continue
            if isinstance(member, RemoteAgent):
                self.members[i] = member.make_again(seed).with_slots(self._slots)
                changed = True
            elif member.one_by_one:  # such an agent calls a user's object, which may have its own generator
                self.members[i] = as_batch_agent(spec, seed).with_slots(self._slots)
                changed = True
        return changed

    def close(self) -> None:
        """Release the processes of the members that were given as `.py` files."""
        self.members = [
            member.without_process() if isinstance(member, RemoteAgent) else member for member in self.members
        ]


class Pools:
    """The pools of a batch of games. Each game has one pool, and games may share a pool."""

    def __init__(self, games: int, rules: Rules, slots: int) -> None:
        self._rules = rules
        self._slots = slots
        self._pools: list[Pool] = []
        self._pool_of = np.zeros(games, np.int64)  # each game's index into `_pools`
        self._empty_pool = Pool(None, rules, slots)

    def given(self, game: int) -> Any:
        """Return one game's opponent, in the form in which it was given."""
        return self._pools[self._pool_of[game]].given

    def all_given(self) -> list[Any]:
        return [pool.given for pool in self._pools]

    def assign(self, opponent: Any, games: Sequence[int] | np.ndarray) -> None:
        """Make a pool from `opponent`, and give it to `games`."""
        pools = [*self._pools, Pool(opponent, self._rules, self._slots)]
        self._pool_of[games] = len(pools) - 1
        # Drop the pools that no game uses any more, and renumber the rest.
        used, self._pool_of = np.unique(self._pool_of, return_inverse=True)
        self._pools = [pools[index] for index in used]

    def seed(self, seed: int) -> bool:
        """Seed every pool. Return whether any member was replaced."""
        changed = [pool.seed(seed) for pool in self._pools]  # a list, so that `any` cannot skip a pool
        return any(changed)

    def close(self) -> None:
        for pool in self._pools:
            pool.close()

    def line_up(self, sitting_out: bool) -> Lineup:
        """Describe the pools for the compiled code. If `sitting_out` is true, no game gets an opponent."""
        pools = [self._empty_pool] * len(self._pools) if sitting_out else self._pools
        table, first_rows, agents = _build_table(pools)
        has_no_opponent = np.array([pool.has_no_opponent for pool in pools])
        pooled = any(len(pool.members) > 1 for pool in pools)
        return Lineup(table, first_rows[self._pool_of], has_no_opponent[self._pool_of], agents, pooled)


def is_pool(given: Any) -> bool:
    return isinstance(given, Mapping | Sequence | np.ndarray) and not isinstance(given, str | bytes)


def as_list(given: Any) -> list[Any]:
    """Return a list of a pool's agents, or a list of one agent if `given` is not a pool."""
    return list(given) if is_pool(given) else [given]


def _copy_container(given: Any) -> Any:
    """Return the same agents, in a container that no other code can change."""
    if isinstance(given, Mapping):
        return dict(given)
    if is_pool(given) and not isinstance(given, tuple):
        return list(given)
    return given


def pool_members(given: Any) -> tuple[list[Any], list[float]]:
    """Return the agents as they were given, and their checked weights."""
    if not is_pool(given):
        return [given], [1]
    whole("the number of opponents in a pool", len(given), 1, MAX_MEMBERS)
    stated = given.values() if isinstance(given, Mapping) else [1] * len(given)
    weights = [within("an opponent's weight", weight, 0, _MAX_WEIGHT) for weight in stated]
    if not any(weights):
        raise ValueError("every opponent of the pool has the weight 0: give at least one a positive weight")
    return list(given), weights


def share_networks(given: Any, memo: dict[int, Any]) -> None:
    """Stop `deepcopy` from copying an opponent's networks, by marking them in its `memo` as already copied.

    PyTorch cannot copy a network that is being trained.
    """
    for member in as_list(given):
        if is_model(member) or module_of(member) is not None:
            memo[id(member)] = member


def _build_table(pools: list[Pool]) -> tuple[np.ndarray, np.ndarray, list[BatchAgent]]:
    """Return `Lineup.table`, the row at which each pool begins in it, and the agents that Python must ask for moves."""
    agents: list[BatchAgent] = []

    def index_or_code(member: BatchAgent | None) -> int:
        """Return the member's index in `agents`, or a special code if Python need not ask the member for moves."""
        if member is None:
            return CALLER  # there is no opponent, so the environment's caller moves
        if type(member) is RandomAgent:
            return RANDOM  # the compiled code plays the random moves itself
        agents.append(member)
        return len(agents) - 1

    rows: list[tuple[float, int]] = []
    first_rows = []
    for pool in pools:
        first_rows.append(len(rows))
        rows += zip(pool.limits, map(index_or_code, pool.members), strict=True)
    return np.array(rows, LINEUP), np.array(first_rows), agents
