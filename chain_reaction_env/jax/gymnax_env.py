"""The game behind gymnax's interface. gymnax holds Gymnasium back, so this works without it too."""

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
    """What may change from step to step without compiling again."""

    max_steps_in_episode: int
    opponent_weights: Any = None  # of a `JaxOpponent`. For a pool, a list with an item for each member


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
        """For this object alone. JAX would keep a static `self` for ever, and with it an opponent's process."""
        self._reset = jax.jit(self._reset_once)
        self._step = jax.jit(self._step_and_go_on)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_reset", "_step")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._compile()

    @property
    def default_params(self) -> EnvParams:
        return self._params

    @property
    def num_actions(self) -> int:
        return self.rules.cells

    def action_space(self, params: EnvParams | None = None) -> Any:
        return spaces.Discrete(self.rules.cells)

    def observation_space(self, params: EnvParams | None = None) -> Any:
        shape = (*self._interface.shape[-2:], *self._interface.shape[:-2])
        return spaces.Box(*KINDS[self._interface.observation].bounds, shape, self._interface.dtype.type)

    def reset(self, key: jax.Array, params: EnvParams | None = None) -> tuple[jax.Array, EnvState]:
        return self._reset(key, params)

    def step(self, key: jax.Array, state: EnvState, action: Any, params: EnvParams | None = None) -> Step:
        """After an episode's last step, the observation, the state and the mask are those of the next episode.

        gymnax's own would begin and observe a new episode at every step, and so double the host's work.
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
        state = self._episodes.begin(key, params.opponent_weights)
        return self.get_obs(state), state

    def step_env(
        self, key: jax.Array, state: EnvState, action: Any, params: EnvParams
    ) -> tuple[jax.Array, EnvState, jax.Array, jax.Array, Info]:
        """A step that begins no new episode."""
        state, outcome = self._episodes.step(key, state, action, params.opponent_weights)
        info = self._info(state, outcome) | {"action_mask": self.action_mask(state) | outcome.terminated}
        return self.get_obs(state), state, outcome.reward, outcome.terminated, info

    def get_obs(self, state: EnvState, params: EnvParams | None = None, key: jax.Array | None = None) -> jax.Array:
        return self._observe(state, True)

    def is_terminated(self, state: EnvState, params: EnvParams) -> jax.Array:
        """Whether it is won on the board. A forfeit leaves the board as it was, and only its step tells of it."""
        return rows.is_over(state.row)

    def is_truncated(self, state: EnvState, params: EnvParams) -> jax.Array:
        out_of_moves = (state.plies >= self._episodes.max_moves) & ~rows.is_over(state.row)
        return out_of_moves | (state.time >= params.max_steps_in_episode)

    def action_mask(self, state: Any) -> jax.Array:
        """(..., cells) bool, for one state or a batch, which may be a wrapper's. All true once the game has ended."""
        state = _unwrapped(state)
        if jnp.ndim(state.time):
            return jax.vmap(self.action_mask)(state)
        return self._game.mask(state.row) | ~self._episodes.is_under_way(state)

    def positions(self, states: Any) -> Positions:
        """One state or a batch, flattened, as the package's agents take them. It cannot run under `jit`."""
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
    while not isinstance(state, EnvState):
        state = state.env_state
    return state
