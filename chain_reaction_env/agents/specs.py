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
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

from ..checks import valid_seed
from ..rules import Rules
from .adapters import batched
from .base import Agent, BatchAgent

_NAMES, _FILES = "chain_reaction.agents", "chain_reaction.agent_files"


@functools.cache
def _entry_points(group: str) -> dict[str, metadata.EntryPoint]:
    return {entry.name.lower(): entry for entry in metadata.entry_points(group=group)}


def agent_names() -> list[str]:
    return sorted(_entry_points(_NAMES))


def is_spec(agent: object) -> bool:
    return isinstance(agent, str | os.PathLike)


def make_agent(spec: Any, seed: int | None = None) -> Agent:
    """The agent that `spec` names. A model or a function is wrapped, so the result has `select_move`."""
    if not is_spec(spec):
        return spec if isinstance(spec, Agent) and not isinstance(spec, type) else batched(spec)
    name, factory, parameters = _parse(str(spec))
    if "seed" in inspect.signature(factory).parameters:
        parameters["seed"] = None if seed is None else valid_seed(seed)
    try:
        agent = make_agent(factory(**parameters))
    except ValueError as error:
        raise ValueError(f"agent {name!r}: {error}") from None
    if isinstance(agent, BatchAgent):
        agent.name = name
    return agent


def as_batch_agent(agent: Any, seed: int | None = None) -> BatchAgent:
    """A spec or any kind of agent object, ready to be asked in batches."""
    ready = batched(make_agent(agent, seed))
    if is_spec(agent):
        ready.name = _parse(str(agent))[0]
    return ready


def prepare(agent: Any, rules: Rules, seed: int | None = None) -> BatchAgent:
    """`as_batch_agent`, for an agent that must play `rules`."""
    ready = as_batch_agent(agent, seed)
    ready.check_rules(rules)
    return ready


def fingerprint(spec: Any) -> str:
    """A short hash that changes with the spec's meaning and with the contents of the file that it names."""
    name, factory, _ = _parse(str(spec))
    saved = factory.args[0].read_bytes() if isinstance(factory, _Loader) else b""
    return hashlib.sha256(name.encode() + saved).hexdigest()[:10]


class _Loader(functools.partial[Any]):
    """A saved agent's loader, bound to its path."""


def _parse(spec: str) -> tuple[str, Callable[..., Any], dict[str, Any]]:
    """A spec's tidy form, its factory and the factory's arguments."""
    suffixes = "|".join(map(re.escape, _entry_points(_FILES)))
    if file := re.fullmatch(rf"(.+\.({suffixes}))\s*(?::([^/\\]*))?", spec.strip(), re.IGNORECASE):
        name, listed, path = file[1], file[3] or "", Path(file[1]).expanduser()
        if not path.is_file():
            raise ValueError(f"there is no saved agent at {name}")
        factory = _Loader(_entry_points(_FILES)[file[2].lower()].load(), path)
    else:
        name, _, listed = (part.strip() for part in spec.partition(":"))
        name = name.lower()
        if name not in _entry_points(_NAMES):
            raise ValueError(
                f"unknown agent {spec.strip()!r}: choose from {', '.join(agent_names())}, as in "
                "minimax:depth=3, or give a saved agent's file, such as RUN/agent.safetensors or model.zip"
            )
        entry = _entry_points(_NAMES)[name]
        try:
            factory = entry.load()
        except (ImportError, AttributeError) as error:
            raise ImportError(f"agent {name!r} cannot be loaded from its entry point {entry.value}: {error}") from error
    parameters = _parameters(name, factory, listed)
    tidy = ",".join(f"{key}={value}" for key, value in parameters.items()).lower()
    return f"{name}:{tidy}" if tidy else name, factory, parameters


def _parameters(name: str, factory: Callable[..., Any], listed: str) -> dict[str, Any]:
    known = {key.lower(): key for key in inspect.signature(factory).parameters if key != "seed"}
    given: dict[str, Any] = {}
    for item in filter(str.strip, listed.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        key = key.lower()
        if not equals or key not in known:
            choices = f"write key=value with a key from {', '.join(known)}" if known else "it takes none"
            raise ValueError(f"agent {name!r} has no parameter {item.strip()!r}: {choices}")
        if key in given:
            raise ValueError(f"agent {name!r} is given {key} twice: keep one")
        given[key] = _typed(value)
    return {known[key]: given[key] for key in known if key in given}


def _typed(value: str) -> int | float | str:
    with contextlib.suppress(ValueError):
        return int(value)
    with contextlib.suppress(ValueError):
        return int(number) if (number := float(value)).is_integer() else number
    return {"true": True, "false": False}.get(value.lower(), value)
