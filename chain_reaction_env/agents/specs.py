"""Making an agent from a spec, such as "name:key=value,..." or a path, or from any kind of agent object."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from ..game.rules import Rules
from ..plumbing.checks import valid_seed
from ..plumbing.forks import torch_made_safe
from . import python_files
from .adapters import adapter_for, batched
from .base import Agent, AnyAgent, BatchAgent, name_of
from .sampling import EpsilonGreedy
from .sources import Source, beside, is_spec, source_of

_NO_VALUE = object()  # of a key that has no "="


def make_agent(spec: AnyAgent, seed: int | None = None, **parameters: Any) -> Agent:
    """The agent that `spec` names. A module, a model or a function is wrapped, so the result has `select_move`.

    `parameters` are those that a spec lists. Every agent takes `epsilon`, its chance of a random move.
    A function also takes `observation` and `rules`; a module those and `temperature`, `pad` and `frozen`;
    and a model `temperature`, `wrap`, `rules`, `transfer` and `frozen`.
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


class _Parameters:
    """Those of one spec, handed out to whatever takes them."""

    def __init__(self, listed: list[str], keywords: dict[str, Any], seed: int | None) -> None:
        self.left: dict[str, tuple[str, Any]] = {}  # by the key in lower case
        self.used: dict[str, Any] = {}
        self.seed, self._known = seed, list[str]()
        items = [[part.strip() for part in item.partition("=")] for item in listed]
        for key, value in [*((k, _typed(v) if e else _NO_VALUE) for k, e, v in items), *keywords.items()]:
            if key.lower() in self.left:
                raise ValueError(f"it is given {key.lower()} twice: keep one")
            self.left[key.lower()] = key, value

    def call(self, function: Callable[..., Any]) -> Any:
        signature = inspect.signature(function)
        named = [p for p in signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        own = self.take([p.name for p in named if p.name != "seed"])
        if any(p.name == "seed" and (self.seed is not None or p.default is p.empty) for p in named):
            own["seed"] = self.seed
        if missing := [p.name for p in named if p.default is p.empty and p.name not in own]:
            raise ValueError(f"it needs a value for {missing[0]}: add {missing[0]}=... to its spec")
        return function(**own)

    def take(self, names: list[str]) -> dict[str, Any]:
        self._known += names
        given = [name for name in names if self.left.get(name.lower(), (name, _NO_VALUE))[1] is not _NO_VALUE]
        self.used |= (taken := {name: self.left.pop(name.lower())[1] for name in given})
        return taken

    def refuse_the_rest(self) -> None:
        for key, _ in self.left.values():
            known = ", ".join(dict.fromkeys(name.lower() for name in self._known))
            raise ValueError(f"it has no parameter {key!r}: write key=value with a key from {known}")


@torch_made_safe()
def _build(spec: Any, seed: int | None, keywords: dict[str, Any]) -> tuple[Agent, str]:
    """The agent, and its spec's tidy form."""
    seed, source = None if seed is None else valid_seed(seed), source_of(spec) if is_spec(spec) else None
    name = source.name if source else name_of(spec)
    listed = [item.strip() for item in source.listed.split(",") if item.strip()] if source else []
    inside = [listed.pop(0)] if source and source.is_python and listed and "=" not in listed[0] else []
    with _named_in_errors(source):
        parameters = _Parameters(listed, keywords, seed)
        agent = parameters.call(adapter_for(_made(source, inside, parameters) if source else spec))
        if exploring := parameters.take(["epsilon"]):
            agent = EpsilonGreedy(batched(agent), exploring["epsilon"], seed)
        parameters.refuse_the_rest()
    settings = [f"{key}={value}" for key, value in parameters.used.items() if not callable(value)]
    tidy = ",".join(inside + settings) if source and source.is_python else ",".join(settings).lower()
    name = f"{name}:{tidy}" if tidy else name
    if isinstance(agent, BatchAgent) and (source or keywords):
        agent.name = name
    return agent, name


def _made(source: Source, inside: list[str], parameters: _Parameters) -> Any:
    if not (source.file and source.is_python):
        return parameters.call(source.factory())
    with python_files.running(source.file, inside[0] if inside else "agent", parameters.left) as factory:
        agent = parameters.call(factory)
    return make_agent(beside(source.file, agent), parameters.seed) if is_spec(agent) else agent


@contextlib.contextmanager
def _named_in_errors(source: Source | None) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not source:
            raise
        raise ValueError(f"agent {source.name!r}: {error}") from error.__cause__


def _typed(value: str) -> int | float | str:
    with contextlib.suppress(ValueError):
        return int(value)
    with contextlib.suppress(ValueError):
        return int(number) if (number := float(value)).is_integer() else number
    return {"true": True, "false": False}.get(value.lower(), value)
