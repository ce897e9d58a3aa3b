"""A learner's opponents in JAX.

The `random` agent and JAX networks run on the JAX device, such as a GPU. All other agents run on the host, which means
on the CPU and outside JAX. A `row` is a position, packed into one array as `rows.py` describes.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..agents.random_agent import RandomAgent
from ..agents.sampling import valid_temperature
from ..agents.specs import prepare
from ..episodes.opponents import is_pool, pool_members
from ..game.interface import Interface
from ..game.observations import kind_name
from .game import Game
from .host import HostAgent

# A function `mover(row, noise, wanted, weights)` that returns a move. `noise` holds two random uint32 numbers, and only
# a `JaxOpponent` uses `weights`. Under `vmap`, every game in the batch calls the function, even when it is not this
# opponent's turn. So `wanted` says whether the game will use the move.
MoveFunction = Callable[[jax.Array, jax.Array, Any, Any], jax.Array]


@dataclass(frozen=True, eq=False)
class JaxOpponent:
    """An opponent for `make_gymnax` whose moves are chosen by a JAX network, on the device.

    Args:
        network: A function of the weights and one observation, which has its planes on the last axis. It returns a
            score for each cell, or a distribution that has `logits`. If it returns a tuple, the first item is used.
        weights: The initial value of `params.opponent_weights`, which can then change without compiling again.
        temperature: At 0 the opponent plays the legal move with the highest score. Above 0 it samples from the softmax
            of the scores divided by this number.
        observation: The kind of observation that the network takes. By default it is the learner's kind.

    Example:
        >>> import jax.numpy as jnp
        >>> opponent = JaxOpponent(lambda weights, planes: (planes @ weights).ravel(), jnp.zeros(7), temperature=1)
    """

    network: Callable[[Any, jax.Array], Any]
    weights: Any = None
    temperature: float = 0
    observation: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.network):
            raise ValueError(f"network must be a function of weights and an observation, not {self.network!r:.80}")
        valid_temperature(self.temperature)

    def move(self, game: Game, kind: str, row: jax.Array, noise: jax.Array, wanted: Any, weights: Any) -> jax.Array:
        """Return the network's move in the position `row` of `game`. The environment calls this method.

        `kind` is the kind of observation, `noise` holds two random uint32 numbers, and `wanted` says whether the move
        will be used. `weights` comes from the environment's parameters.
        """
        output = self.network(weights, game.observe(row, kind, wanted))
        if isinstance(output, tuple):
            output = output[0]
        logits = getattr(output, "logits", output)  # a distribution keeps its scores in `logits`
        scores = jnp.ravel(logits).astype(jnp.float32)
        if len(scores) != game.rules.cells:
            raise ValueError(
                f"a JaxOpponent's network must give a score for each of the {game.rules.cells} cells, and gave "
                f"{len(scores)}: return the logits of one observation, alone or first in a tuple"
            )
        if self.temperature:
            # Adding Gumbel noise and taking the maximum samples from the softmax.
            key = jax.random.wrap_key_data(noise, impl="threefry2x32")
            scores = scores / self.temperature + jax.random.gumbel(key, scores.shape, jnp.float32)
        # Illegal moves get -inf. `nan_to_num` makes the other scores finite, so a legal move is always chosen.
        scores = jnp.where(game.mask(row), jnp.nan_to_num(scores), -jnp.inf)
        return scores.argmax().astype(jnp.int32)


class Opponents:
    """The agents that an environment's `opponent` argument names.

    The argument is one agent, or a pool from which each episode draws a member. A pool is a sequence of agents, or a
    mapping of agents to their relative chances of being drawn.
    """

    def __init__(self, opponent: Any, game: Game, interface: Interface, threads: int) -> None:
        members, chances = pool_members(opponent)
        self._move_functions = [_move_function(member, game, interface, threads) for member in members]
        cumulative = np.cumsum(chances)
        # The limits cut the range from 0 to 1 into an interval for each member. For example, the chances 1 and 3 give
        # the single limit 0.25.
        self._limits = (cumulative[:-1] / cumulative[-1]).astype(np.float32)
        self._is_pool = is_pool(opponent)
        network_weights = [member.weights if isinstance(member, JaxOpponent) else None for member in members]
        # A pool has a list with each member's network weights. A single opponent's weights are not put in a list.
        self.weights = network_weights if self._is_pool else network_weights[0]

    def draw_member(self, noise: jax.Array) -> jax.Array:
        """Draw an episode's opponent with the random number `noise`, and return its index in the pool."""
        # Make a uniform number in [0, 1) from the top 24 bits, which a float32 holds exactly.
        fraction = (noise >> 8).astype(jnp.float32) / 2**24
        return jnp.count_nonzero(self._limits <= fraction).astype(jnp.int32)

    def move(self, index: jax.Array, row: jax.Array, noise: jax.Array, wanted: Any, weights: Any) -> jax.Array:
        """Return the move of the pool's member `index` in the position `row`."""
        weights = self.weights if weights is None else weights
        if not self._is_pool:
            return self._move_functions[0](row, noise, wanted, weights)
        cell = jnp.int32(0)
        for member, (choose, member_weights) in enumerate(zip(self._move_functions, weights, strict=True)):
            is_asked = wanted & (index == member)
            cell = jnp.where(is_asked, choose(row, noise, is_asked, member_weights), cell)
        return cell


def _move_function(member: Any, game: Game, interface: Interface, threads: int) -> MoveFunction:
    if isinstance(member, JaxOpponent):
        kind = kind_name(member.observation or interface.observation, game.rules)
        return functools.partial(member.move, game, kind)
    if isinstance(member, jax.stages.Wrapped):  # a function that `jax.jit` has wrapped
        raise ValueError(
            "a JAX function cannot be called from the host: pass JaxOpponent(network, weights), "
            "whose network(weights, observation) gives a score for each cell"
        )
    agent = prepare(member, game.rules)
    if type(agent) is RandomAgent:
        return functools.partial(_random_move, game)
    return HostAgent(agent, interface, threads).move


def _random_move(game: Game, row: jax.Array, noise: jax.Array, wanted: Any, weights: Any) -> jax.Array:
    return game.random_move(row, noise[0])  # one of the two random numbers is enough
