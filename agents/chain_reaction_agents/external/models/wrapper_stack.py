"""Showing positions to a model through the wrappers that it was trained behind.

A `StateEnv` is an environment that only presents the state that it is handed. With the training's wrappers around
it, `reset` gives what the model saw at the start of a game, and `step` what it saw at each later turn.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from chain_reaction_env.game.interface import Interface
from chain_reaction_env.game.state import State

Wrap = Callable[[Any], Any]  # puts a wrapper, of Gymnasium or of Stable-Baselines3, around an environment


class StateEnv(gymnasium.Env[np.ndarray, Any]):
    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        self.rules = interface.rules
        self.observation_space, self.action_space = interface.spaces()
        self.state = State.initial(self.rules)
        self.action: Any = None  # the last one to get through the wrappers

    def action_masks(self) -> np.ndarray:
        return self.state.action_mask()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        info = {"action_mask": self.action_masks(), "seat": self.state.player, "illegal_move": False, "opponent": 0}
        return self.state.observation(kind=self.interface.observation), info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.action = action
        observation, info = self.reset()
        return observation, 0.0, False, False, info


class WrapperStack:
    """One game's own wrappers."""

    def __init__(self, interface: Interface, wraps: Sequence[Wrap]) -> None:
        env = StateEnv(interface)
        self.inner = env
        self._wraps = wraps
        self._shown = list[tuple[State, int | None]]()
        for wrap in wraps:
            env = wrap(env)
        self.env = vectorised(env)
        self.layers = list(layers(self.env))
        if self.layers[-1:] != [self.inner]:
            raise ValueError(f"wrap(env) must return that env inside its wrappers, not {env!r:.80}")
        self.has_memory = any(map(_may_remember, self.layers))
        for layer in self.layers:  # a match must not move the statistics
            if isinstance(layer, gymnasium.wrappers.NormalizeObservation):
                layer.update_running_mean = False
            elif "obs_rms" in vars(layer):
                layer.training = False

    def see(self, state: State, last_action: int | None = None) -> Any:
        """The observation, as a batch of one. `last_action` is the model's own, or None at its first turn."""
        self.inner.state = state
        self._shown[0 if last_action is None else len(self._shown) :] = [(state, last_action)]
        seen = self.env.reset() if last_action is None else self.env.step(np.array([last_action]))[0]
        if last_action is not None and self.inner.action != last_action:
            raise ValueError("a wrapper changes the model's actions: pass a function (observation, mask) -> action")
        return seen

    def __reduce__(self) -> tuple[Any, ...]:
        """Wrappers do not all survive pickling, so a copy makes its own and shows them the game so far."""
        return WrapperStack, (self.inner.interface, self._wraps), self._shown

    def __setstate__(self, shown: list[tuple[State, int | None]]) -> None:
        for turn in shown:
            self.see(*turn)


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the environment. Of a `DummyVecEnv`, the first game's."""
    while env is not None:
        yield env
        inside = getattr(env, "__dict__", {})
        env = inside["envs"][0] if "envs" in inside else inside.get("venv", inside.get("env"))


def vectorised(env: Any) -> Any:
    """`env` as a Stable-Baselines3 `VecEnv`."""
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv([lambda: env]) if isinstance(env, gymnasium.Env) else env


def concatenate(observations: Sequence[Any]) -> Any:
    if isinstance(observations[0], dict):
        return {key: concatenate([each[key] for each in observations]) for key in observations[0]}
    return np.concatenate(observations)


def _may_remember(layer: Any) -> bool:
    """Whether a wrapper may show more than the present position."""
    if isinstance(layer, gymnasium.Wrapper) and "mask_keys" not in vars(layer):
        plain = gymnasium.Wrapper, gymnasium.ObservationWrapper
        return not all(any(getattr(type(layer), m) is getattr(kind, m) for kind in plain) for m in ("step", "reset"))
    forgetful = "VecNormalize", "VecTransposeImage", "VecMonitor", "VecMaskInObservation"
    return "venv" in vars(layer) and type(layer).__name__ not in forgetful
