"""Reading the wrappers off the environment of a live Stable-Baselines3 model, to put them around a `Stage`.

The libraries' own are made anew. A user's is never called, since it may write logs or keep statistics.
"""

import functools
import re
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.utils.env_checker import data_equivalence

from ..game.interface import Interface
from ..wrappers import MaskInObservation
from .stage import Lens, Wrap, concatenate, layers, vectorised

# These leave observations and actions as they are.
_TRANSPARENT = {
    "ActionMasker", "Autoreset", "ClipReward", "HumanRendering", "Monitor", "NormalizeReward", "OrderEnforcing",
    "PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "TimeLimit", "TransformReward",
    "VecCheckNan", "VecMonitor", "VecVideoRecorder",
}  # fmt: skip
# These are made again from their arguments.
_REMADE = {
    "DelayObservation", "DtypeObservation", "FilterObservation", "FlattenObservation", "FrameStackObservation",
    "MaskInObservation", "NormalizeObservation", "RescaleObservation", "ReshapeObservation", "TimeAwareObservation",
    "TransformObservation",
}  # fmt: skip
_LIBRARIES = ("gymnasium", "stable_baselines3", "sb3_contrib", "chain_reaction_env")


def is_readable(venv: Any) -> bool:
    """Whether the model's environment is this game, and is still there to be asked."""
    if type(venv.unwrapped).__name__ == "SubprocVecEnv":
        return not venv.unwrapped.closed and "<ChainReactionEnv" in venv.env_method("__str__", indices=0)[0]
    return type(list(layers(venv))[-1]).__name__ in ("ChainReactionEnv", "ChainReactionVecEnv")


def gymnasium_wraps(games: Any, interface: Interface) -> list[Wrap]:
    """Those inside each game of an unwrapped `VecEnv`, from the inside out."""
    if type(games).__name__ == "SubprocVecEnv":
        names = re.findall(r"<(\w+)", games.env_method("__str__", indices=0)[0].partition("<ChainReactionEnv")[0])
        return [_in_a_worker(name, games) for name in reversed(names) if name not in _TRANSPARENT]
    stack = [layer for layer in layers(games) if isinstance(layer, gymnasium.Wrapper)][::-1]
    wraps: list[Wrap] = [
        functools.partial(_remade, type(layer), vars(layer)["_saved_kwargs"], _learned(layer))
        for layer in stack
        if _library_name(layer) in _REMADE
    ]
    for layer in (layer for layer in stack if _library_name(layer) not in _REMADE | _TRANSPARENT):
        seen, infos = (
            games.buf_obs.get(None, games.buf_obs),
            np.where(games.buf_dones, games.reset_infos, games.buf_infos),
        )
        # Unless the user has played on since, the games are still where `games` last saw them.
        still = np.array_equal([info.get("action_mask") for info in infos], games.env_method("action_masks"))
        _require_transparent(layer, Lens(interface, wraps), games, seen if still else None)
        if games.buf_infos[0] and not wraps and not interface.could_show(seen):
            raise _unknown(type(layer).__name__)
    return wraps


def vector_wraps(venv: Any, interface: Interface, inner: list[Wrap], last: Any) -> list[Wrap]:
    """The `VecEnvWrapper`s, from the inside out. `last` is what came out of them last, or None to trust them."""
    wraps, unknown = list[Wrap](), []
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
            wraps.append(
                functools.partial(around_vector, type(layer), layer.skip if "skip" in vars(layer) else layer.key)
            )
        elif name not in _TRANSPARENT and last is not None:
            unknown.append(layer)
    for layer in unknown:
        _require_transparent(layer, Lens(interface, inner + wraps), venv, last)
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


def _require_transparent(layer: Any, without: Lens, venv: Any, seen: Any) -> None:
    """It must declare no change, and what was `seen` through it must be what the games show `without` it."""
    inside = vars(layer).get("venv") or layer.env
    changes = isinstance(layer, gymnasium.ObservationWrapper | gymnasium.ActionWrapper)
    if changes or (layer.observation_space, layer.action_space) != (inside.observation_space, inside.action_space):
        raise _unknown(type(layer).__name__)
    if seen is not None and not without.has_memory:
        plain = concatenate([without.see(state) for state in venv.get_attr("state")])
        if not data_equivalence(plain, seen if isinstance(plain, np.ndarray) else dict(seen)):
            raise _unknown(type(layer).__name__)


def _unknown(name: str) -> ValueError:
    return ValueError(
        f"the model was trained behind {name}, and what that shows it cannot be known. Pass "
        "make_agent(model, wrap=wrap), where wrap(env) returns env inside the observation wrappers of its "
        "training; wrap=lambda env: env if there were none"
    )


def _library_name(layer: Any) -> str:
    """Empty for a user's class, which may do anything whatever it is called."""
    return type(layer).__name__ if type(layer).__module__.partition(".")[0] in _LIBRARIES else ""


def _learned(layer: Any) -> dict[str, Any]:
    """What a wrapper has beyond its arguments."""
    return {name: vars(layer)[name] for name in ("obs_rms", "max_timesteps") if name in vars(layer)}


def _remade(kind: type, arguments: dict[str, Any], learned: dict[str, Any], env: Any) -> Any:
    wrapper = kind(
        wrappers.TimeLimit(env, learned["max_timesteps"]) if "max_timesteps" in learned else env, **arguments
    )
    vars(wrapper).update(learned, env=env)  # without the limit that `TimeAwareObservation` insists on
    return wrapper


def _in_a_worker(name: str, workers: Any) -> Wrap:
    """A wrapper cannot be fetched, since failing to pickle it would end the worker. Its plain attributes can."""

    def fetch(*names: str) -> dict[str, Any]:
        return {name: workers.get_attr(name, 0)[0] for name in names}

    if name == "FlattenObservation":
        return wrappers.FlattenObservation
    if name == "MaskInObservation":
        return functools.partial(MaskInObservation, keys=fetch("mask_keys")["mask_keys"])
    if name == "NormalizeObservation":
        return functools.partial(_remade, wrappers.NormalizeObservation, fetch("epsilon"), fetch("obs_rms"))
    if name == "FrameStackObservation" and "_custom" not in (given := fetch("stack_size", "padding_type")).values():
        return functools.partial(_remade, wrappers.FrameStackObservation, given, {})
    raise _unknown(name)


def _normalised(kind: Any, state: dict[str, Any], env: Any) -> Any:
    twin = kind.__new__(kind)
    twin.__setstate__(state)  # as `load` does. It shares the statistics, which go on changing in training
    twin.set_venv(vectorised(env))
    return twin


def _channel_order(stacker: Any) -> Any:
    if parts := getattr(stacker, "sub_stacked_observations", None):
        return {key: _channel_order(part) for key, part in parts.items()}
    return "first" if stacker.channels_first else "last"
