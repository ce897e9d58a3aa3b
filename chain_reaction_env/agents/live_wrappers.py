"""Reading the wrappers off the environment of a live Stable-Baselines3 model, to put them around a `Stage`."""

import copy
import functools
import random
import re
from typing import Any

import gymnasium
from gymnasium import wrappers
from gymnasium.utils.env_checker import data_equivalence

from ..game.interface import Interface
from ..game.state import State
from ..wrappers import MaskInObservation
from .stage import Lens, Wrap, layers, vectorised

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
_TRIAL_TURNS = 60


class UnknownWrapper(ValueError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"the model was trained behind {name}, and what that shows it cannot be known. Pass "
            "make_agent(model, wrap=wrap), where wrap(env) returns env inside the observation wrappers of its "
            "training; wrap=lambda env: env if there were none"
        )


def is_readable(venv: Any) -> bool:
    """Whether the model's environment is this game, and is still there to be asked."""
    base = venv.unwrapped
    if type(base).__name__ == "SubprocVecEnv":
        return not base.closed and "<ChainReactionEnv" in base.env_method("__str__", indices=0)[0]
    return type(list(layers(base))[-1]).__name__ in ("ChainReactionEnv", "ChainReactionVecEnv")


def gymnasium_wraps(venv: Any, interface: Interface) -> list[Wrap]:
    """Those inside each game of a `VecEnv`, from the inside out."""
    if type(venv.unwrapped).__name__ == "SubprocVecEnv":
        names = re.findall(r"<(\w+)", venv.env_method("__str__", indices=0)[0].partition("<ChainReactionEnv")[0])
        return [_in_a_worker(name, venv.unwrapped) for name in reversed(names) if name not in _TRANSPARENT]
    wraps: list[Wrap] = []
    for layer in reversed([layer for layer in layers(venv) if isinstance(layer, gymnasium.Wrapper)]):
        if _library_name(layer) in _REMADE:
            wraps.append(functools.partial(_remade, type(layer), vars(layer)["_saved_kwargs"], _learned(layer)))
        elif _library_name(layer) not in _TRANSPARENT and not _only_changes_rewards(layer):
            _require_transparent(layer, interface, wraps)
    return wraps


def vector_wraps(venv: Any, interface: Interface, inner: list[Wrap], trusted: bool) -> list[Wrap]:
    """The `VecEnvWrapper`s, from the inside out. If the others are `trusted`, they are taken to be transparent."""
    wraps: list[Wrap] = []
    for layer in reversed([layer for layer in layers(venv) if "venv" in vars(layer)]):
        name = _library_name(layer)
        if name == "VecNormalize":
            wraps += [normalised_like(layer)] if layer.norm_obs else []
        elif name == "VecFrameStack":
            stacker = layer.stacked_obs
            wraps.append(functools.partial(_vector, type(layer), stacker.n_stack, _channel_order(stacker)))
        elif name == "VecMaskInObservation":
            wraps.append(functools.partial(MaskInObservation, keys=layer.mask_keys))
        elif name in ("VecTransposeImage", "VecExtractDictObs"):
            wraps.append(functools.partial(_vector, type(layer), layer.skip if "skip" in vars(layer) else layer.key))
        elif name not in _TRANSPARENT and not trusted:
            _require_transparent(layer, interface, [*inner, *wraps, vectorised])
    return wraps


def normalised_like(vec_normalize: Any) -> Wrap:
    return functools.partial(_normalised, type(vec_normalize), vec_normalize.__getstate__())


def lend_statistics(venv: Any) -> Wrap:
    """Gives a `NormalizeObservation` that the user has made anew what the one in training has learned."""
    return functools.partial(_lend, venv.get_attr("obs_rms", 0)[0] if venv.has_attr("obs_rms") else None)


def _lend(statistics: Any, env: Any) -> Any:
    for layer in layers(env):
        if statistics and isinstance(layer, wrappers.NormalizeObservation) and layer.obs_rms.count < 1:
            layer.obs_rms = statistics
    return env


def _library_name(layer: Any) -> str:
    """Empty for a user's class, which may do anything whatever it is called."""
    return type(layer).__name__ if type(layer).__module__.partition(".")[0] in _LIBRARIES else ""


def _only_changes_rewards(layer: Any) -> bool:
    return type(layer).step is gymnasium.RewardWrapper.step and type(layer).reset is gymnasium.RewardWrapper.reset


def _learned(layer: Any) -> dict[str, Any]:
    """What a wrapper has beyond its arguments."""
    return {name: vars(layer)[name] for name in ("obs_rms", "max_timesteps") if name in vars(layer)}


def _remade(kind: type, arguments: dict[str, Any], learned: dict[str, Any], env: Any) -> Any:
    if "max_timesteps" in learned:  # it insists on a limit below it
        env = _Endless(env, learned["max_timesteps"])
    wrapper = kind(env, **arguments)
    vars(wrapper).update(learned)
    return wrapper


class _Endless(wrappers.TimeLimit):
    def step(self, action: Any) -> Any:
        return self.env.step(action)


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
    if (
        name == "FrameStackObservation"
        and (arguments := fetch("stack_size", "padding_type"))["padding_type"] != "_custom"
    ):
        return functools.partial(_remade, wrappers.FrameStackObservation, arguments, {})
    raise UnknownWrapper(name)


def _normalised(kind: Any, state: dict[str, Any], env: Any) -> Any:
    twin = kind.__new__(kind)
    twin.__setstate__(state)  # as `load` does. It shares the statistics, which go on changing in training
    twin.set_venv(vectorised(env))
    return twin


def _vector(kind: type, *arguments: Any) -> Any:
    *settings, env = arguments
    return kind(vectorised(env), *settings)


def _channel_order(stacker: Any) -> Any:
    if parts := getattr(stacker, "sub_stacked_observations", None):
        return {key: _channel_order(part) for key, part in parts.items()}
    return "first" if stacker.channels_first else "last"


def _require_transparent(layer: Any, interface: Interface, inner: list[Wrap]) -> None:
    """Try a copy of an unknown wrapper on random games. It must hand on every observation and action unchanged."""

    def twin(env: Any) -> Any:
        return copy.deepcopy(layer, {id(vars(layer).get("venv") or layer.env): env})

    rng, state, action = random.Random(0), State.initial(interface.rules), None
    try:
        if isinstance(layer, gymnasium.ObservationWrapper | gymnasium.ActionWrapper):
            raise ValueError("it exists to change them")
        inside, outside = Lens(interface, inner), Lens(interface, [*inner, twin])
        for _ in range(_TRIAL_TURNS):
            if not data_equivalence(inside.see(state, action), outside.see(state, action), exact=True):
                raise ValueError(f"it changes the observation of {state!r}")
            state = state.play(action := rng.choice(state.legal_moves()))
            if state.winner is not None:
                state, action = State.initial(interface.rules), None
    except Exception as error:
        raise UnknownWrapper(type(layer).__name__) from error
