"""Short hashes of entrants, by which resuming notices that one has changed. Nothing is run to make them."""

import ast
import contextlib
import glob
import hashlib
import itertools
import re
import sys
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from chain_reaction_env import Agent, BatchAgent
from chain_reaction_env.agents.models import is_model
from chain_reaction_env.agents.modules import module_of
from chain_reaction_env.agents.sources import source_of
from chain_reaction_env.plumbing.arrays import as_numpy
from chain_reaction_env.plumbing.files import FilePath

from ..players.learned import Learned

_MOST_FILES, _LARGEST = 10_000, 2**30  # of a `.py` file's. A larger file counts by its size alone
# Files that a script only names count if they are code or look like weights. Others may be its logs.
_WEIGHTS = re.compile(r"\.(py|pt|pth|ckpt|npy|npz|safetensors|zip|onnx|pkl|joblib|bin|h5|keras|msgpack)", re.I)
_NOT_ITS_OWN = sys.prefix, sys.base_prefix, "/proc", "/sys", "/dev"
_OF_PYTHON = re.compile(r"\.pyc?$|__pycache__|-info[/\\]|site-packages|\.nb[ci]$")


def fingerprint(spec: FilePath, name: str) -> str:
    """Of a spec whose tidy form is `name`, with its files."""
    source = source_of(spec)
    if source.file and source.is_python:
        files = sorted(_named_by(source.file.resolve(), source.listed))
        return _hashed([source.listed.encode(), *map(_contents, files)])
    return _hashed([name.encode(), source.file.read_bytes() if source.file else b""])


def object_fingerprint(agent: Any) -> str:
    """Of its weights and its code."""
    return _hashed(_parts(agent, set()))


def refereed_fingerprint(plain: str, limits: object, read: Iterable[str] = ()) -> str:
    """A fingerprint that also changes with the referee's `limits`, and with the data that the entrant `read`."""
    files = (Path(file) for file in read if not file.startswith(_NOT_ITS_OWN) and not _OF_PYTHON.search(file))
    return _hashed([f"{plain}{limits}".encode(), *(_contents(file) for file in files if file.is_file())])


def script_hash(spec: str) -> str:
    """Of a `.py` file alone, which is the same on any machine."""
    return _hashed([_contents(source_of(spec).file or Path())])


def _hashed(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:10]


def _contents(file: Path) -> bytes:
    size = file.stat().st_size
    return str(size).encode() if size > _LARGEST else hashlib.sha256(file.read_bytes()).digest()


def _named_by(script: Path, parameters: str) -> Iterator[Path]:
    """The file, the neighbours that it imports, and the weights that any of those names in a string."""
    folder, seen = script.parent, set[Path]()
    pending = [script, *folder.glob(f"{glob.escape(script.stem)}.*")]
    pending += _matching(folder, (item.rpartition("=")[2].strip() for item in parameters.split(",")))
    while pending and len(seen) < _MOST_FILES:
        if (path := pending.pop().resolve()) in seen:
            continue
        seen.add(path)
        if path.is_dir() and folder in path.parents:
            pending += sorted(path.iterdir())
        elif path.is_file() and _WEIGHTS.fullmatch(path.suffix):
            yield path
            pending += _matching(folder, _strings(path)) if path.suffix.lower() == ".py" else []


def _matching(folder: Path, texts: Iterable[str]) -> list[Path]:
    """What the texts name, beside the script or from the working folder. One with a * must end in a suffix."""
    usable = [text for text in texts if re.fullmatch(r"[^*\0\n]*\w[^*\0\n]*|[^\0\n]*\.\w+", text) and len(text) < 1000]
    patterns = (text + added for text in usable for added in ("", ".zip", "/agent.safetensors"))
    places = itertools.product(patterns, (folder, Path()))
    # `Path.glob` takes no whole paths.
    return sorted(root / found for each, root in places for found in glob.glob(each, root_dir=root))  # noqa: PTH207


def _strings(script: Path) -> Iterator[str]:
    """Its imports as paths, and its strings, with * for the fields of an f-string."""
    try:
        tree = ast.parse(script.read_bytes())
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module or ""]
            yield from (f"{name.partition('.')[0]}{suffix}" for name in names if name for suffix in ("", ".py"))
        elif isinstance(node, ast.JoinedStr):
            yield "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def _parts(thing: Any, seen: set[int]) -> Iterator[bytes]:
    """The arrays and the code that an object holds. Its plain numbers are left out, since playing may change them."""
    if id(thing) in seen or len(seen) > _MOST_FILES or isinstance(thing, types.ModuleType | type | str | int | float):
        return
    seen.add(id(thing))
    held: list[Any] = []
    if isinstance(thing, Learned):
        yield from (array.tobytes() for array in thing.contents()[0].values())
    elif module_of(thing) is thing is not None:
        yield from map(_numbers, thing.state_dict().values())
    elif hasattr(type(thing), "__array__") and hasattr(type(thing), "dtype"):
        yield _numbers(thing)
    elif isinstance(thing, types.CodeType):
        held = [each for each in thing.co_consts if isinstance(each, types.CodeType)]
        yield thing.co_code + b"".join(
            _constant(each) for each in (*thing.co_consts, *thing.co_names) if each not in held
        )
    elif isinstance(thing, types.FunctionType) and not (thing.__module__ or "").startswith("chain_reaction_"):
        held = [thing.__code__, *(thing.__defaults__ or ()), *map(thing.__globals__.get, thing.__code__.co_names)]
        with contextlib.suppress(ValueError):  # a cell that is still empty
            held += [cell.cell_contents for cell in thing.__closure__ or ()]
    elif isinstance(thing, dict | tuple):  # trees of weights. Lists are more often what an agent has seen
        held = list(thing.values() if isinstance(thing, dict) else thing)[:1000]
    elif isinstance(thing, BatchAgent):
        yield repr([vars(thing).get(name) for name in ("temperature", "epsilon", "depth", "simulations")]).encode()
        held = [vars(thing).get(name) for name in ("agent", "player", "policy", "forward")] + _own(thing)
    elif is_model(thing):
        held = [getattr(thing, "policy", None)]
    elif callable(thing) or isinstance(thing, Agent):
        held = [getattr(thing, name, None) for name in ("__wrapped__", "__self__", "function", "func", "args")]
        held += _own(thing)
    for each in held:
        yield from _parts(each, seen)


def _own(thing: Any) -> list[Any]:
    """The ways in which a user's object chooses, and its weights."""
    methods = [getattr(type(thing), name, None) for name in ("select_move", "select_moves", "__call__")]
    is_ours = type(thing).__module__.startswith("chain_reaction_")
    return methods if is_ours else [*methods, *getattr(thing, "__dict__", {}).values()]


def _numbers(array: Any) -> bytes:
    with contextlib.suppress(TypeError, ValueError, RuntimeError):  # a lazy, sparse or random-key array has none
        if (numbers := as_numpy(array)).ndim and not numbers.dtype.hasobject:
            return numbers.tobytes()
    return b""


def _constant(value: object) -> bytes:
    return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value).encode()
