"""Reading the wrappers from the environment of a live Stable-Baselines3 model, to put them around a `StateEnv`.

A live model is one that is in memory with its environment. A `StateEnv` (see wrapper_stack.py) plays no moves, and just
shows a given position. Inside the training's wrappers, it shows that position as the model saw positions in training.

Wrappers from Gymnasium, Stable-Baselines3 and this project are rebuilt around the `StateEnv`. A user's own wrapper is
never rebuilt or called, since it may write logs or keep statistics.

Below, `venv` is the model's vector environment, and `games` is that environment without its vector wrappers. A `Wrap`
is a function that puts one wrapper around an environment. An `Interface` holds the rules and the kind of observation.
A "layer" is one of the nested wrappers, or the environment inside them all.
"""

import functools
import math
import pkgutil
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import WrapperSpec
from gymnasium.utils.env_checker import data_equivalence

from chain_reaction_env.game.interface import LABEL, Interface
from chain_reaction_env.game.observations import KINDS
from chain_reaction_env.game.positions import Positions
from chain_reaction_env.wrappers import MaskInObservation

from .copies import copy_with_closures
from .wrapper_stack import Wrap, WrapperStack, as_vec_env, concatenate, is_vector_wrapper, layers

# These wrappers leave observations and actions unchanged.
_TRANSPARENT = {
    "ActionMasker",
    "Autoreset",
    "ClipReward",
    "HumanRendering",
    "Monitor",
    "NormalizeReward",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
    "TransformReward",
    "VecCheckNan",
    "VecMonitor",
    "VecVideoRecorder",
}
# These wrappers are built again from their arguments.
_REBUILT = {
    "DelayObservation",
    "DtypeObservation",
    "FilterObservation",
    "FlattenObservation",
    "FrameStackObservation",
    "MaskInObservation",
    "NormalizeObservation",
    "RescaleObservation",
    "ReshapeObservation",
    "TimeAwareObservation",
    "TransformObservation",
}
# The arguments alone are not enough to rebuild these wrappers. The named attribute must be copied too.
_EXTRA_STATE = {"NormalizeObservation": "obs_rms", "TimeAwareObservation": "max_timesteps"}
_LIBRARIES = ("gymnasium", "stable_baselines3", "sb3_contrib", "chain_reaction_env")
FIRST_GAME = 0  # `venv.get_attr(name, FIRST_GAME)` reads an attribute from just that game, and returns a list of one


def is_readable(venv: Any) -> bool:
    """Whether the model's environment is Chain Reaction, and any worker processes that run it are still open."""
    games = venv.unwrapped
    if not _is_in_workers(games):
        *_, innermost = layers(venv)
        return type(innermost).__name__ in ("ChainReactionEnv", "ChainReactionVecEnv")
    # The games are in other processes. Our environments are recognised by the attribute LABEL on their action space.
    if not hasattr(games.action_space, LABEL) or games.closed:
        return False
    [spec] = venv.get_attr("spec", FIRST_GAME)  # Gymnasium's record of how the game was made, which lists its wrappers
    return spec is not None


def gymnasium_wraps(games: Any, interface: Interface, trusted: bool) -> list[Wrap]:
    """The Gymnasium wrappers around each game of an unwrapped `VecEnv`, from the inside out.

    Unless `trusted` is set, a user's own wrappers are accepted only if a check shows that they change no observations.
    """
    if _is_in_workers(games):
        [spec] = games.get_attr("spec", FIRST_GAME)
        changing = [
            wrapper_spec
            for wrapper_spec in spec.additional_wrappers
            if _library_name_in_spec(wrapper_spec) not in _TRANSPARENT
        ]
        return [_wrap_from_spec(wrapper_spec, games) for wrapper_spec in changing]

    wraps: list[Wrap] = []
    users_own = []
    for layer in reversed(list(layers(games))):
        name = _library_name(layer)
        if not isinstance(layer, gymnasium.Wrapper) or name in _TRANSPARENT:
            continue
        if name in _REBUILT:
            wraps.append(functools.partial(_rebuild_wrapper, type(layer), _arguments(layer), _extra_state(layer)))
        else:
            users_own.append(layer)
    for layer in users_own:
        needs_checking = _may_change_observations(layer) and not trusted
        if needs_checking and not _explains_observations(games, interface, wraps):
            raise _unknown_wrapper_error(type(layer).__name__)
    return wraps


def vector_wraps(venv: Any, interface: Interface, inner: list[Wrap], last: Any, trusted: bool) -> list[Wrap]:
    """The `VecEnvWrapper`s around `venv`, from the inside out. `last` is the model's latest batch of observations.

    `inner` holds the Gymnasium wrappers, which go inside these vector wrappers. Unless `trusted` is set, an unknown
    wrapper is accepted only if the known wrappers alone reproduce `last`.
    """
    wraps: list[Wrap] = []
    unknown = []
    for layer in reversed(list(layers(venv))):
        if not is_vector_wrapper(layer):
            continue
        name = _library_name(layer)
        if name == "VecNormalize":
            if layer.norm_obs:
                wraps.append(functools.partial(_rebuild_normaliser, type(layer), layer.__getstate__()))
        elif name == "VecFrameStack":
            stacker = layer.stacked_obs
            wraps.append(vector_wrap(type(layer), stacker.n_stack, _channel_order(stacker)))
        elif name == "VecMaskInObservation":
            wraps.append(functools.partial(MaskInObservation, keys=layer.mask_keys))
        elif name == "VecTransposeImage":
            wraps.append(vector_wrap(type(layer), layer.skip))
        elif name == "VecExtractDictObs":
            wraps.append(vector_wrap(type(layer), layer.key))
        elif name not in _TRANSPARENT and not trusted:
            unknown.append(type(layer).__name__)
    if unknown and not _reproduces(WrapperStack(interface, inner + wraps), venv, last):
        raise _unknown_wrapper_error(unknown[0])
    return wraps


def lend_statistics(statistics: Any, env: Any) -> Any:
    """Give the statistics from training to any `NormalizeObservation` in `env` that has none of its own yet."""
    for layer in layers(env):
        # A count below 1 means that the wrapper has seen no observations.
        if isinstance(layer, wrappers.NormalizeObservation) and layer.obs_rms.count < 1:
            layer.obs_rms = statistics
    return env


def vector_wrap(kind: type, *settings: Any) -> Wrap:
    """A function that puts the `VecEnvWrapper` `kind(env, *settings)` around an environment."""
    return functools.partial(_around_vector, kind, settings)


def _around_vector(kind: type, settings: tuple[Any, ...], env: Any) -> Any:
    return kind(as_vec_env(env), *settings)


def _is_in_workers(games: Any) -> bool:
    return type(games).__name__ == "SubprocVecEnv"


def _may_change_observations(layer: gymnasium.Wrapper) -> bool:
    """Whether a user's wrapper has its own `step` or `reset`, and so might change the observations.

    Raise ValueError if the wrapper's class or spaces already show that it changes observations or actions.
    """
    is_made_to_change = isinstance(layer, gymnasium.ObservationWrapper | gymnasium.ActionWrapper)
    has_other_observations = layer.observation_space != layer.env.observation_space
    has_other_actions = layer.action_space != layer.env.action_space
    if is_made_to_change or has_other_observations or has_other_actions:
        raise _unknown_wrapper_error(type(layer).__name__)
    has_own_step = type(layer).step not in (gymnasium.Wrapper.step, gymnasium.RewardWrapper.step)
    has_own_reset = type(layer).reset is not gymnasium.Wrapper.reset
    return has_own_step or has_own_reset


def _explains_observations(games: Any, interface: Interface, wraps: list[Wrap]) -> bool:
    """Whether the known `wraps` alone would give a `DummyVecEnv`'s last observations."""
    seen = games.buf_obs.get(None, games.buf_obs)  # An observation that is not a dict is stored under the key None.
    if _reproduces(WrapperStack(interface, wraps), games, seen):
        return True
    return not wraps and _agrees_with_masks(games, interface, seen)


def _reproduces(stack: WrapperStack, venv: Any, seen: Any) -> bool:
    """Whether passing the games' current positions through `stack` gives exactly the observations in `seen`."""
    expected = concatenate([stack.see(state) for state in venv.get_attr("state")])
    if isinstance(seen, dict):
        seen = dict(seen)  # it may be an OrderedDict
    elif stack.has_memory and isinstance(seen, np.ndarray) and seen.shape == expected.shape:
        # The wrappers may join several turns' observations, or "frames". Only the newest frame is compared.
        frame_shape = stack.inner.interface.shape
        expected = _newest_frame(expected, frame_shape)
        seen = _newest_frame(seen, frame_shape)
    return data_equivalence(expected, seen)


def _newest_frame(stacked: np.ndarray, frame_shape: tuple[int, ...]) -> np.ndarray:
    """The newest frame of each observation in a batch. Older frames cannot be worked out from the current position."""
    is_stacked_on_last_axis = stacked.shape[1:-1] == frame_shape[:-1]
    if is_stacked_on_last_axis:
        return stacked[..., -frame_shape[-1] :]
    # The frames are stacked on the first axis, so the newest frame is the end of each flattened observation.
    flat = stacked.reshape(len(stacked), -1)
    return flat[:, -math.prod(frame_shape) :]


def _agrees_with_masks(games: Any, interface: Interface, seen: np.ndarray) -> bool:
    """Whether a `DummyVecEnv`'s last observations agree with the action masks in its infos.

    This is the fallback for `_reproduces`. That check fails if the user has played further moves since the observations
    were made, because the games are then in other positions.
    """
    if not interface.could_show(seen):
        return False
    if not KINDS[interface.observation].read:  # a position cannot be rebuilt from this kind of observation
        return True
    # A game that has just ended was reset, so its observation belongs with the info from that reset.
    infos = np.where(games.buf_dones, games.reset_infos, games.buf_infos)
    masks = [info.get("action_mask") for info in infos]
    positions = Positions.from_observations(interface.rules, seen)
    return np.array_equal(positions.masks(), masks)


def _unknown_wrapper_error(name: str) -> ValueError:
    return ValueError(
        f"the model was trained with {name}, whose effect on its observations is unknown. Pass "
        "make_agent(model, wrap=wrap), where wrap(env) returns env inside the observation wrappers of its "
        "training; wrap=lambda env: env if there were none"
    )


def _library_name(layer: Any) -> str:
    """The layer's class name, or "" if the class is a user's. A user's class may do anything, whatever its name."""
    return type(layer).__name__ if type(layer).__module__.partition(".")[0] in _LIBRARIES else ""


def _library_name_in_spec(wrapper_spec: WrapperSpec) -> str:
    """Like `_library_name`, for a wrapper in an `EnvSpec`, Gymnasium's record of how an environment was made."""
    return wrapper_spec.name if wrapper_spec.entry_point.partition(".")[0] in _LIBRARIES else ""


def _arguments(layer: Any) -> dict[str, Any]:
    """The arguments that a wrapper was made with.

    If the argument "func" holds a user's function, it is copied together with any counters or logs that it uses.
    """
    arguments = vars(layer)["_saved_kwargs"]
    if "func" not in arguments:
        return arguments
    try:
        return arguments | {"func": copy_with_closures(layer.func)}
    except Exception as error:
        raise _unknown_wrapper_error(f"a function that cannot be copied ({error})") from None


def _extra_state(layer: Any) -> dict[str, Any]:
    """The state that a wrapper holds in addition to its arguments."""
    return {name: vars(layer)[name] for name in _EXTRA_STATE.values() if name in vars(layer)}


def _rebuild_wrapper(kind: type, arguments: dict[str, Any], extra_state: dict[str, Any], env: Any) -> Any:
    """Build a wrapper of the class `kind` around `env`, and give it the state in `extra_state`."""
    inside = env
    # `TimeAwareObservation` can be built only around an environment with a time limit.
    if "max_timesteps" in extra_state:
        inside = wrappers.TimeLimit(env, extra_state["max_timesteps"])
    wrapper = kind(inside, **arguments)
    vars(wrapper).update(extra_state)
    vars(wrapper)["env"] = env  # bypasses the `TimeLimit`, if one was added above
    return wrapper


def _wrap_from_spec(wrapper_spec: WrapperSpec, workers: Any) -> Wrap:
    """A function that rebuilds one of a worker process's wrappers from its spec.

    The wrapper itself is not fetched, since a failure to pickle it would end the worker. Its plain attributes are safe
    to fetch.
    """
    name = _library_name_in_spec(wrapper_spec)
    # A "func" argument is refused, because the function's state may have changed since the spec recorded it.
    if name not in _REBUILT or wrapper_spec.kwargs is None or "func" in wrapper_spec.kwargs:
        raise _unknown_wrapper_error(wrapper_spec.name)
    extra_state = {}
    if name in _EXTRA_STATE:
        attribute = _EXTRA_STATE[name]
        [value] = workers.get_attr(attribute, FIRST_GAME)
        extra_state[attribute] = value
    return functools.partial(
        _rebuild_wrapper, pkgutil.resolve_name(wrapper_spec.entry_point), wrapper_spec.kwargs, extra_state
    )


def _rebuild_normaliser(kind: Any, state: dict[str, Any], env: Any) -> Any:
    """Put a `VecNormalize` with the given state around `env`, in the same way as `VecNormalize.load`."""
    twin = kind.__new__(kind)
    # The twin shares the original's statistics, which change during training.
    twin.__setstate__(state)
    twin.set_venv(as_vec_env(env))
    return twin


def _channel_order(stacker: Any) -> Any:
    """The axis on which a `VecFrameStack` stacks, "first" or "last". Dict observations have an axis for each key."""
    if parts := getattr(stacker, "sub_stacked_observations", None):
        return {key: _channel_order(part) for key, part in parts.items()}
    return "first" if stacker.channels_first else "last"
