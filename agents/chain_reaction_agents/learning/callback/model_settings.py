"""The arguments of a model and of its environment, by which a plot tells runs apart."""

import enum
import inspect
import os
from typing import Any

from chain_reaction_env.episodes.batch import ARGUMENTS

_INCIDENTAL = {"verbose", "tensorboard_log", "stats_window_size", "policy_kwargs", "device"}
_SCHEDULES = {"learning_rate", "clip_range", "clip_range_vf"}


def settings_of(model: Any, steps: int, callbacks: list[Any]) -> dict[str, str]:
    names = inspect.signature(type(model)).parameters.keys() - _INCIDENTAL
    found = {name: getattr(model, name, None) for name in names} | model.policy_kwargs
    for name in ARGUMENTS.keys() - {"max_episode_steps"}:
        found[name] = model.get_env().get_attr(name, 0)[0]
    found |= {"num_envs": model.n_envs, "steps": steps, "callbacks": callbacks}
    for name in found.keys() & _SCHEDULES:
        schedule = found[name]
        if callable(schedule):
            found[name] = [schedule(1), schedule(0)]
    return {name: _described(value) for name, value in found.items()}


def _described(value: Any) -> str:
    """Text that is the same in every process: an object gives only the name of its class."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_described, value))}]"
    plain = value is None or isinstance(value, str | int | float | enum.Enum | os.PathLike)
    return str(value) if plain else getattr(value, "__name__", type(value).__name__)
