"""Finding what a spec names: a built-in agent or a file. A spec that could mean both is refused.

A spec is a name or a path, with any parameters after a colon, such as "minimax:depth=3" or "runs/selfplay".

This module knows only each agent's import path, so no agent is imported until it is asked for. Other packages add their
agents to the entry-point group `chain_reaction.agents`.
"""

import functools
import os
import zipfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from ..plumbing.extensions import extension
from ..plumbing.paths import FilePath

_GROUP = "chain_reaction.agents"
# For each file suffix, the function in `chain_reaction_agents` that loads such a file
_LOADERS = {"safetensors": "players.saved:load_agent", "zip": "external.models.zip_files:load_zip"}
_PICKLES = "pt", "pth", "ckpt", "pkl"  # the suffixes of pickled weights


class BuiltIn(str):
    """A spec that the package itself chose, such as a default. It always names a built-in agent, never a file."""


class Source(NamedTuple):
    """Where an agent comes from, as read from its spec."""

    name: str  # a built-in agent's name, or a path as it was written
    parameter_text: str  # the text of the parameters that follow the name
    file: Path | None
    gives_heuristic_to: str = ""  # if `file` holds only a heuristic, the name of the built-in agent that uses it

    @property
    def is_python(self) -> bool:
        return self.file is not None and _suffix(self.file) == "py"

    def factory(self) -> Callable[..., Any]:
        """The function or class that makes this built-in or saved agent."""
        if self.file and not self.gives_heuristic_to:
            # A file of no known kind goes to the safetensors loader, which reports what is wrong with the file.
            loader = extension(_LOADERS[_loader_key(self.file) or "safetensors"])
            return functools.partial(loader, self.file)
        entry = _entry_points()[self.name]
        try:
            return entry.load()
        except (ImportError, AttributeError) as error:
            raise ImportError(
                f"agent {self.name!r} cannot be loaded from its entry point {entry.value}: {error}"
            ) from error


def agent_names() -> list[str]:
    return sorted(_entry_points())


def is_spec(agent: object) -> bool:
    return isinstance(agent, str | os.PathLike)


def as_text(spec: FilePath) -> str:
    """Convert a spec to text with the same meaning. For example, Path("minimax") gives "./minimax"."""
    if isinstance(spec, str):
        return spec
    path = os.fspath(spec)
    return f"./{path}" if _built_in_name(path) else path


def source_of(spec: FilePath) -> Source:
    """Work out which agent a spec names. Raise ValueError if it names none, or if it is ambiguous."""
    text = as_text(spec).strip()
    built_in_name = _built_in_name(text)
    _, colon, parameter_text = text.partition(":")
    if built_in_name and (isinstance(spec, BuiltIn) or _insists_on_built_in(text)):
        without_second_colon = parameter_text.strip().removeprefix(":")  # the spec may be "name::parameters"
        return _built_in(built_in_name, without_second_colon)

    readings = _as_path_and_parameters(text)
    for path, parameters in readings:
        files = _existing_files(path)
        if built_in_name:  # a file makes a built-in name ambiguous only if that file is a saved agent
            files = [file for file in files if _loader_key(file)]
        if not files:
            continue
        ending = f":{parameters}" if parameters else ""
        if built_in_name:
            # These are the two forms that `_insists_on_built_in` recognises.
            explicit_spec = f"{built_in_name}::{parameter_text}" if colon else f"{built_in_name}:"
            raise ValueError(
                f"{text!r} is both a built-in agent and the saved agent {files[0]}: "
                f"write './{files[0]}{ending}' for the saved one, or '{explicit_spec}' for the built-in one"
            )
        # The text "run" can match two files. If they are run/agent.safetensors and run.zip, which are in different
        # folders, the text is ambiguous. If they are run and run.zip, the exact name wins. A `Path` is never ambiguous.
        if len(files) > 1 and isinstance(spec, str) and files[0].parent != files[1].parent:
            raise ValueError(f"{path!r} names two saved agents: write '{files[0]}{ending}' or '{files[1]}{ending}'")
        _refuse_pickles(path, files[0])
        return Source(path, parameters, files[0])

    if built_in_name:
        return _built_in(built_in_name, parameter_text)
    raise _not_found_error(spec, [path for path, _ in readings])


def is_python_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and _suffix(os.fspath(value).strip()) == "py"


def with_heuristic(source: Source, path: FilePath) -> Source:
    """Make a built-in agent use the heuristic that is defined in the `.py` file at `path`.

    The agent then runs in its own process, as any agent from a `.py` file does.
    """
    files = _existing_files(os.fspath(path).strip())
    if not files:
        raise ValueError(f"there is no file {path}: name a .py file that defines heuristic(board, critical_mass)")
    return source._replace(file=files[0], gives_heuristic_to=source.name)


def _as_path_and_parameters(text: str) -> list[tuple[str, str]]:
    """Every way to split `text` into a path and parameters, with the longest path first.

    A path may contain colons, so any colon could be the one that starts the parameters.
    """
    readings = [(text, "")] if text else []
    for at in reversed(range(1, len(text))):
        if text[at] == ":":
            readings.append((text[:at].rstrip(), text[at + 1 :]))
    return readings


def _refuse_pickles(path: str, file: Path) -> None:
    if _suffix(file) in _PICKLES and not _loader_key(file):
        raise ValueError(
            f"{path} holds pickled weights, which do not say what their network is, and could run code. Load "
            "them yourself and pass the network; or do so in a my_agent.py that sets `agent`, and name that file"
        )


def _built_in(name: str, parameter_text: str) -> Source:
    source = Source(name, parameter_text, None)
    for item in parameter_text.split(","):
        key, _, value = item.partition("=")
        if key.strip().lower() == "heuristic" and is_python_file(value):
            return with_heuristic(source, value.strip())
    return source


@functools.cache
def _entry_points() -> dict[str, metadata.EntryPoint]:
    """The entry point of every named agent, by name.

    The built-in agents' entry points are made here, from `chain_reaction_agents.catalogue`. They cannot be looked up
    like the others, because a program that is bundled by a tool such as PyInstaller has no installed entry points.
    """
    named = {entry.name.lower(): entry for entry in metadata.entry_points(group=_GROUP)}
    for name, entry in extension("catalogue:BUILT_IN").items():
        named[name] = metadata.EntryPoint(name, entry.maker, _GROUP)
    return named


def _built_in_name(text: str) -> str | None:
    name = text.partition(":")[0].strip().lower()
    return name if name in _entry_points() else None


def _insists_on_built_in(text: str) -> bool:
    """Whether the text explicitly asks for a built-in agent, in the form "name::parameters" or "name:"."""
    _, colon, rest = text.partition(":")
    rest = rest.strip()
    return bool(colon) and (not rest or rest.startswith(":"))


def _existing_files(path: str) -> list[Path]:
    """The existing files that `path` may refer to, in order of preference.

    For the path "run", these files are tried: run itself, run/agent.safetensors (a training run's agent), and run.zip
    (what `model.save("run")` writes in Stable-Baselines3).
    """
    names = (os.path.expanduser(path + added) for added in ("", "/agent.safetensors", ".zip"))  # noqa: PTH111
    return [Path(name) for name in names if os.path.isfile(name)]  # noqa: PTH113 - `os.path` accepts any text


def _suffix(path: FilePath) -> str:
    return Path(path).suffix[1:].lower()


def _loader_key(file: Path) -> str | None:
    """The file's key in `_LOADERS`, judged by its suffix or else by its contents. None if no loader fits."""
    if _suffix(file) in _LOADERS:
        return _suffix(file)
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            return "zip" if "policy.pth" in archive.namelist() else None
    with file.open("rb") as opened:
        opened.seek(8)  # skip the 8 bytes that give the length of a safetensors file's JSON header
        return "safetensors" if opened.read(2) == b'{"' else None


def _not_found_error(spec: FilePath, paths: list[str]) -> ValueError:
    suffixes = [*_LOADERS, "py"]
    folder = next(filter(os.path.isdir, paths), None)
    if folder:
        inside = sorted(str(file) for file in Path(folder).iterdir() if _suffix(file) in suffixes)
        if inside:
            advice = f"name a file in it, such as {inside[0]}"
        else:
            advice = "give a run's folder, a model.zip or a .py file"
        return ValueError(f"{folder} is a folder with no agent.safetensors in it: {advice}")
    has_a_suffix = any(_suffix(path) in (*suffixes, *_PICKLES) for path in paths)
    has_a_folder = any(Path(path).name != path for path in paths)
    if has_a_suffix or has_a_folder or not isinstance(spec, str):
        return ValueError(f"there is no saved agent at {os.fspath(spec).strip()}")
    return ValueError(
        f"unknown agent {spec.strip()!r}: choose from {', '.join(agent_names())}, as in minimax:depth=3, "
        "or give a file, such as RUN/agent.safetensors, model.zip or my_agent.py"
    )
