"""All that a live agent consists of, as bytes that are the same in every process. They are only ever hashed."""

import dis
import functools
import io
import pickle
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from typing import Any

from chain_reaction_env.agents.models import ModelAgent
from chain_reaction_env.plumbing.arrays import as_numpy

_INSTALLED = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
_NO_PART_OF_A_CLASS = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "__doc__", "_abc_impl"}


def contents_of(agent: object) -> bytes:
    """It raises if the agent holds something that cannot be read, such as an open file."""
    file = io.BytesIO()
    _Reader(file).dump(agent)
    return file.getvalue()


def _stand_in(*parts: object) -> None:
    """What the pickle names in place of a class or function that it spells out."""


class _Reader(pickle.Pickler):
    """Where `pickle` would only name a user's class, function or module, this gives its code and its variables."""

    def reducer_override(self, thing: Any) -> Any:
        parts = None if thing is _stand_in else _parts(thing)
        if parts is None:
            return NotImplemented
        # As its state, so that the parts may refer back to it
        return _stand_in, (), parts

    def persistent_id(self, thing: Any) -> str | None:
        """The order of a set of strings differs from process to process."""
        if type(thing) in (set, frozenset) and all(type(each) is str for each in thing):
            return repr(sorted(thing))
        return None


def _parts(thing: Any) -> Any:
    """None for what `pickle` already gives whole."""
    torch = sys.modules.get("torch")
    if torch and isinstance(thing, torch.Tensor):  # whose pickle holds an address
        return [str(thing.dtype), as_numpy(thing)]
    if isinstance(thing, ModelAgent):
        policy = thing.policy
        return [
            list(map(type, policy.modules())),
            repr(policy),
            dict(policy.state_dict()),
            thing.by_rules,
            thing.temperature,
        ]
    if isinstance(thing, types.ModuleType):
        if _is_library(thing.__name__):
            return [thing.__name__]
        return [{name: value for name, value in vars(thing).items() if not name.startswith("__")}]
    if isinstance(thing, types.CodeType):
        imported = [step.argval for step in dis.get_instructions(thing) if step.opname == "IMPORT_NAME"]
        if not all(map(_is_library, imported)):
            raise ValueError("what a function imports when it runs cannot be read now")
        return [thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, types.FunctionType):
        return _parts_of_function(thing)
    if isinstance(thing, type) and not _is_library(thing.__module__):
        members = {name: value for name, value in vars(thing).items() if name not in _NO_PART_OF_A_CLASS}
        return [thing.__bases__, members]
    if isinstance(thing, staticmethod | classmethod):
        return [thing.__func__]
    if isinstance(thing, property):
        return [thing.fget]
    if isinstance(thing, types.MappingProxyType):
        return [dict(thing)]
    if isinstance(thing, functools.cached_property):
        return [thing.func]
    return [thing.__wrapped__] if isinstance(thing, functools._lru_cache_wrapper) else None


def _parts_of_function(function: types.FunctionType) -> list[Any]:
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    if _is_library(function.__globals__.get("__name__", "")):
        return [function.__module__, function.__qualname__, enclosed]
    used = [function.__globals__[name] for name in _names(function.__code__) if name in function.__globals__]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), enclosed, used]


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)


def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names or package in ("chain_reaction_env", "chain_reaction_agents"):
        return True
    return str(getattr(sys.modules.get(package), "__file__", "")).startswith(_INSTALLED) and package != "__main__"
