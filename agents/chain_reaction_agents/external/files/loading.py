"""In a file's own process: importing it, finding what makes its agent, and seeding the generators that it may use."""

import contextlib
import importlib.util
import random
import sys
import traceback
import types
from collections.abc import Callable, Collection, Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from typing import Any

import numpy as np

from chain_reaction_env import BatchAgent, make_agent
from chain_reaction_env.agents.adapters import batched
from chain_reaction_env.agents.handling import module_of
from chain_reaction_env.agents.parameters import Parameters, split_items
from chain_reaction_env.agents.protocols import Agent
from chain_reaction_env.agents.sources import Source, is_spec
from chain_reaction_env.agents.specs import adapted, full_name, named_in_errors
from chain_reaction_env.plumbing.signatures import signature_of


class Generators:
    """The global ones of `random`, NumPy and PyTorch. In `sys.meta_path`, it seeds the last as that comes in."""

    _seed = 0

    def seed(self, seed: int) -> None:
        self._seed = seed
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != "torch":
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if not spec:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_seed(torch: Any) -> None:
            execute(torch)
            torch.manual_seed(self._seed)

        loader.exec_module = execute_and_seed
        return spec


def imported(file: Path) -> types.ModuleType:
    """Under its own name, which pickles, caches and worker processes then find it by."""
    sys.path.insert(0, str(file.parent))
    sys.argv = [str(file)]
    name = file.stem.replace(".", "_")
    if name in sys.modules:  # such as random.py, whose namesake we have already imported
        name += "_agent"
    spec: Any = importlib.util.spec_from_file_location(name, file, loader=SourceFileLoader(name, str(file)))
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    with _blamed_on(file):
        spec.loader.exec_module(module)
    return module


def factory(file: Path, module: types.ModuleType, name: str, given: Collection[str]) -> Callable[..., Any]:
    """What makes the agent that the file calls `name`, from parameters with the `given` names."""
    if name not in vars(module):
        raise ValueError(
            f"{file.name} defines no `{name}`: set `agent` there to your network, function or class, "
            f"or name another as in {file.name}:Net"
        )
    found = vars(module)[name]
    if not _makes_agents(found, given):
        return lambda: found

    def make(**parameters: Any) -> Any:
        with _blamed_on(file):
            made = found(**parameters)
        if made is None:
            raise ValueError(f"`{name}` in {file.name} returned None: end it with `return` and your agent")
        return made

    make.__signature__ = signature_of(found)  # type: ignore[attr-defined]
    return make


def around_heuristic(file: Path, module: types.ModuleType, agent: str, *_: object) -> Callable[..., Any]:
    """What makes a built-in agent with the file's `heuristic`, in place of the path that its parameters give."""
    function = vars(module).get("heuristic")
    if not callable(function):
        raise ValueError(f"{file.name} defines no `heuristic`: write def heuristic(board, critical_mass) there")
    built_in = Source(agent, "", None).factory()

    def make(**parameters: Any) -> Any:
        return built_in(**parameters | {"heuristic": function})

    make.__signature__ = signature_of(built_in)  # type: ignore[attr-defined]
    return make


def make_from_file(
    factory: Callable[[str, Collection[str]], Callable[..., Any]],
    name: str,
    listed: str,
    keywords: dict[str, Any],
    seed: int | None,
) -> BatchAgent:
    """`factory(name in the file, names of the parameters)` gives the function that makes the file's agent."""
    items = split_items(listed)
    names_another = bool(items) and "=" not in items[0]  # as in my_agent.py:Net
    name_in_file = items.pop(0) if names_another else "agent"
    with named_in_errors(name):
        parameters = Parameters(items, keywords, seed)
        made = parameters.call(factory(name_in_file, parameters.left))
        if is_spec(made):
            made = make_agent(made, seed)
        ready = batched(adapted(made, parameters))
    settings = parameters.settings()
    if names_another:
        settings.insert(0, name_in_file)
    ready.name = full_name(name, settings)
    return ready


def _makes_agents(found: Any, given: Collection[str]) -> bool:
    """A class does, and a function that needs only a seed and what is given. A policy needs an observation."""
    if isinstance(found, type):
        return True
    if not callable(found) or isinstance(found, Agent) or module_of(found) is not None:
        return False
    known = {"seed", *given} - {"observation"}
    for parameter in signature_of(found).parameters.values():
        is_positional = parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
        is_required = parameter.default is parameter.empty
        if is_positional and is_required and parameter.name.lower() not in known:
            return False
    return True


@contextlib.contextmanager
def _blamed_on(file: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        where = f"line {lines[-1]} of {file.name}" if lines else file.name
        mend = f". Its working folder is {file.parent}" if isinstance(error, FileNotFoundError) else ""
        raise ValueError(f"{where} raised {type(error).__name__}: {error}{mend}") from error
