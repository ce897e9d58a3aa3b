"""The files in a run's folder."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

from chain_reaction_env.plumbing.claims import claim
from chain_reaction_env.plumbing.files import held_back, in_use
from chain_reaction_env.plumbing.formats import Format

from ..plumbing.outputs import check_replaceable, has_format
from ..plumbing.tensor_files import AGENT

CHECKPOINT = Format("checkpoint", version=4, max_megabytes=8192)
CHECKPOINT_FILE = "checkpoint.safetensors"
AGENT_FILE = "agent.safetensors"
CURVE_FILE = "curve.png"
EVENTS_PREFIX = "events.out.tfevents."


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Be its only writer."""
    with claim(folder / CHECKPOINT_FILE, overwrite=True):
        for partial in folder.glob(".*.partial"):  # a killed run's
            if partial.name.startswith((f".{CHECKPOINT_FILE}", f".{AGENT_FILE}", f".{CURVE_FILE}")):
                partial.unlink()
        yield


def holds_a_run(folder: Path) -> bool:
    return (folder / CHECKPOINT_FILE).exists() or (folder / AGENT_FILE).exists()


def use_latest_checkpoint(folder: Path) -> None:
    """If it was held back, the older one would be trained over it."""
    checkpoint = folder / CHECKPOINT_FILE
    if held_back(checkpoint).exists():
        try:
            held_back(checkpoint).replace(checkpoint)
        except PermissionError:
            raise PermissionError(in_use(checkpoint)) from None


def remove_run(folder: Path) -> None:
    """Its own files, and no others. The logs of other programs have a host's name after the number."""
    check_replaceable(folder / CHECKPOINT_FILE, True, has_format(CHECKPOINT))
    check_replaceable(folder / AGENT_FILE, True, has_format(AGENT))
    logs = [path for path in folder.glob(f"{EVENTS_PREFIX}*") if path.name.removeprefix(EVENTS_PREFIX).isdecimal()]
    for path in *logs, folder / CURVE_FILE, folder / AGENT_FILE, folder / CHECKPOINT_FILE:
        path.unlink(missing_ok=True)
        held_back(path).unlink(missing_ok=True)


@contextlib.contextmanager
def unless_in_use() -> Iterator[None]:
    """On Windows a virus scanner can hold any file. What the run will write again later must not end it."""
    try:
        yield
    except PermissionError as error:
        warnings.warn(f"the run goes on, but could not write: {error}", stacklevel=3)
