"""Short hashes of entrants, by which resuming notices that one has changed. Nothing is run to make them."""

import ast
import contextlib
import glob
import hashlib
import itertools
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from chain_reaction_env.agents.modules import module_of
from chain_reaction_env.agents.sources import is_spec, source_of
from chain_reaction_env.plumbing.arrays import as_numpy

from ..players.learned import Learned

_MOST_FILES, _LARGEST = 10_000, 2**30  # of a `.py` file's. A larger file counts by its size alone
_WRITTEN_TO = ".log", ".pyc"


def fingerprint(agent: Any, name: str) -> str:
    """Of a spec whose tidy form is `name`, with its files; or of an object's weights and code."""
    if not is_spec(agent):
        return _hashed(_parts(agent))
    source = source_of(agent)
    if source.file and source.is_python:
        files = sorted(itertools.islice(_named_by(source.file.resolve(), source.listed), _MOST_FILES))
        return _hashed([source.listed.encode(), *map(_contents, files)])
    return _hashed([name.encode(), source.file.read_bytes() if source.file else b""])


def _hashed(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:10]


def _contents(file: Path) -> bytes:
    size = file.stat().st_size
    return str(size).encode() if size > _LARGEST else hashlib.sha256(file.read_bytes()).digest()


def _named_by(script: Path, parameters: str) -> Iterator[Path]:
    """The file, the neighbours that it imports, and what any of those names in a string, such as its weights."""
    folder, seen = script.parent, set[Path]()
    pending = [script, *folder.glob(f"{glob.escape(script.stem)}.*")]
    pending += [file for item in parameters.split(",") if (file := Path(item.rpartition("=")[2].strip())).is_file()]
    while pending:
        path = pending.pop()
        if path in seen or path.name.startswith(".") or path.suffix in _WRITTEN_TO:
            continue
        seen.add(path)
        if path.is_dir():
            pending += sorted(path.iterdir())
        elif path.is_file():
            yield path
            for pattern in _patterns(path) if path.suffix.lower() == ".py" else ():
                with contextlib.suppress(OSError, ValueError, NotImplementedError):  # most strings are no paths
                    pending += sorted(folder.glob(pattern))


def _patterns(script: Path) -> Iterator[str]:
    try:
        tree = ast.parse(script.read_bytes())
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module or ""]
            yield from (f"{name.partition('.')[0]}{suffix}" for name in names if name for suffix in ("", ".py"))
        parts = node.values if isinstance(node, ast.JoinedStr) else [node] * isinstance(node, ast.Constant)
        text = "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in parts)
        if any(map(str.isalpha, text)) and ".." not in text and "\n" not in text:
            yield from (text, f"{text}.zip")


def _parts(agent: Any) -> Iterator[bytes]:
    """An object's other attributes are left out, since playing may change them."""
    if isinstance(agent, Learned):
        yield from (array.tobytes() for array in agent.contents()[0].values())
    elif (module := module_of(agent)) is not None:
        yield from (as_numpy(each).tobytes() for each in module.state_dict().values() if hasattr(each, "detach"))
    elif isinstance(agent, types.CodeType):
        yield agent.co_code + repr(agent.co_names).encode()
        for constant in agent.co_consts:
            yield from _parts(constant) if isinstance(constant, types.CodeType) else [_constant(constant)]
    elif isinstance(agent, types.FunctionType):
        yield from _parts(agent.__code__) if not agent.__module__.startswith("chain_reaction_") else ()
    elif agent is not None:
        held = getattr(agent, "__dict__", {})
        for name in "agent", "player", "policy", "forward", "function":  # what the package's adapters play for
            yield from _parts(held.get(name) if held.get(name) is not agent else None)
        for name in "select_move", "select_moves", "__call__":
            yield from (
                _parts(method) if isinstance(method := getattr(type(agent), name, None), types.FunctionType) else ()
            )
        yield from (part for each in held.values() if module_of(each) is not None for part in _parts(each))


def _constant(value: object) -> bytes:
    return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value).encode()
