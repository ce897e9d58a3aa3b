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
from .points import Point, check_points

MAX_RUNS = 1000
# The settings that may differ within a group: the seed, and those that a resumed run may change, such as `threads`.
# But `minutes` and `steps` must match, because they set the learning rate's schedule.
_INCIDENTAL = {"seed"} | (CHANGEABLE - {"minutes", "steps"})
# What a curve was measured on: the rules, the opponent, and the part of the opening book, such as "validation"
_CONDITIONS = "rules", "against", "part"
StoredSettings = dict[str, str]


class StoredRun(NamedTuple):
    path: Path  # the path as the caller gave it
    settings: StoredSettings
    curve: list[Point]
    elo_name: str  # the name of the scale that the curve's ratings are on


def group_runs(runs: FilePath | Iterable[FilePath]) -> dict[str, list[StoredRun]]:
    """Read the runs and group them. Each group's label names its algorithm and the settings that set it apart."""
    paths = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    whole("the number of runs", len(paths), 1, MAX_RUNS)
    # Runs are alike if all their settings match, apart from those in `_INCIDENTAL`. Each key holds (name, value) pairs.
    alike = defaultdict[tuple[tuple[str, str], ...], list[StoredRun]](list)
    distinct_paths = dict.fromkeys(map(Path, paths))
    for run in map(_read, distinct_paths):
        essential = tuple((name, value) for name, value in run.settings.items() if name not in _INCIDENTAL)
        alike[essential].append(run)
    groups: list[tuple[StoredSettings, list[StoredRun]]] = []
    for shared, members in alike.items():
        # Two runs with the same settings and the same seed presumably differ in something that was not recorded.
        # The members may then come from different experiments, so each becomes its own group.
        if _repeats_a_seed(members):
            groups += [(dict(shared, run=str(run.path)), [run]) for run in members]
        else:
            groups.append((dict(shared), members))
    all_settings = [settings for settings, _ in groups]
    return {_label(settings, all_settings): members for settings, members in groups}


def _read(run: Path) -> StoredRun:
    """Read a run from the JSON file of a `LearningCurve`, or from the agent file of a built-in trainer."""
    path = _file_of(run)
    if path.suffix.lower() == ".json":
        settings, curve, version = read_curve(path)
        has_current_elo_scale = version >= 3
        # BY_FOLDER marks a curve that lacks some of its model's settings. The folder's name then counts as a setting.
        if settings.pop(BY_FOLDER, None):
            settings["run"] = _with_number_starred(path.parent)
    else:
        with reading(path):
            _, about = load_tensors(path, AGENT)
            has_current_elo_scale = about["version"] >= 4
            stored = about["training"]
            curve = check_points(stored["status"]["curve"])
            against = yardstick(Rules.parse(stored["settings"]["rules"]))  # the built-in trainers' standard opponent
            settings = stored["settings"] | {"against": against, "part": "validation"}
    with reading(path):
        # The names get a fixed order, so that `group_runs` can compare the settings as tuples.
        as_text = {name: str(settings[name]) for name in ["algo", *sorted(settings)]}
        scale = elo_name(Rules.parse(as_text["rules"]))
    if not has_current_elo_scale:
        scale = "Elo on the scale of an older release"
    return StoredRun(run, as_text, curve, scale)


def _with_number_starred(folder: Path) -> str:
    """Replace a folder's final number with a star, so that runs/ppo-3 and runs/ppo-12 both give runs/ppo-*."""
    return re.sub(r"\d+$", "*", str(folder))


def _file_of(run: Path) -> Path:
    """Find the file that holds a run's curve.

    If `run` is a user's agent in a `.zip` or `.py` file, the curve is looked for in that file's folder.
    """
    is_users_agent = run.suffix.lower() in (".zip", ".py")
    choices = [run.with_name(POINTS_FILE)] if is_users_agent else [run, run / AGENT_FILE, run / POINTS_FILE]
    for path in choices:
        if path.is_file():
            return path
    raise FileNotFoundError(
        f"{run} holds no run: list each run's own folder, "
        "the `out` of `train`, `selfplay`, a `LearningCurve` or a `MatchCallback`"
    )


def _repeats_a_seed(runs: list[StoredRun]) -> bool:
    """Whether two of the runs have the same seed. Settings are text here, so the seed "None" means no seed."""
    seeds = [run.settings["seed"] for run in runs if run.settings.get("seed", "None") != "None"]
    return len(set(seeds)) < len(seeds)


def _label(own: StoredSettings, everyone: list[StoredSettings]) -> str:
    """A group's label: its algorithm, and the settings in which it differs from other groups.

    `own` is this group's settings, and `everyone` holds the settings of all the groups. The settings in `_CONDITIONS`
    are compared across all groups. The other settings are compared only across groups of the same algorithm.
    """
    same_algorithm = [other for other in everyone if other["algo"] == own["algo"]]

    def differs(name: str) -> bool:
        others = everyone if name in _CONDITIONS else same_algorithm
        return any(other.get(name) != own[name] for other in others)

    differences = [f"{name}={own[name]}" for name in own if differs(name)]
    return ", ".join([own["algo"], *differences])
