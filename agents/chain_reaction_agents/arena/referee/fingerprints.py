"""Fingerprints: short hashes of agents, which show whether an agent has changed when a tournament is resumed.

An entry is an agent that is entered in a tournament as a file. A fingerprint is made from the files of an entry, from a
network's weights, or from a spec (text such as "minimax:depth=3").
"""

import functools
import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from chain_reaction_env import BatchAgent, PolicyAgent
from chain_reaction_env.agents.handling import ArrayFunction, module_of
from chain_reaction_env.agents.sources import source_of
from chain_reaction_env.plumbing.arrays import as_numpy
from chain_reaction_env.plumbing.paths import FilePath

from ...external.files.process import AgentFile
from ...external.models.agent import ModelAgent
from ...plumbing import marks
from ...plumbing.outputs import has_mark
from ..records import RECORD

MAX_FILES = 200_000  # the most files that an entry's folder may hold
# A folder's files are read from the smallest up, until _MAX_FILES_READ files or _MAX_BYTES_READ bytes have been read.
# For the other files, only the size and the modification time are hashed.
_MAX_FILES_READ = 2000
_MAX_BYTES_READ = 2**26
# Files and folders that are created by development tools or by the operating system.
_IGNORED_NAMES = {
    "__pycache__",
    ".git",
    ".ipynb_checkpoints",
    ".DS_Store",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
}
_TEMPORARY_SUFFIXES = ".lock", ".held", ".partial"  # this package makes such hidden files while it writes
# For each suffix, the patterns that recognise this package's own output files by their content.
_MARKS = {".csv": [marks.GAMES_CSV, marks.STANDINGS_CSV, marks.COMPARISON_CSV], ".jsonl": [RECORD.mark]}


def of_spec(spec: FilePath, name: str) -> str:
    """The fingerprint of a built-in or a saved agent. `name` is its spec, written in the standard way."""
    file = source_of(spec).file
    return _short_hash([name.encode(), file.read_bytes() if file else b""])


def of_file(file: AgentFile) -> str:
    """The fingerprint of a `.py` file and its parameters, without the rest of its folder."""
    # In the spec "agent.py:depth=3", `parameter_text` is "depth=3". `keywords` are the parameters passed from Python.
    return _short_hash([file.digest, file.parameter_text.encode(errors="replace"), file.keywords])


def of_weights(agent: BatchAgent) -> str:
    """The fingerprint of a network and the settings that it plays with. For any other object, it is empty."""
    if type(agent) is ModelAgent:
        # Wrappers are not hashed, so a model whose observations pass through a wrapper gets no fingerprint.
        has_wrappers = any(preprocessing.wraps for preprocessing in agent.preprocessing_by_rules.values())
        if not has_wrappers:
            possible_rules = agent.preprocessing_by_rules.keys()  # the rules that it may have been trained on
            return _of_module(agent.policy, agent.temperature, agent.observation, *possible_rules)
    if type(agent) is PolicyAgent and isinstance(agent.forward, ArrayFunction):
        function = agent.forward.function
        method = getattr(function, "__name__", "")  # two methods of the same module are different agents
        return _of_module(module_of(function), agent.temperature, agent.observation, method)
    return ""


def _of_module(module: Any, *settings: object) -> str:
    """Hash a PyTorch module and `settings`.

    The result is empty if the module has no weights, or if a weight is not a plain array, as in a lazy layer.
    """
    try:
        weights = module.state_dict().values()
        # This is a generator, so the weights are not all copied at once.
        arrays = (np.ascontiguousarray(as_numpy(tensor)).data for tensor in weights)
        return _short_hash(itertools.chain([repr((module, settings)).encode()], arrays)) if weights else ""
    except (TypeError, ValueError, RuntimeError):
        return ""


def combine(fingerprint: str, condition: object) -> str:
    """A new fingerprint that covers both `fingerprint` and a `condition` of play, such as the time limit."""
    return _short_hash([f"{fingerprint}{condition}".encode()])


class Folders:
    """Hashes the folders of one tournament's `.py` entries. Each file is read at most once."""

    def __init__(self, entries: Sequence[Path]) -> None:
        """`entries` are the files of all the tournament's agents."""
        self._entries = set(entries)
        self._digest = functools.cache(lambda path: hashlib.sha256(path.read_bytes()).digest())

    def fingerprint(self, file: AgentFile) -> str:
        """The fingerprint of everything in the file's folder, except other entries and this package's outputs."""
        folder = file.path.parent
        paths = [*self._files(folder, file.path), *_files_in_parameters(file)]
        by_size = sorted((path.stat().st_size, path) for path in paths)
        parts = [of_file(file).encode()]
        bytes_left = _MAX_BYTES_READ
        for index, (size, path) in enumerate(by_size):
            bytes_left -= size
            parts.append(os.fsencode(os.path.relpath(path, folder)))
            if index < _MAX_FILES_READ and bytes_left >= 0 and os.access(path, os.R_OK):
                parts.append(self._digest(path))
            else:
                parts.append(f"{size} {path.stat().st_mtime_ns}".encode())
        return _short_hash(parts)

    def _files(self, folder: Path, own_file: Path) -> Iterator[Path]:
        """The files under `folder` that belong to one entry. `own_file` is the path of that entry's file.

        Other entries, their folders and virtual environments are skipped.
        """
        others = self._entries - {own_file}
        # An entry owns its whole folder if it is a `.py` file or the agent saved by a training run.
        owners = [entry for entry in others if entry.suffix.lower() == ".py" or entry.name == "agent.safetensors"]
        folders_to_skip = {entry.parent for entry in owners} - {folder}
        count = 0
        for directory, subfolders, names in os.walk(folder, followlinks=True):
            here = Path(directory)
            is_virtual_environment = here != folder and "pyvenv.cfg" in names
            if here.resolve() in folders_to_skip or is_virtual_environment:
                subfolders.clear()  # so that `os.walk` does not enter them
                continue
            folders_to_skip.add(here.resolve())  # so that a symbolic link cannot lead here a second time
            subfolders[:] = sorted(set(subfolders) - _IGNORED_NAMES)
            count += len(names)
            if count > MAX_FILES:
                raise ValueError(f"{folder} holds over {MAX_FILES:,} files: give {own_file.name} a folder of its own")
            paths = [here / name for name in names if name not in _IGNORED_NAMES]
            yield from (path for path in paths if path not in others and path.is_file() and not _is_output(path))


def _files_in_parameters(file: AgentFile) -> list[Path]:
    """The files that are named in an entry's parameters, such as the weights in `agent.py:weights=../best.pt`."""
    values = [item.partition("=")[2].strip() for item in file.parameter_text.split(",")]
    paths = [file.path.parent / value for value in values]
    return list(filter(os.path.isfile, paths))


def _is_output(path: Path) -> bool:
    """Whether this package wrote the file, in this tournament or in another."""
    if path.suffix == ".log" or path.name == "ratings.png":
        return True
    if path.name.startswith(".") and path.suffix in _TEMPORARY_SUFFIXES:
        return True
    return any(has_mark(path, mark) for mark in _MARKS.get(path.suffix, ()))


def _short_hash(parts: Iterable[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:10]
