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
from collections.abc import Callable, Collection, Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any

from .base import Agent
from .modules import module_of

_IMPORTING = threading.RLock()


class Neighbours:
    """The modules beside one file. They can be imported only within `visible`, so no two folders' collide."""

    def __init__(self, file: Path) -> None:
        self.folder, self._modules = file.parent, dict[str, Any]()
        self.builtins = vars(builtins) | {"__import__": self._import}  # so that a function can import one later on
        names = {found.name for found in pkgutil.iter_modules([str(self.folder)])} - {file.stem}
        # The file itself, and a folder with no __init__.py, give way to an installed package of their name.
        others = {file.stem, *(found.parent.name for found in self.folder.glob("*/*.py"))} - names
        names |= {
            name
            for name in others
            if not getattr(PathFinder.find_spec(name), "loader", None) and name not in sys.modules
        }
        names -= {"__main__", *sys.stdlib_module_names}
        # What the program has itself imported from there stays shared with it.
        self.names = {name for name in names if not self._holds(sys.modules.get(name))}

    @contextlib.contextmanager
    def visible(self) -> Iterator[None]:
        with _IMPORTING:
            if self in sys.meta_path:  # one neighbour imports another
                yield
                return
            hidden = self._take_out()
            sys.modules.update(self._modules)
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                self._modules = self._take_out()
                sys.modules.update(hidden)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        """What Python's import system asks."""
        if name.partition(".")[0] not in self.names:
            return None
        spec = PathFinder.find_spec(name, path or [str(self.folder)])
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self.builtins)
        elif spec and spec.submodule_search_locations:  # which would otherwise follow sys.path
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        with self.visible() if level or name.partition(".")[0] in self.names else contextlib.nullcontext():
            return __import__(name, globals, locals, fromlist, level)

    def _holds(self, module: Any) -> bool:
        file = getattr(module, "__file__", None)
        return file is not None and self.folder in Path(file).resolve().parents

    def _take_out(self) -> dict[str, Any]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in self.names}


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, own_builtins: dict[str, Any]) -> None:
        super().__init__(name, path)
        self._builtins = own_builtins

    def exec_module(self, module: types.ModuleType) -> None:
        """From the source, since cached code can miss an edit made within a second."""
        vars(module)["__builtins__"] = self._builtins
        exec(self.source_to_code(self.get_data(self.path), self.path), vars(module))


@contextlib.contextmanager
def running(file: Path, name: str, given: Collection[str]) -> Iterator[Callable[..., Any]]:
    """Run `file`, and give what makes the agent that it calls `name`, from parameters with the `given` names.

    Use that within the block.
    """
    file = file.resolve()
    importlib.invalidate_caches()
    neighbours, module = Neighbours(file), types.ModuleType(f"{file.stem}_{secrets.token_hex(4)}")
    vars(module).update(__file__=str(file), __builtins__=neighbours.builtins)
    with neighbours.visible():
        sys.modules[module.__name__] = module  # dataclasses look it up. Once it is gone, cloudpickle sends its code
        if file.stem in neighbours.names:  # as its neighbours and its own pickles know it
            sys.modules[file.stem] = module
        try:
            with _blamed_on(file):
                exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
            yield _factory(file, module, name, given)
        finally:
            del sys.modules[module.__name__]


def _factory(file: Path, module: types.ModuleType, name: str, given: Collection[str]) -> Callable[..., Any]:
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

    make.__signature__ = inspect.signature(found)  # type: ignore[attr-defined]
    return make


def _makes_agents(found: Any, given: Collection[str]) -> bool:
    """A class does, and a function that needs only a seed and what is given. A policy needs an observation."""
    if isinstance(found, type) or not callable(found) or isinstance(found, Agent) or module_of(found) is not None:
        return isinstance(found, type)
    parameters, known = inspect.signature(found).parameters.values(), {"seed", *given} - {"observation"}
    return all(
        p.default is not p.empty or p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) or p.name.lower() in known
        for p in parameters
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
