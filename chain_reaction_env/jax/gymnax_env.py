"""Chain Reaction as a gymnax environment, in which one learner plays an opponent.

Installing gymnax forces an older version of Gymnasium, so gymnax is optional. Without gymnax, the environment has no
base class, and uses Gymnasium's spaces.

A state's `row` is its position, packed into one array as `rows.py` describes. A seat is a player's number in the turn
order, and a ply is one player's move.
"""

import functools
import importlib.util
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from ..game.observations import KINDS
from ..game.positions import Positions
from . import rows
from .episodes import EnvState, Episodes, Outcome
from .states import Replaceable, pytree

if not TYPE_CHECKING and importlib.util.find_spec("gymnax"):
    from gymnax.environments import spaces
    from gymnax.environments.environment import Environment
else:
    from gymnasium import spaces

    Environment = object

Info = dict[str, jax.Array]
# What `step` returns: the observation, the state, the reward, `terminated`, `truncated` and the info
Step = tuple[jax.Array, EnvState, jax.Array, jax.Array, jax.Array, Info]


@pytree
class EnvParams(Replaceable):
    """The parameters that may change from step to step without causing a new compilation."""

    max_steps_in_episode: int
    # The network weights of a `JaxOpponent`. If episodes draw from several opponents, this is a list with an item for
    # each opponent.
    opponent_weights: Any = None


class ChainReactionGymnax(Environment):
    """The gymnax environment that `make_gymnax` returns. A step is a move by the learner and then the opponent."""

    name = "ChainReaction"

    def __init__(self, episodes: Episodes, observation: str, params: EnvParams) -> None:
        self.rules = episodes.game.rules
        self._episodes = episodes
        self._game = episodes.game
        self._params = params
        self._interface = self._game.interface(observation)
        self._compile()

    def _compile(self) -> None:
        """Wrap `reset` and `step` in `jax.jit` for this object alone.

        The usual way is to decorate the methods, with `self` as a static argument. But JAX's cache would then keep the
        environment for ever, so an opponent that runs in its own process would never be released.
        """
        self._reset = jax.jit(self._reset_with_defaults)
        self._step = jax.jit(self._step_with_autoreset)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_reset", "_step")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._compile()

    @property
    def default_params(self) -> EnvParams:
        """The parameters that `reset` and `step` use when they are given none."""
        return self._params

    @property
    def num_actions(self) -> int:
        """The number of actions, which is the number of cells."""
        return self.rules.cells

    def action_space(self, params: EnvParams | None = None) -> Any:
        """Return the action space, which has one action for each cell. `params` is ignored."""
        return spaces.Discrete(self.rules.cells)

    def observation_space(self, params: EnvParams | None = None) -> Any:
        """Return the observation space, with any planes on the last axis. `params` is ignored."""
        # (planes, rows, cols) becomes (rows, cols, planes), and (rows, cols) stays as it is.
        shape = (*self._interface.shape[-2:], *self._interface.shape[:-2])
        low, high = KINDS[self._interface.observation].bounds
        return spaces.Box(low, high, shape, self._interface.dtype.type)

    def reset(self, key: jax.Array, params: EnvParams | None = None) -> tuple[jax.Array, EnvState]:
        """Begin an episode with the random `key` and `params`, and return its first observation and state."""
        return self._reset(key, params)

    def step(self, key: jax.Array, state: EnvState, action: Any, params: EnvParams | None = None) -> Step:
        """Play `action` in `state` and let the opponent reply, using the random `key` and `params`.

        Return the observation, the state, the reward, `terminated`, `truncated` and the info. When an episode ends,
        the next episode begins at once. The observation, the state and the info's "action_mask" then belong to the new
        episode, and the info's "final_observation" is the last observation of the old episode.

        This method replaces gymnax's own `step`, which prepares a new episode at every step, in case the old one ends.
        That would double the work of computing features and most opponents' moves, which is done outside JAX.
        """
        return self._step(key, state, action, params)

    def _reset_with_defaults(self, key: jax.Array, params: EnvParams | None) -> tuple[jax.Array, EnvState]:
        return self.reset_env(key, params or self._params)

    def _step_with_autoreset(self, key: jax.Array, state: EnvState, action: Any, params: EnvParams | None) -> Step:
        params = params or self._params
        step_key, reset_key = jax.random.split(key)
        stepped, outcome = self._episodes.step(step_key, state, action, params.opponent_weights)
        truncated = self.is_truncated(stepped, params)
        ended = outcome.terminated | truncated
        # A fresh state is always computed, but is kept only if the game has ended. Where `wanted` is false, `begin`
        # skips its costly part, which is the opponent's first move.
        fresh = self._episodes.begin(reset_key, params.opponent_weights, wanted=ended)
        state = jax.tree.map(functools.partial(jnp.where, ended), fresh, stepped)  # `fresh if ended else stepped`
        observation = self.get_obs(state)
        info = self._info(stepped, outcome) | {
            "action_mask": self.action_mask(state),
            "terminated": outcome.terminated,
            "truncated": truncated,
            "final_observation": jnp.where(ended, self._observe(stepped, wanted=ended), observation),
        }
        return observation, state, outcome.reward, outcome.terminated, truncated, info

    def reset_env(self, key: jax.Array, params: EnvParams) -> tuple[jax.Array, EnvState]:
        """Begin an episode from `key` and `params`, and return its observation and state.

        `reset` is the compiled version of this method.
        """
        state = self._episodes.begin(key, params.opponent_weights)
        return self.get_obs(state), state

    def step_env(
        self, key: jax.Array, state: EnvState, action: Any, params: EnvParams
    ) -> tuple[jax.Array, EnvState, jax.Array, jax.Array, Info]:
        """Play `action` in `state` with `key` and `params`, as `step` does, but never begin a new episode.

        Return the observation, the state, the reward, `terminated` and the info.
        """
        state, outcome = self._episodes.step(key, state, action, params.opponent_weights)
        # An ended game's mask must be all true. If an illegal move ended the game, the board does not show that, so
        # `action_mask` alone is not enough.
        mask = self.action_mask(state) | outcome.terminated
        info = self._info(state, outcome) | {"action_mask": mask}
        return self.get_obs(state), state, outcome.reward, outcome.terminated, info

    def get_obs(self, state: EnvState, params: EnvParams | None = None, key: jax.Array | None = None) -> jax.Array:
        """Return the learner's observation of `state`. `params` and `key` are ignored."""
        return self._observe(state, wanted=True)

    def is_terminated(self, state: EnvState, params: EnvParams) -> jax.Array:
        """Return whether the game in `state` has been won on the board. `params` is ignored.

        This method cannot detect a forfeit, which is a loss by an illegal move, because the board stays unchanged. Only
        the step that plays the illegal move reports the forfeit, in its `terminated`.
        """
        return rows.is_over(state.row)

    def is_truncated(self, state: EnvState, params: EnvParams) -> jax.Array:
        """Return whether `state` has reached either `max_moves` with no winner, or the step limit in `params`."""
        out_of_moves = (state.plies >= self._episodes.max_moves) & ~rows.is_over(state.row)
        return out_of_moves | (state.time >= params.max_steps_in_episode)

    def action_mask(self, state: Any) -> jax.Array:
        """Return the legal moves in `state`, as a bool array of shape (..., cells).

        `state` is one state or a batch, and may come from a wrapper. The mask is all true once the game has ended.
        """
        state = _inner_state(state)
        is_batch = jnp.ndim(state.time) > 0
        if is_batch:
            return jax.vmap(self.action_mask)(state)
        return self._game.mask(state.row) | ~self._episodes.is_under_way(state)

    def positions(self, states: Any) -> Positions:
        """Return `states`, which is one state or a batch, as the `Positions` that this package's agents take.

        Any batch axes are flattened into one. This method cannot run under `jit`.
        """
        return rows.to_positions(self.rules, _inner_state(states).row)

    def _observe(self, state: EnvState, wanted: Any) -> jax.Array:
        """Return the learner's observation. If `wanted` is false, the work may be skipped, so ignore the result."""
        return self._game.observe(rows.seen_by(state.row, state.seat), self._interface.observation, wanted)

    def _info(self, state: EnvState, outcome: Outcome) -> Info:
        info = {"seat": state.seat, "opponent": state.opponent, "illegal_move": outcome.illegal_move}
        if self._episodes.opponents is None:
            # The learner plays both sides, so give each seat's reward. What the mover gains, the other seat loses.
            info["rewards"] = jnp.where(jnp.arange(2) == outcome.mover, outcome.game_reward, -outcome.game_reward)
        if self._episodes.shaping:
            info |= {"game_reward": outcome.game_reward, "is_success": outcome.game_reward > 0}
        return info


def _inner_state(state: Any) -> EnvState:
    """Return the `EnvState` inside the state of any number of gymnax wrappers."""
    while not isinstance(state, EnvState):
        state = state.env_state
    return state
