"""Running the `.py` file that a spec names. It is run afresh each time, so it never plays stale code or weights."""

import builtins
import contextlib
import importlib
import inspect
import pkgutil
import secrets
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .base import Agent
from .modules import module_of

_IMPORTING = threading.RLock()


class Neighbours:
    """The modules beside one file. They can be imported only within `visible`, so no two folders' collide."""

    def __init__(self, file: Path) -> None:
        self.folder, self._modules = file.parent, dict[str, Any]()
        self.names = {found.name for found in pkgutil.iter_modules([str(self.folder)])}
        self.names -= {file.stem, "__main__", *sys.stdlib_module_names}
        # What the program has itself imported from there stays shared with it.
        self.names = {name for name in self.names if not self._holds(sys.modules.get(name))}

    @contextlib.contextmanager
    def visible(self) -> Iterator[None]:
        with _IMPORTING:
            hidden = self._take_out()
            sys.modules.update(self._modules)
            sys.path.insert(0, str(self.folder))
            try:
                yield
            finally:
                sys.path.remove(str(self.folder))
                self._modules = self._take_out()
                sys.modules.update(hidden)

    def import_(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        """The file's own `__import__`, so that its functions can import a neighbour later on."""
        with self.visible() if name.partition(".")[0] in self.names else contextlib.nullcontext():
            return __import__(name, *arguments, **keywords)

    def _holds(self, module: Any) -> bool:
        file = getattr(module, "__file__", None)
        return file is not None and self.folder in Path(file).resolve().parents

    def _take_out(self) -> dict[str, Any]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in self.names}


@contextlib.contextmanager
def running(file: Path, name: str) -> Iterator[Callable[..., Any]]:
    """Run `file`, and give what makes the agent that it calls `name`. Use that within the block."""
    file = file.resolve()
    importlib.invalidate_caches()
    neighbours, module = Neighbours(file), types.ModuleType(f"{file.stem}_{secrets.token_hex(4)}")
    vars(module).update(__file__=str(file), __builtins__=vars(builtins) | {"__import__": neighbours.import_})
    with neighbours.visible():
        sys.modules[module.__name__] = module  # dataclasses look it up. Once it is gone, cloudpickle sends its code
        try:
            with _blamed_on(file):
                exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
            yield _factory(file, module, name)
        finally:
            del sys.modules[module.__name__]


def _factory(file: Path, module: types.ModuleType, name: str) -> Callable[..., Any]:
    if name not in vars(module):
        raise ValueError(
            f"{file.name} defines no `{name}`: set `agent` there to your network, function or class, "
            f"or name another as in {file.name}:Net"
        )
    found = vars(module)[name]
    if not _makes_agents(found):
        return lambda: found

    def make(**parameters: Any) -> Any:
        with _blamed_on(file):
            return found(**parameters)

    make.__signature__ = inspect.signature(found)  # type: ignore[attr-defined]
    return make


def _makes_agents(found: Any) -> bool:
    """A class does, and so does a function that needs no argument but a seed. A policy needs an observation."""
    if isinstance(found, type) or not callable(found) or isinstance(found, Agent) or module_of(found) is not None:
        return isinstance(found, type)
    parameters = inspect.signature(found).parameters.values()
    return all(
        p.default is not p.empty or p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) or p.name == "seed" for p in parameters
    )


@contextlib.contextmanager
def _blamed_on(file: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        where = f"line {lines[-1]} of {file.name}" if lines else file.name
        mend = ". A file beside it is Path(__file__).with_name(...)" if isinstance(error, FileNotFoundError) else ""
        raise ValueError(f"{where} raised {type(error).__name__}: {error}{mend}") from error
