"""The game behind gymnax's interface. gymnax restricts Gymnasium's version, so this also works without gymnax."""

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
Step = tuple[jax.Array, EnvState, jax.Array, jax.Array, jax.Array, Info]


@pytree
class EnvParams(Replaceable):
    """The parameters that may change from step to step without causing a new compilation."""

    max_steps_in_episode: int
    opponent_weights: Any = None  # a `JaxOpponent`'s weights, or for a pool a list with an item for each member


class ChainReactionGymnax(Environment):
    """The gymnax environment that `make_gymnax` returns. A step is the learner's move and the opponent's reply."""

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

        If `self` were a static argument, JAX would keep it for ever, and an opponent's process with it.
        """
        self._reset = jax.jit(self._reset_once)
        self._step = jax.jit(self._step_and_go_on)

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
        shape = (*self._interface.shape[-2:], *self._interface.shape[:-2])
        return spaces.Box(*KINDS[self._interface.observation].bounds, shape, self._interface.dtype.type)

    def reset(self, key: jax.Array, params: EnvParams | None = None) -> tuple[jax.Array, EnvState]:
        """Begin an episode with the random `key` and `params`, and return its first observation and state."""
        return self._reset(key, params)

    def step(self, key: jax.Array, state: EnvState, action: Any, params: EnvParams | None = None) -> Step:
        """Play `action` in `state` and let the opponent reply, using the random `key` and `params`.

        Return the observation, the state, the reward, `terminated`, `truncated` and the info. After an episode's last
        step, the observation, the state and the mask belong to the next episode.

        This replaces gymnax's own `step`, which would begin and observe a new episode at every step, and so double the
        host's work.
        """
        return self._step(key, state, action, params)

    def _reset_once(self, key: jax.Array, params: EnvParams | None) -> tuple[jax.Array, EnvState]:
        return self.reset_env(key, params or self._params)

    def _step_and_go_on(self, key: jax.Array, state: EnvState, action: Any, params: EnvParams | None) -> Step:
        params = params or self._params
        step_key, reset_key = jax.random.split(key)
        last, outcome = self._episodes.step(step_key, state, action, params.opponent_weights)
        truncated = self.is_truncated(last, params)
        ended = outcome.terminated | truncated
        fresh = self._episodes.begin(reset_key, params.opponent_weights, ended)
        state = jax.tree.map(functools.partial(jnp.where, ended), fresh, last)
        observation = self.get_obs(state)
        info = self._info(last, outcome) | {
            "action_mask": self.action_mask(state),
            "terminated": outcome.terminated,
            "truncated": truncated,
            "final_observation": jnp.where(ended, self._observe(last, ended), observation),
        }
        return observation, state, outcome.reward, outcome.terminated, truncated, info

    def reset_env(self, key: jax.Array, params: EnvParams) -> tuple[jax.Array, EnvState]:
        """Begin an episode from `key` and `params`, and return its observation and state. `reset` compiles this."""
        state = self._episodes.begin(key, params.opponent_weights)
        return self.get_obs(state), state

    def step_env(
        self, key: jax.Array, state: EnvState, action: Any, params: EnvParams
    ) -> tuple[jax.Array, EnvState, jax.Array, jax.Array, Info]:
        """Play `action` in `state` with `key` and `params`, as `step` does, but never begin a new episode.

        Return the observation, the state, the reward, `terminated` and the info.
        """
        state, outcome = self._episodes.step(key, state, action, params.opponent_weights)
        info = self._info(state, outcome) | {"action_mask": self.action_mask(state) | outcome.terminated}
        return self.get_obs(state), state, outcome.reward, outcome.terminated, info

    def get_obs(self, state: EnvState, params: EnvParams | None = None, key: jax.Array | None = None) -> jax.Array:
        """Return the learner's observation of `state`. `params` and `key` are ignored."""
        return self._observe(state, True)

    def is_terminated(self, state: EnvState, params: EnvParams) -> jax.Array:
        """Return whether the game in `state` has been won on the board. `params` is ignored.

        A forfeit leaves the board unchanged, so only the step in which it happens reports it.
        """
        return rows.is_over(state.row)

    def is_truncated(self, state: EnvState, params: EnvParams) -> jax.Array:
        """Return whether `state` has reached the limit of plies without a winner, or the limit of steps in `params`."""
        out_of_moves = (state.plies >= self._episodes.max_moves) & ~rows.is_over(state.row)
        return out_of_moves | (state.time >= params.max_steps_in_episode)

    def action_mask(self, state: Any) -> jax.Array:
        """Return the legal moves in `state`, as a bool array of shape (..., cells).

        `state` is one state or a batch, and may come from a wrapper. The mask is all true once the game has ended.
        """
        state = _unwrapped(state)
        if jnp.ndim(state.time):
            return jax.vmap(self.action_mask)(state)
        return self._game.mask(state.row) | ~self._episodes.is_under_way(state)

    def positions(self, states: Any) -> Positions:
        """Return `states`, which is one state or a batch, as the flat `Positions` that this package's agents take.

        This method cannot run under `jit`.
        """
        return rows.to_positions(self.rules, _unwrapped(states).row)

    def _observe(self, state: EnvState, wanted: Any) -> jax.Array:
        return self._game.observe(rows.seen_by(state.row, state.seat), self._interface.observation, wanted)

    def _info(self, state: EnvState, outcome: Outcome) -> Info:
        info = {"seat": state.seat, "opponent": state.opponent, "illegal_move": outcome.illegal_move}
        if self._episodes.opponents is None:
            info["rewards"] = jnp.where(jnp.arange(2) == outcome.mover, outcome.game_reward, -outcome.game_reward)
        if self._episodes.shaping:
            info |= {"game_reward": outcome.game_reward, "is_success": outcome.game_reward > 0}
        return info


def _unwrapped(state: Any) -> EnvState:
    """Return the `EnvState` inside the state of any number of gymnax wrappers."""
    while not isinstance(state, EnvState):
        state = state.env_state
    return state
