"""Reading runs from their folders, and grouping those that differ only in their seed."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from chain_reaction_env import Rules
from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.plumbing.formats import reading
from chain_reaction_env.plumbing.paths import FilePath

from ...arena.ratings.ladder import elo_name
from ...plumbing.tensor_files import AGENT, load_tensors
from ...sizing import yardstick
from ..run_folder import AGENT_FILE
from ..settings import CHANGEABLE
from .curve_files import BY_FOLDER, POINTS_FILE, read_curve
from .points import Point, checked_points

MAX_RUNS = 1000
# The settings that may differ within a group. The budget is not among them, because it sets the learning rate's
# schedule.
_INCIDENTAL = {"seed"} | (CHANGEABLE - {"minutes", "steps"})
_CONDITIONS = "rules", "against", "part"  # what a curve was measured on
StoredSettings = dict[str, str]


class StoredRun(NamedTuple):
    path: Path  # as it was given
    settings: StoredSettings
    curve: list[Point]
    elo_name: str


def grouped(runs: FilePath | Iterable[FilePath]) -> dict[str, list[StoredRun]]:
    """Read the runs and group them. Each group's label names its algorithm and the settings that set it apart."""
    paths = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    whole("the number of runs", len(paths), 1, MAX_RUNS)
    alike = defaultdict[tuple[tuple[str, str], ...], list[StoredRun]](list)
    for run in map(_read, dict.fromkeys(map(Path, paths))):
        essential = tuple(item for item in run.settings.items() if item[0] not in _INCIDENTAL)
        alike[essential].append(run)
    groups: list[tuple[StoredSettings, list[StoredRun]]] = []
    for shared, members in alike.items():
        # Runs with the same seed must differ in something that was not recorded, so each is its own group.
        if _repeats_a_seed(members):
            groups += [(dict(shared, run=str(run.path)), [run]) for run in members]
        else:
            groups.append((dict(shared), members))
    everyone = [settings for settings, _ in groups]
    return {_label(settings, everyone): members for settings, members in groups}


def _read(run: Path) -> StoredRun:
    path = _file_of(run)
    if path.suffix.lower() == ".json":
        settings, curve, version = read_curve(path)
        is_on_todays_ladder = version >= 3
        if settings.pop(BY_FOLDER, None):
            settings["run"] = _without_number(path.parent)
    else:
        with reading(path):
            about = load_tensors(path, AGENT)[1]
            is_on_todays_ladder = about["version"] >= 4
            stored = about["training"]
            curve = checked_points(stored["status"]["curve"])
            against = yardstick(Rules.parse(stored["settings"]["rules"]))
            settings = stored["settings"] | {"against": against, "part": "validation"}
    with reading(path):
        as_text = {name: str(settings[name]) for name in ["algo", *sorted(settings)]}
        scale = elo_name(Rules.parse(as_text["rules"]))
    if not is_on_todays_ladder:
        scale = "Elo on the scale of an older release"
    return StoredRun(run, as_text, curve, scale)


def _without_number(folder: Path) -> str:
    """Replace a folder's final number with a star, so that runs/ppo-3 and runs/ppo-12 both give runs/ppo-*."""
    return re.sub(r"\d+$", "*", str(folder))


def _file_of(run: Path) -> Path:
    """Find the file that holds a run's curve. A model's `.zip` or a `.py` file stands for the run in its folder."""
    is_agent = run.suffix.lower() in (".zip", ".py")
    choices = [run.with_name(POINTS_FILE)] if is_agent else [run, run / AGENT_FILE, run / POINTS_FILE]
    for path in filter(Path.is_file, choices):
        return path
    raise FileNotFoundError(
        f"{run} holds no run: list each run's own folder, "
        "the `out` of `train`, `selfplay`, a `LearningCurve` or a `MatchCallback`"
    )


def _repeats_a_seed(runs: list[StoredRun]) -> bool:
    seeds = [run.settings["seed"] for run in runs if run.settings.get("seed", "None") != "None"]
    return len(set(seeds)) < len(seeds)


def _label(own: StoredSettings, everyone: list[StoredSettings]) -> str:
    """A group's label: its algorithm, and the settings in which it differs from other groups.

    The rules, the opponent and the book's part are compared with every group. The other settings are compared only with
    groups of the same algorithm.
    """
    rivals = [other for other in everyone if other["algo"] == own["algo"]]

    def differs(name: str) -> bool:
        others = everyone if name in _CONDITIONS else rivals
        return any(other.get(name) != own[name] for other in others)

    return ", ".join([own["algo"], *(f"{name}={own[name]}" for name in filter(differs, own))])
