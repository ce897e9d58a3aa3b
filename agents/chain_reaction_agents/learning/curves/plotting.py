"""Drawing learning curves."""

from collections.abc import Iterable
from typing import Any

from chain_reaction_env.plumbing.checks import has_extra, one_of
from chain_reaction_env.plumbing.paths import FilePath

from ...reporting import plots
from .bands import Band, band_of
from .groups import StoredRun, group_runs
from .points import MEASURES, Point, table_of

Runs = FilePath | Iterable[FilePath]
_AXES = {"steps": "Steps of training", "minutes": "Core-minutes of training", "wall_minutes": "Minutes by the clock"}


def plot_runs(runs: Runs, out: FilePath | None = None, by: str = "steps", *, overwrite: bool = False) -> Any:
    """Draw the learning curves of several runs. Runs that differ only in their seed share a line.

    Args:
        runs: The runs' folders, or the runs themselves.
        out: A new .png, .svg or .pdf file to save the picture in.
        by: The horizontal axis: "steps", "minutes" (summed over all cores) or "wall_minutes" (by the clock).
        overwrite: Whether an earlier plot may be replaced.

    Returns:
        The Matplotlib figure, which a notebook shows.

    Example:
        >>> figure = plot_runs(["runs/ppo-0", "runs/ppo-1"], "curves.png")  # doctest: +SKIP
    """
    by = one_of("by", by, _AXES)
    groups = group_runs(runs)
    lines = {measure: _bands(groups, by, measure) for measure in MEASURES}
    figure = plots.curves(lines, title=_note_on_elo_scales(groups), x_label=_AXES[by], elo_name="Elo")
    if out is not None:
        plots.save(figure, out, overwrite)
    return figure


def bands(runs: Runs, by: str = "steps", measure: str = "score") -> list[Band]:
    """What `plot_runs` draws for one `measure`: each group of runs gives a line with a band around it."""
    return _bands(group_runs(runs), one_of("by", by, _AXES), one_of("measure", measure, MEASURES))


def figure_of(title: str, curve: list[Point], elo_name: str) -> Any:
    """The figure of one run's learning curve. `elo_name` names the scale of its ratings, such as "Elo"."""
    lines = {measure: band_of("", [curve], by="minutes", measure=measure) for measure in MEASURES}
    return plots.curves(lines, title, _AXES["minutes"], elo_name)


def in_a_notebook(title: str, curve: list[Point], elo_name: str) -> dict[str, Any]:
    """Return a curve's picture in the form that a notebook shows.

    Return a table instead if the curve has no points, or if the `plot` extra is not installed.
    """
    table = table_of(title, curve, elo_name)
    if curve and has_extra("plot"):
        return {"image/png": figure_of(title, curve, elo_name)._repr_png_(), "text/plain": str(table)}
    return {"text/html": table.html(), "text/plain": str(table)}


def _note_on_elo_scales(groups: dict[str, list[StoredRun]]) -> str:
    """A note with one line for each group whose ratings are not on the package's standard Elo scale."""
    notes = []
    for label, runs in groups.items():
        rated = [run for run in runs if "elo" in run.curve[-1]]
        notes += [f"{label}: {run.elo_name}" for run in rated if run.elo_name != "Elo"]
    return "\n".join(dict.fromkeys(notes))  # `fromkeys` drops repeated lines


def _bands(groups: dict[str, list[StoredRun]], by: str, measure: str) -> list[Band]:
    found = []
    for label, runs in groups.items():
        for run in runs:
            if not run.curve:
                raise ValueError(f"{run.path}: its learning curve has no point yet: let the run go on")
        found += band_of(label, [run.curve for run in runs], by, measure)
    return found
