"""Reading the wrappers off the environment of a live Stable-Baselines3 model, to put them around a `StateEnv`.

The libraries' own are made anew. A user's is never called, since it may write logs or keep statistics.
"""

import functools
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
from .wrapper_stack import Wrap, WrapperStack, concatenate, layers, vectorised

# These leave observations and actions as they are.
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
# These are made again from their arguments.
_REMADE = {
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
_LIBRARIES = ("gymnasium", "stable_baselines3", "sb3_contrib", "chain_reaction_env")


def is_readable(venv: Any) -> bool:
    """Whether the model's environment is this game, and is still there to be asked."""
    if type(venv.unwrapped).__name__ == "SubprocVecEnv":
        is_ours = hasattr(venv.unwrapped.action_space, LABEL)
        return is_ours and not venv.unwrapped.closed and venv.get_attr("spec", 0)[0] is not None
    return type(list(layers(venv))[-1]).__name__ in ("ChainReactionEnv", "ChainReactionVecEnv")


def gymnasium_wraps(games: Any, interface: Interface, trusted: bool) -> list[Wrap]:
    """Those inside each game of an unwrapped `VecEnv`, from the inside out."""
    if type(games).__name__ == "SubprocVecEnv":
        listed = games.get_attr("spec", 0)[0].additional_wrappers
        return [_in_a_worker(each, games) for each in listed if _listed_name(each) not in _TRANSPARENT]
    stack = [layer for layer in layers(games) if isinstance(layer, gymnasium.Wrapper)][::-1]
    wraps: list[Wrap] = [
        functools.partial(_remade, type(layer), _arguments(layer), _learned(layer))
        for layer in stack
        if _library_name(layer) in _REMADE
    ]
    for layer in stack:
        if _library_name(layer) not in _REMADE | _TRANSPARENT and _may_change(layer) and not trusted:
            seen = games.buf_obs.get(None, games.buf_obs)
            if not (
                _shows(WrapperStack(interface, wraps), games, seen)
                or (not wraps and _fits_its_masks(games, interface, seen))
            ):
                raise _unknown(type(layer).__name__)
    return wraps


def vector_wraps(venv: Any, interface: Interface, inner: list[Wrap], last: Any, trusted: bool) -> list[Wrap]:
    """The `VecEnvWrapper`s, from the inside out. `last` is what came out of them last."""
    wraps = list[Wrap]()
    unknown = []
    for layer in reversed([layer for layer in layers(venv) if "venv" in vars(layer)]):
        name = _library_name(layer)
        if name == "VecNormalize":
            wraps += [functools.partial(_normalised, type(layer), layer.__getstate__())] if layer.norm_obs else []
        elif name == "VecFrameStack":
            stacker = layer.stacked_obs
            wraps.append(functools.partial(around_vector, type(layer), stacker.n_stack, _channel_order(stacker)))
        elif name == "VecMaskInObservation":
            wraps.append(functools.partial(MaskInObservation, keys=layer.mask_keys))
        elif name in ("VecTransposeImage", "VecExtractDictObs"):
            wraps.append(functools.partial(around_vector, type(layer), vars(layer).get("skip", vars(layer).get("key"))))
        elif name not in _TRANSPARENT and not trusted:
            unknown.append(type(layer).__name__)
    if unknown and not _shows(WrapperStack(interface, inner + wraps), venv, last):
        raise _unknown(unknown[0])
    return wraps


def lend_statistics(statistics: Any, env: Any) -> Any:
    """Give a `NormalizeObservation` that the user has made anew what the one in training has learned."""
    for layer in layers(env):
        if isinstance(layer, wrappers.NormalizeObservation) and layer.obs_rms.count < 1:
            layer.obs_rms = statistics
    return env


def around_vector(kind: type, *arguments: Any) -> Any:
    *settings, env = arguments
    return kind(vectorised(env), *settings)


def _may_change(layer: gymnasium.Wrapper) -> bool:
    """Whether a user's wrapper has a `step` or a `reset` of its own. It is refused if it declares a change."""
    spaces = [(each.observation_space, each.action_space) for each in (layer, layer.env)]
    if isinstance(layer, gymnasium.ObservationWrapper | gymnasium.ActionWrapper) or spaces[0] != spaces[1]:
        raise _unknown(type(layer).__name__)
    plain = gymnasium.Wrapper.step, gymnasium.RewardWrapper.step
    return type(layer).step not in plain or type(layer).reset is not gymnasium.Wrapper.reset


def _shows(stack: WrapperStack, venv: Any, seen: Any) -> bool:
    """Whether the games, as they stand, look through `stack` alone just as they were `seen`."""
    plain = concatenate([stack.see(state) for state in venv.get_attr("state")])
    if stack.has_memory and isinstance(seen, np.ndarray) and seen.shape == plain.shape:
        frame = stack.inner.interface.shape  # of a stack, only the newest can be compared
        by_columns = seen.shape[1:-1] == frame[:-1]
        plain, seen = (
            a[..., -frame[-1] :] if by_columns else a.reshape(len(a), -1)[:, -np.prod(frame) :] for a in (plain, seen)
        )
    return data_equivalence(plain, dict(seen) if isinstance(seen, dict) else seen)


def _fits_its_masks(games: Any, interface: Interface, seen: np.ndarray) -> bool:
    """For games that the user has played on since: whether a `DummyVecEnv`'s last observations go with its infos."""
    masks = [info.get("action_mask") for info in np.where(games.buf_dones, games.reset_infos, games.buf_infos)]
    if not interface.could_show(seen):
        return False
    readable = KINDS[interface.observation].read
    return not readable or np.array_equal(Positions.from_observations(interface.rules, seen).masks(), masks)


def _unknown(name: str) -> ValueError:
    return ValueError(
        f"the model was trained behind {name}, and what that shows it cannot be known. Pass "
        "make_agent(model, wrap=wrap), where wrap(env) returns env inside the observation wrappers of its "
        "training; wrap=lambda env: env if there were none"
    )


def _library_name(layer: Any) -> str:
    """Empty for a user's class, which may do anything whatever it is called."""
    return type(layer).__name__ if type(layer).__module__.partition(".")[0] in _LIBRARIES else ""


def _listed_name(listed: WrapperSpec) -> str:
    """The same of a wrapper that an environment's spec lists."""
    return listed.name if listed.entry_point.partition(".")[0] in _LIBRARIES else ""


def _arguments(layer: Any) -> dict[str, Any]:
    """A user's function is copied as it is now, with whatever it counts or logs in."""
    arguments = vars(layer)["_saved_kwargs"]
    try:
        return arguments | {"func": copy_with_closures(layer.func)} if "func" in arguments else arguments
    except Exception as error:
        raise _unknown(f"a function that cannot be copied ({error})") from None


def _learned(layer: Any) -> dict[str, Any]:
    """What a wrapper has beyond its arguments."""
    return {name: vars(layer)[name] for name in ("obs_rms", "max_timesteps") if name in vars(layer)}


def _remade(kind: type, arguments: dict[str, Any], learned: dict[str, Any], env: Any) -> Any:
    wrapper = kind(
        wrappers.TimeLimit(env, learned["max_timesteps"]) if "max_timesteps" in learned else env, **arguments
    )
    vars(wrapper).update(learned, env=env)  # without the limit that `TimeAwareObservation` insists on
    return wrapper


def _in_a_worker(listed: WrapperSpec, workers: Any) -> Wrap:
    """A wrapper cannot be fetched, since failing to pickle it would end the worker. Its plain attributes can."""
    name = _listed_name(listed)
    # The spec has a function as it was at the start, and not as it is now.
    if name not in _REMADE or listed.kwargs is None or "func" in listed.kwargs:
        raise _unknown(listed.name)
    learned = {"NormalizeObservation": ["obs_rms"], "TimeAwareObservation": ["max_timesteps"]}.get(name, [])
    attributes = {attribute: workers.get_attr(attribute, 0)[0] for attribute in learned}
    return functools.partial(_remade, pkgutil.resolve_name(listed.entry_point), listed.kwargs, attributes)


def _normalised(kind: Any, state: dict[str, Any], env: Any) -> Any:
    twin = kind.__new__(kind)
    twin.__setstate__(state)  # as `load` does. It shares the statistics, which go on changing in training
    twin.set_venv(vectorised(env))
    return twin


def _channel_order(stacker: Any) -> Any:
    if parts := getattr(stacker, "sub_stacked_observations", None):
        return {key: _channel_order(part) for key, part in parts.items()}
    return "first" if stacker.channels_first else "last"
