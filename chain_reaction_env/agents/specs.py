"""Making an agent from a spec, such as "name:key=value,..." or a path, or from any kind of agent object."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import Any

from ..game.rules import Rules
from ..plumbing.checks import valid_seed
from ..plumbing.forks import torch_made_safe
from ..plumbing.signatures import signature_of
from .adapters import adapter_for, batched
from .base import BatchAgent
from .files.agent import FileAgent
from .files.process import AgentFile
from .protocols import Agent, AnyAgent, name_of
from .sampling import EpsilonGreedy
from .sources import is_python_file, is_spec, source_of, with_heuristic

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
    return fit_for(as_batch_agent(spec, seed), rules)


def fit_for(agent: BatchAgent, rules: Rules) -> BatchAgent:
    """`agent`, or ValueError if it cannot play `rules`."""
    agent.own_rules()  # a model that cannot tell its own must not be taken for one of these
    agent.check_rules(rules)
    return agent


def made_again(spec: AnyAgent, agent: BatchAgent, seed: int | None) -> BatchAgent:
    """A new agent like the one that `spec` gave. A file is not run again for that."""
    return agent.made_again(seed) if isinstance(agent, FileAgent) else as_batch_agent(spec, seed)


def in_this_process(agent: BatchAgent) -> BatchAgent:
    """For a caller that needs the inside of one of the package's agents, which a file may have made."""
    return agent.fetched() if isinstance(agent, FileAgent) else agent


def from_file(
    factory: Callable[[str, Collection[str]], Callable[..., Any]],
    name: str,
    listed: str,
    keywords: dict[str, Any],
    seed: int | None,
) -> BatchAgent:
    """In a file's own process. `factory(name in the file, parameters' names)` gives what makes its agent."""
    items = _items(listed)
    inside = [items.pop(0)] if items and "=" not in items[0] else []
    with _named_in_errors(name):
        parameters = _Parameters(items, keywords, seed)
        made = parameters.call(factory(inside[0] if inside else "agent", parameters.left))
        ready = batched(_adapted(make_agent(made, seed) if is_spec(made) else made, parameters))
    ready.name = _full_name(name, ",".join(inside + parameters.settings()))
    return ready


class _Parameters:
    """Those of one spec, handed out to whatever takes them."""

    def __init__(self, listed: list[str], keywords: dict[str, Any], seed: int | None) -> None:
        self.left: dict[str, tuple[str, Any]] = {}  # by the key in lower case
        self.used: dict[str, Any] = {}
        self.seed = seed
        self._known = list[str]()
        items = [[part.strip() for part in item.partition("=")] for item in listed]
        for key, value in [*((k, _typed(v) if e else _NO_VALUE) for k, e, v in items), *keywords.items()]:
            if key.lower() in self.left:
                raise ValueError(f"it is given {key.lower()} twice: keep one")
            self.left[key.lower()] = key, value

    def call(self, function: Callable[..., Any]) -> Any:
        signature = signature_of(function)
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
        taken = {name: self.left.pop(name.lower())[1] for name in given}
        self.used |= taken
        return taken

    def settings(self) -> list[str]:
        """Those that were used, as a spec lists them."""
        shown = dict(self.used)
        if callable(shown.get("heuristic")):  # or it would be taken for the paper's agent
            function = shown["heuristic"]
            shown["heuristic"] = f"{name_of(getattr(function, 'func', function))}()"
        return [f"{key}={value}" for key, value in shown.items() if not callable(value)]

    def refuse_the_rest(self) -> None:
        for key, _ in self.left.values():
            known = ", ".join(dict.fromkeys(name.lower() for name in self._known))
            raise ValueError(f"it has no parameter {key!r}: write key=value with a key from {known}")


@torch_made_safe()
def _build(spec: Any, seed: int | None, keywords: dict[str, Any]) -> tuple[Agent, str]:
    """The agent, and its spec's tidy form."""
    seed = None if seed is None else valid_seed(seed)
    source = source_of(spec) if is_spec(spec) else None
    if source and not source.file and is_python_file(keywords.get("heuristic")):
        source = with_heuristic(source, keywords["heuristic"])
    if source and source.is_python:
        apart = FileAgent(AgentFile(source, keywords), seed)
        return apart, apart.name
    with _named_in_errors(source.name if source else None):
        parameters = _Parameters(_items(source.listed) if source else [], keywords, seed)
        agent = _adapted(parameters.call(source.factory()) if source else spec, parameters)
    name = _full_name(source.name if source else name_of(spec), ",".join(parameters.settings()).lower())
    if isinstance(agent, BatchAgent) and (source or keywords):
        agent.name = name
    return agent, name


def _adapted(made: Any, parameters: _Parameters) -> Agent:
    """Any kind of agent object, with the parameters that its maker has left."""
    agent = parameters.call(adapter_for(made))
    if exploring := parameters.take(["epsilon"]):
        agent = EpsilonGreedy(batched(agent), exploring["epsilon"], parameters.seed)
    parameters.refuse_the_rest()
    return agent


def _items(listed: str) -> list[str]:
    return [item.strip() for item in listed.split(",") if item.strip()]


def _full_name(name: str, settings: str) -> str:
    return f"{name}:{settings}" if settings else name


@contextlib.contextmanager
def _named_in_errors(name: str | None) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not name:
            raise
        raise ValueError(f"agent {name!r}: {error}") from error.__cause__


def _typed(value: str) -> int | float | str:
    with contextlib.suppress(ValueError):
        return int(value)
    with contextlib.suppress(ValueError):
        number = float(value)
        return int(number) if number.is_integer() else number
    return {"true": True, "false": False}.get(value.lower(), value)
