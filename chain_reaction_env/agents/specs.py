"""Agent specs: "name", "name:key=value,..." or the path of a saved agent.

Names come from the entry-point group `chain_reaction.agents`, and the loaders of saved agents, by file
suffix, from `chain_reaction.agent_files`. So this package imports no agent, and other packages can add theirs.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import re
import zipfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from ..game.rules import Rules
from ..plumbing.checks import valid_seed
from ..plumbing.forks import torch_made_safe
from .adapters import batched
from .base import Agent, AnyAgent, BatchAgent
from .models import ModelAgent, is_model
from .sampling import Careless

_NAMES, _FILES = "chain_reaction.agents", "chain_reaction.agent_files"
_EPSILON = "epsilon"


@functools.cache
def _entry_points(group: str) -> dict[str, metadata.EntryPoint]:
    return {entry.name.lower(): entry for entry in metadata.entry_points(group=group)}


def agent_names() -> list[str]:
    return sorted(_entry_points(_NAMES))


def built_in(spec: str) -> str:
    """`spec`, written so that no file of that name in the working folder can make it ambiguous."""
    return spec if ":" in spec else f"{spec}:"


def is_spec(agent: object) -> bool:
    return isinstance(agent, str | os.PathLike)


def make_agent(spec: AnyAgent, seed: int | None = None, **parameters: Any) -> Agent:
    """The agent that `spec` names. A model or a function is wrapped, so the result has `select_move`.

    `parameters` are those that a spec lists. Every agent takes `epsilon`, its chance of a random move. A model
    also takes `temperature`, `wrap`, `rules`, `transfer` and `frozen`.
    """
    return _build(spec, seed, parameters)[0]


def as_batch_agent(spec: AnyAgent, seed: int | None = None) -> BatchAgent:
    """A spec or any kind of agent object, ready to be asked in batches."""
    agent, name = _build(spec, seed, {})
    ready = batched(agent)
    if is_spec(spec):
        ready.name = name
    return ready


def prepare(spec: AnyAgent, rules: Rules, seed: int | None = None) -> BatchAgent:
    """`as_batch_agent`, for an agent that must play `rules`."""
    ready = as_batch_agent(spec, seed)
    ready.own_rules()  # a model that cannot tell its own must not be taken for one of these
    ready.check_rules(rules)
    return ready


def fingerprint(spec: AnyAgent) -> str:
    """A short hash that changes with the spec's meaning and with the contents of the file that it names."""
    recipe = _recipe(spec, {})
    saved = recipe.file.read_bytes() if recipe.file else b""
    return hashlib.sha256(recipe.name.encode() + saved).hexdigest()[:10]


class _Recipe(NamedTuple):
    name: str  # the spec's tidy form
    factory: Callable[..., Any]
    parameters: dict[str, Any]
    file: Path | None


@torch_made_safe()
def _build(spec: AnyAgent, seed: int | None, extra: dict[str, Any]) -> tuple[Agent, str]:
    name, factory, parameters, _ = _recipe(spec, extra)
    takes, seed = inspect.signature(factory).parameters, None if seed is None else valid_seed(seed)
    epsilon = None if _EPSILON in takes else parameters.pop(_EPSILON, None)
    try:
        agent = factory(**parameters, **({"seed": seed} if "seed" in takes else {}))
        if epsilon is not None:
            agent = Careless(batched(agent), epsilon, seed)
        elif isinstance(agent, type) or not isinstance(agent, Agent):
            agent = batched(agent)
    except ValueError as error:
        if not is_spec(spec):
            raise
        raise ValueError(f"agent {name!r}: {error}") from None
    if isinstance(agent, BatchAgent) and (is_spec(spec) or extra):
        agent.name = name
    return agent, name


def _recipe(spec: Any, extra: dict[str, Any]) -> _Recipe:
    factory: Callable[..., Any]
    file, listed = None, ""
    if not is_spec(spec):
        name = str(getattr(spec, "name", getattr(spec, "__name__", type(spec).__name__)))
        factory = functools.partial(ModelAgent.of, spec) if is_model(spec) else lambda: spec
    elif saved := _saved_agent(spec):
        name, listed, file = saved
        factory = functools.partial(_entry_points(_FILES)[_kind(file)].load(), file)
    else:
        name, _, listed = (part.strip() for part in str(spec).partition(":"))
        factory = _named(name := name.lower(), spec)
    parameters = _parameters(name, factory, listed, extra)
    tidy = ",".join(f"{key}={value}" for key, value in parameters.items() if not callable(value)).lower()
    return _Recipe(f"{name}:{tidy}" if tidy else name, factory, parameters, file)


def _saved_agent(spec: Any) -> tuple[str, str, Path] | None:
    """The path as written, the parameters after it and the file, unless the spec is an agent's name."""
    text = os.fspath(spec).strip()
    parts = re.fullmatch(r"(.+?)\s*(?::([^/\\:]*))?", text, re.DOTALL)
    if not parts:
        return None
    name, listed = parts[1], parts[2]
    # Stable-Baselines3 adds ".zip" to the name that `save` is given, and a run's folder stands for its agent.
    file = next(
        filter(Path.is_file, (Path(name + added).expanduser() for added in ("", ".zip", "/agent.safetensors"))), None
    )
    if name.lower() in _entry_points(_NAMES) and isinstance(spec, str):
        if file and listed is None and zipfile.is_zipfile(file):
            raise ValueError(
                f"{name!r} is both a built-in agent and the saved model {file}: "
                f"write './{file}' for the model, or '{name}:' for the built-in one"
            )
        return None
    if not file and (Path(name).suffix[1:].lower() in _entry_points(_FILES) or Path(name).name != name):
        raise ValueError(f"there is no saved agent at {name}")
    return (name, listed or "", file) if file else None


def _kind(file: Path) -> str:
    if (suffix := file.suffix[1:].lower()) in _entry_points(_FILES):
        return suffix
    return "zip" if zipfile.is_zipfile(file) else "safetensors"


def _named(name: str, spec: object) -> Callable[..., Any]:
    if name not in _entry_points(_NAMES):
        raise ValueError(
            f"unknown agent {str(spec).strip()!r}: choose from {', '.join(agent_names())}, as in "
            "minimax:depth=3, or give a saved agent's file, such as RUN/agent.safetensors or model.zip"
        )
    entry = _entry_points(_NAMES)[name]
    try:
        return entry.load()
    except (ImportError, AttributeError) as error:
        raise ImportError(f"agent {name!r} cannot be loaded from its entry point {entry.value}: {error}") from error


def _parameters(name: str, factory: Callable[..., Any], listed: str, extra: dict[str, Any]) -> dict[str, Any]:
    known = {key.lower(): key for key in [*inspect.signature(factory).parameters, _EPSILON] if key != "seed"}
    items = [[part.strip() for part in item.partition("=")] for item in listed.split(",") if item.strip()]
    given: dict[str, Any] = {}
    for key, equals, value in [*((k, e, _typed(v)) for k, e, v in items), *((k, "=", v) for k, v in extra.items())]:
        if not equals or key.lower() not in known:
            raise ValueError(
                f"agent {name!r} has no parameter {key!r}: write key=value with a key from {', '.join(known)}"
            )
        if key.lower() in given:
            raise ValueError(f"agent {name!r} is given {key.lower()} twice: keep one")
        given[key.lower()] = value
    return {known[key]: given[key] for key in known if key in given}


def _typed(value: str) -> int | float | str:
    with contextlib.suppress(ValueError):
        return int(value)
    with contextlib.suppress(ValueError):
        return int(number) if (number := float(value)).is_integer() else number
    return {"true": True, "false": False}.get(value.lower(), value)
