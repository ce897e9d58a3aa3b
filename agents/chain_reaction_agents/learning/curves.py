"""Comparing the learning curves of several runs."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from chain_reaction_env import Rules
from chain_reaction_env.plumbing.checks import one_of, whole
from chain_reaction_env.plumbing.formats import reading
from chain_reaction_env.plumbing.paths import FilePath

from ..plumbing.tensor_files import AGENT, load_tensors
from ..reporting import plots
from ..sizing import yardstick
from .bands import MEASURES, Band, band_of
from .learning_curve import CURVE, POINTS_FILE, Point, checked_points
from .run import AGENT_FILE
from .settings import CHANGEABLE

MAX_RUNS = 1000
_INCIDENTAL = {"seed"} | CHANGEABLE - {"minutes", "steps"}  # the budget sets the schedule, so it is not


def bands(runs: FilePath | Sequence[FilePath], by: str = "steps", measure: str = "score") -> list[Band]:
    by, runs = one_of("by", by, ("steps", "minutes")), [runs] if isinstance(runs, str | os.PathLike) else runs
    whole("the number of runs", len(runs), 1, MAX_RUNS)
    read = {run: _read(run) for run in map(Path, runs)}
    keys = {run: tuple(item for item in read[run][0].items() if item[0] not in _INCIDENTAL) for run in read}
    seeded = [(keys[run], read[run][0].get("seed", "None")) for run in read]
    # Runs that repeat a seed must differ in something that was not recorded.
    mixed = {key for key, seed in seeded if seed != "None" and seeded.count((key, seed)) > 1}
    groups: dict[tuple[tuple[str, str], ...], list[list[Point]]] = defaultdict(list)
    for run, key in keys.items():
        groups[(*key, ("run", str(run))) if key in mixed else key].append(read[run][1])
    labels = {group: _label(dict(group), list(map(dict, groups))) for group in groups}
    return [band for group, curves in groups.items() for band in band_of(labels[group], curves, by, measure)]


def plot_runs(runs: FilePath | Sequence[FilePath], out: FilePath, by: str = "steps") -> None:
    """Draw the runs' ratings and scores, `by` "steps" or "minutes", in the new file `out`."""
    lines = {measure: bands(runs, by, measure) for measure in MEASURES}
    plots.curves(lines, "", f"{by.strip().capitalize()} of training", out)


def _read(run: Path) -> tuple[dict[str, str], list[Point]]:
    path = next(filter(Path.is_file, (run, run / AGENT_FILE, run / POINTS_FILE)), None)
    if not path:
        raise FileNotFoundError(
            f"{run} holds no run: list each run's own folder, "
            "the `out` of `train`, `selfplay`, a `LearningCurve` or a `MatchCallback`"
        )
    with reading(path):
        if path.suffix.lower() == ".json":
            stored = CURVE.read_json(path)
            settings, curve = stored["settings"], stored["curve"]
        else:
            stored = load_tensors(path, AGENT)[1]["training"]
            settings, curve = stored["settings"], stored["status"]["curve"]
            settings |= {"against": yardstick(Rules.parse(settings["rules"])), "part": "validation"}
        if not curve:
            raise ValueError("its learning curve has no point yet: let the run go on")
        return {name: str(settings[name]) for name in ["algo", *sorted(settings)]}, checked_points(curve)


def _label(own: dict[str, Any], everyone: list[dict[str, Any]]) -> str:
    """The algorithm, and what tells this group from its others. Another game or opponent is always worth saying."""
    rivals = [other for other in everyone if other["algo"] == own["algo"]]
    differing = [
        name
        for name in own
        if any(other.get(name) != own[name] for other in (everyone if name in ("rules", "against", "part") else rivals))
    ]
    return ", ".join([own["algo"], *(f"{name}={own[name]}" for name in differing)])
