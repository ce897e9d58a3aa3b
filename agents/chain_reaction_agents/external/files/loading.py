"""Importing an agent's file, making the agent from it, and seeding the random generators that the agent may use.

This code runs in the file's own process. A spec is the text that names the file and the agent's parameters, such as
"my_agent.py:depth=3".
"""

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
from chain_reaction_env.agents.adapters import to_batch_agent
from chain_reaction_env.agents.handling import module_of
from chain_reaction_env.agents.parameters import Parameters, split_items
from chain_reaction_env.agents.protocols import Agent
from chain_reaction_env.agents.sources import Source, is_spec
from chain_reaction_env.agents.specs import adapt, full_name, name_agent_in_errors
from chain_reaction_env.plumbing.signatures import signature_of


class Generators:
    """Seeds the global random generators of `random`, NumPy and PyTorch.

    PyTorch may not have been imported yet. So this object also goes into `sys.meta_path`, where Python calls its
    `find_spec` for each new import. That lets it seed PyTorch as soon as PyTorch is imported.
    """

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
        # Let Python's other finders locate PyTorch, and then wrap its loader so that seeding follows the import.
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)  # Python's description of a module, not an agent's spec
        if not spec:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_seed(torch: Any) -> None:
            execute(torch)
            torch.manual_seed(self._seed)

        loader.exec_module = execute_and_seed
        return spec


def import_file(file: Path) -> types.ModuleType:
    """Import the file under its own name, so that pickles, caches and worker processes can find it by that name."""
    sys.path.insert(0, str(file.parent))
    sys.argv = [str(file)]
    name = file.stem.replace(".", "_")
    if name in sys.modules:  # a file such as random.py must not replace a module that is already imported
        name += "_agent"
    spec: Any = importlib.util.spec_from_file_location(name, file, loader=SourceFileLoader(name, str(file)))
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    with _report_errors_in(file):
        spec.loader.exec_module(module)
    return module


def factory(file: Path, module: types.ModuleType, name: str, given: Collection[str]) -> Callable[..., Any]:
    """A function that makes the agent named `name` in the file. `given` holds the names of the spec's parameters."""
    if name not in vars(module):
        raise ValueError(
            f"{file.name} defines no `{name}`: set `agent` there to your network, function or class, "
            f"or name another as in {file.name}:Net"
        )
    found = vars(module)[name]
    if not _makes_agents(found, given):
        return lambda: found

    def make(**parameters: Any) -> Any:
        with _report_errors_in(file):
            made = found(**parameters)
        if made is None:
            raise ValueError(f"`{name}` in {file.name} returned None: end it with `return` and your agent")
        return made

    make.__signature__ = signature_of(found)  # type: ignore[attr-defined]
    return make


def factory_with_heuristic(file: Path, module: types.ModuleType, agent: str, *_: object) -> Callable[..., Any]:
    """A function that makes the built-in agent named `agent`, and gives it the file's `heuristic` function.

    In a spec such as "minimax:heuristic=mine.py", the value of `heuristic` is a path. The file's function replaces that
    path. `*_` ignores the two arguments that `make_from_file` passes to its `find_factory`.
    """
    function = vars(module).get("heuristic")
    if not callable(function):
        raise ValueError(f"{file.name} defines no `heuristic`: write def heuristic(board, critical_mass) there")
    built_in = Source(agent, parameter_text="", file=None).factory()

    def make(**parameters: Any) -> Any:
        return built_in(**(parameters | {"heuristic": function}))

    make.__signature__ = signature_of(built_in)  # type: ignore[attr-defined]
    return make


def make_from_file(
    find_factory: Callable[[str, Collection[str]], Callable[..., Any]],
    name: str,
    parameter_text: str,
    keywords: dict[str, Any],
    seed: int | None,
) -> BatchAgent:
    """Make a file's agent from the parameters of its spec.

    For the spec "my_agent.py:Net,depth=3", `name` is "my_agent.py" and `parameter_text` is "Net,depth=3".
    `find_factory` is then given "Net" and the names of the parameters, such as "depth". It returns the function that
    makes the agent.
    """
    items = split_items(parameter_text)
    starts_with_name = bool(items) and "=" not in items[0]  # as in my_agent.py:Net
    name_in_file = items.pop(0) if starts_with_name else "agent"
    with name_agent_in_errors(name):
        parameters = Parameters(items, keywords, seed)
        make = find_factory(name_in_file, parameters.unused)  # no parameter has been used yet
        made = parameters.call(make)
        if is_spec(made):  # the file may give a spec in place of an agent, as in agent = "minimax:depth=3"
            made = make_agent(made, seed)
        ready = to_batch_agent(adapt(made, parameters))
    settings = parameters.settings()
    if starts_with_name:
        settings.insert(0, name_in_file)
    ready.name = full_name(name, settings)
    return ready


def _makes_agents(found: Any, given: Collection[str]) -> bool:
    """Whether `found` makes an agent, rather than being an agent itself.

    A class makes agents. So does a function that needs only a seed and the `given` parameters. A function that needs an
    observation is a policy, which means that it is itself the agent.
    """
    if isinstance(found, type):
        return True
    # `module_of` recognises a PyTorch network or one of its methods. Those can be called, but are agents themselves.
    if not callable(found) or isinstance(found, Agent) or module_of(found) is not None:
        return False
    can_be_supplied = {"seed", *given} - {"observation"}
    for parameter in signature_of(found).parameters.values():
        is_positional = parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
        is_required = parameter.default is parameter.empty
        if is_positional and is_required and parameter.name.lower() not in can_be_supplied:
            return False
    return True


@contextlib.contextmanager
def _report_errors_in(file: Path) -> Iterator[None]:
    """Turn an exception in the user's code into a ValueError that names the file and, if possible, the line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        where = f"line {lines[-1]} of {file.name}" if lines else file.name
        hint = f". Its working folder is {file.parent}" if isinstance(error, FileNotFoundError) else ""
        raise ValueError(f"{where} raised {type(error).__name__}: {error}{hint}") from error
