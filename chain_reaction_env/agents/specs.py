"""Making an agent from a spec, or from any kind of agent object.

A spec is a name or a path, with any parameters after a colon, such as "minimax:depth=3".
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..game.rules import Rules
from ..plumbing.checks import valid_seed
from ..plumbing.extensions import extension
from ..plumbing.forks import torch_made_safe
from .adapters import adapter_for, to_batch_agent
from .base import BatchAgent
from .parameters import Parameters, split_items
from .protocols import Agent, AnyAgent, name_of
from .sampling import EpsilonGreedy
from .sources import is_python_file, is_spec, source_of, with_heuristic


def make_agent(spec: AnyAgent, seed: int | None = None, **parameters: Any) -> Agent:
    """Make an agent from a spec, or from a PyTorch module, a Stable-Baselines3 model or a function.

    Args:
        spec: A name with any parameters (such as "minimax:depth=3"), a path, or an agent object.
        seed: Fixes the agent's random choices.
        **parameters: The same parameters that a spec can list. Every agent takes `epsilon`, its chance of a random
            move. If `spec` is a function, you can also give `observation` and `rules`. For a module, you can give those
            two, and `temperature`, `pad` and `frozen`. For a model, you can give `temperature`, `wrap`, `rules`,
            `transfer` and `frozen`.

    Returns:
        An object with `select_move(state)`.

    Example:
        >>> from chain_reaction_env import State
        >>> agent = make_agent("minimax", depth=3, seed=0)
        >>> agent.select_move(State.from_moves("5x5", [12, 0]))
        12
    """
    agent, _ = _build(spec, seed, parameters)
    return agent


def as_batch_agent(spec: AnyAgent, seed: int | None = None) -> BatchAgent:
    """Turn a spec, or any kind of agent object, into a `BatchAgent`."""
    agent, name = _build(spec, seed, keywords={})
    ready = to_batch_agent(agent)
    if is_spec(spec):
        ready.name = name
    return ready


def prepare(spec: AnyAgent, rules: Rules, seed: int | None = None) -> BatchAgent:
    """Make a `BatchAgent` as `as_batch_agent` does, and check that it can play `rules`."""
    return check_can_play(as_batch_agent(spec, seed), rules)


def check_can_play(agent: BatchAgent, rules: Rules) -> BatchAgent:
    """Return `agent`, or raise ValueError if it cannot play `rules`."""
    # The result of `own_rules()` is unused. The call raises ValueError if a model's training rules are ambiguous.
    agent.own_rules()
    agent.check_rules(rules)
    return agent


def adapt(agent_object: Any, parameters: Parameters) -> Agent:
    """Turn `agent_object`, which is any kind of agent object, into an `Agent`. If necessary, wrap it in an adapter.

    The adapter takes the `parameters` that it knows, and `epsilon` adds random moves. Any parameter that is left over
    is refused.
    """
    agent = parameters.call(adapter_for(agent_object))
    epsilon_parameter = parameters.take(["epsilon"])
    if epsilon_parameter:
        agent = EpsilonGreedy(to_batch_agent(agent), epsilon_parameter["epsilon"], parameters.seed)
    parameters.refuse_the_rest()
    return agent


def full_name(name: str, settings: list[str]) -> str:
    return f"{name}:{','.join(settings)}" if settings else name


@contextlib.contextmanager
def name_agent_in_errors(name: str) -> Iterator[None]:
    """Add the agent's name to any ValueError that is raised in this context."""
    try:
        yield
    except ValueError as error:
        # The new message repeats that of `error`, so the traceback needs to show only what caused `error`.
        raise ValueError(f"agent {name!r}: {error}") from error.__cause__


@torch_made_safe()
def _build(spec: Any, seed: int | None, keywords: dict[str, Any]) -> tuple[Agent, str]:
    """Make the agent, and return it with the name that it has in results."""
    if seed is not None:
        seed = valid_seed(seed)
    if is_spec(spec):
        return _from_spec(spec, seed, keywords)
    parameters = Parameters(items=[], keywords=keywords, seed=seed)
    agent = adapt(spec, parameters)
    name = _name_with_parameters(name_of(spec), parameters)
    # Without keywords, `agent` may be the user's own object, which must keep its name.
    if isinstance(agent, BatchAgent) and keywords:
        agent.name = name
    return agent, name


def _from_spec(spec: Any, seed: int | None, keywords: dict[str, Any]) -> tuple[Agent, str]:
    source = source_of(spec)
    if not source.file and is_python_file(keywords.get("heuristic")):
        source = with_heuristic(source, keywords["heuristic"])
    if source.is_python:
        remote = extension("external.files.agent:open_file")(source, keywords, seed)
        return remote, remote.name
    with name_agent_in_errors(source.name):
        parameters = Parameters(split_items(source.parameter_text), keywords, seed)
        agent_object = parameters.call(source.factory())
        agent = adapt(agent_object, parameters)
    name = _name_with_parameters(source.name, parameters)
    if isinstance(agent, BatchAgent):
        agent.name = name
    return agent, name


def _name_with_parameters(name: str, parameters: Parameters) -> str:
    return full_name(name, [setting.lower() for setting in parameters.settings()])
