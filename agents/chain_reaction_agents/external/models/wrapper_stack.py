"""Showing positions to a model through the wrappers that its environment had in training.

The wrappers are put around a `StateEnv`, an environment that plays no moves and just shows a given state. Then
`reset()` gives what the model would see at its first turn, and `step()` gives what it would see at later turns.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from chain_reaction_env.game.interface import Interface
from chain_reaction_env.game.state import State
from chain_reaction_env.wrappers import MaskInObservation

Wrap = Callable[[Any], Any]  # puts a wrapper, of Gymnasium or of Stable-Baselines3, around an environment

# The vector wrappers that remember nothing of earlier turns
_FORGETFUL = "VecNormalize", "VecTransposeImage", "VecMonitor", "VecMaskInObservation"


class StateEnv(gymnasium.Env[np.ndarray, Any]):
    """An environment that plays no moves, and only shows the observation of its `state`."""

    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        self.rules = interface.rules
        self.observation_space, self.action_space = interface.spaces()
        self.state = State.initial(self.rules)
        self.action: Any = None  # the last action that came through the wrappers

    def action_masks(self) -> np.ndarray:
        return self.state.action_mask()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        info = {"action_mask": self.action_masks(), "seat": self.state.player, "illegal_move": False, "opponent": 0}
        return self.state.observation(kind=self.interface.observation), info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.action = action
        observation, info = self.reset()  # this only shows `self.state`, and changes nothing
        reward, terminated, truncated = 0.0, False, False
        return observation, reward, terminated, truncated, info


class WrapperStack:
    """The wrappers of one game. Each game needs its own, since a wrapper may remember earlier turns."""

    def __init__(self, interface: Interface, wraps: Sequence[Wrap]) -> None:
        self.inner = StateEnv(interface)
        self._wraps = wraps
        self._game_so_far: list[tuple[State, int | None]] = []  # the arguments of each call of `see()` in this game
        env: Any = self.inner
        for wrap in wraps:
            env = wrap(env)
        self.env = as_vec_env(env)
        self.layers = list(layers(self.env))
        if not self.layers or self.layers[-1] is not self.inner:
            raise ValueError(f"wrap(env) must return that env inside its wrappers, not {env!r:.80}")
        self.has_memory = any(map(_may_remember, self.layers))
        for layer in self.layers:
            _freeze_statistics(layer)

    def see(self, state: State, last_action: int | None = None) -> Any:
        """The wrapped observation of `state`, as a batch of one.

        `last_action` is the model's own previous move, or None at its first turn.
        """
        self.inner.state = state
        if last_action is None:
            self._game_so_far = [(state, None)]
            return self.env.reset()
        self._game_so_far.append((state, last_action))
        seen, *_ = self.env.step(np.array([last_action]))
        if self.inner.action != last_action:
            raise ValueError("a wrapper changes the model's actions: pass a function (observation, mask) -> action")
        return seen

    def __reduce__(self) -> tuple[Any, ...]:
        """Some wrappers cannot be pickled, so a copy builds its own wrappers and shows them the game so far."""
        # Unpickling calls `WrapperStack(*arguments)`, and then `__setstate__(self._game_so_far)`.
        arguments = self.inner.interface, self._wraps
        return WrapperStack, arguments, self._game_so_far

    def __setstate__(self, game_so_far: list[tuple[State, int | None]]) -> None:
        for state, last_action in game_so_far:
            self.see(state, last_action)


def layers(env: Any) -> Iterator[Any]:
    """Yield the wrappers from the outside in, and then the environment. In a `DummyVecEnv`, follow the first game."""
    while env is not None:
        yield env
        attributes = getattr(env, "__dict__", {})
        if "envs" in attributes:
            env = attributes["envs"][0]
        elif "venv" in attributes:
            env = attributes["venv"]
        else:
            env = attributes.get("env")


def is_vector_wrapper(layer: Any) -> bool:
    """Whether `layer` is a `VecEnvWrapper` of Stable-Baselines3."""
    return "venv" in vars(layer)


def as_vec_env(env: Any) -> Any:
    """`env` as a Stable-Baselines3 `VecEnv`."""
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv([lambda: env]) if isinstance(env, gymnasium.Env) else env


def concatenate(observations: Sequence[Any]) -> Any:
    """Join batches of observations, which are either arrays or dicts of arrays."""
    if isinstance(observations[0], dict):
        return {key: concatenate([batch[key] for batch in observations]) for key in observations[0]}
    return np.concatenate(observations)


def _freeze_statistics(layer: Any) -> None:
    """Stop a normalising wrapper from updating its statistics, which a match must not change."""
    if isinstance(layer, gymnasium.wrappers.NormalizeObservation):
        layer.update_running_mean = False
    elif "obs_rms" in vars(layer):  # as in a `VecNormalize`
        layer.training = False


def _may_remember(layer: Any) -> bool:
    """Whether a wrapper's observations may depend on earlier turns, and not only on the current position."""
    if isinstance(layer, MaskInObservation):
        return False
    if isinstance(layer, gymnasium.Wrapper):
        has_own_step = type(layer).step not in (gymnasium.Wrapper.step, gymnasium.ObservationWrapper.step)
        has_own_reset = type(layer).reset not in (gymnasium.Wrapper.reset, gymnasium.ObservationWrapper.reset)
        return has_own_step or has_own_reset
    return is_vector_wrapper(layer) and type(layer).__name__ not in _FORGETFUL
