"""Drawing learning curves and the plot of ratings."""

import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from chain_reaction_env.plumbing.checks import one_of, require_extra
from chain_reaction_env.plumbing.paths import FilePath

from ..plumbing import marks
from ..plumbing.outputs import NotOurs, Output, write_file
from .tables import printable

BLUE = "#0072b2"
ORANGE = "#e69f00"
Line = tuple[str, Any, Any, Any, Any]  # a label, then arrays of x, the mean, and the band's lower and upper edges
# Each measure of strength maps to (axis label, value at which the agent and its opponent are equal, axis limits).
# Games "from the book" start from a stored list of balanced openings.
_PANELS = {
    "elo": ("Elo", 0, None),
    "score": ("Score from the book", 0.5, (0, 1)),
    "empty_score": ("From the empty board", 0.5, (0, 1)),
}


def new_axes(height: float = 4, panels: int = 1) -> Any:
    """Make a figure, and return its one `Axes`, or an array of several `Axes` stacked vertically."""
    require_extra("plot")
    from .figure import Plot

    figure = Plot((7.5, height), layout="constrained")
    subplots = figure.subplots(panels, sharex=True)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return subplots


def save(figure: Any, path: FilePath, overwrite: bool) -> None:
    suffix = one_of("the picture's suffix", Path(path).suffix or ".png", (".png", ".svg", ".pdf"))
    write_file(path, marks.PLOT, figure.as_file(suffix[1:]), overwrite)


def claim_picture(path: Path, overwrite: bool, resume: bool) -> Output:
    """Lock the picture file in a run's folder, so that only the caller may write it.

    This package puts a mark in its pictures, and overwrites only marked files. But a resumed run may find an unmarked
    picture, drawn by an early release. The run then writes to a second file, whose name has "-resumed" added.
    """
    try:
        return Output(path, marks.PLOT, overwrite or resume)
    except NotOurs:
        if not resume:
            raise
        return Output(path.with_stem(f"{path.stem}-resumed"), marks.PLOT, overwrite=True)


def curves(lines: Mapping[str, Sequence[Line]], title: str, x_label: str, elo_name: str) -> Any:
    """Draw a figure with one panel for each measure in `_PANELS` that has lines.

    `lines` maps each measure to its lines. Lines with the same label have the same colour in every panel. `x_label`
    labels the x axis, and `elo_name` labels the y axis of the Elo panel.
    """
    measures = [measure for measure in _PANELS if lines[measure]]
    count = len(measures)
    panels = new_axes(height=2 + 2 * count, panels=count) if count > 1 else [new_axes()]
    # "C0", "C1" and so on are Matplotlib's default colours. They are keyed here by each line's label.
    colours = {label: f"C{index}" for index, (label, *_) in enumerate(lines["score"])}
    for axes, measure in zip(panels, measures, strict=True):
        for label, x, mean, low, high in lines[measure]:
            plain_label = label.replace("$", r"\$")  # Matplotlib reads text between dollar signs as mathematics
            axes.plot(x, mean, marker=".", color=colours[label], label=plain_label)
            axes.fill_between(x, low, high, color=colours[label], alpha=0.15, linewidth=0)
        y_label, equal_strength, limits = _PANELS[measure]
        axes.axhline(equal_strength, color="grey", linestyle="--")
        if measure == "elo":
            y_label = textwrap.fill(elo_name, 26)
        axes.set(ylabel=y_label, ylim=limits)
    panels[0].set_title(title, parse_math=False)
    panels[-1].set(xlabel=x_label)
    last_xs = [x[-1] for _, x, *_ in lines["score"]]
    if max(last_xs) > 20 * min(last_xs):  # on a linear axis, the shortest line would be too short to read
        panels[-1].set_xscale("log")
    if any(label for label, *_ in lines["score"]):
        panels[measures.index("score")].legend(fontsize="small")
    return panels[0].figure


def ratings(
    rows: Sequence[tuple[str, float, float, float]], title: str, elo_name: str, path: FilePath, overwrite: bool
) -> None:
    """Plot the ratings with their intervals, and save the picture. `rows` are (name, Elo, low, high), best first."""
    # The y axis runs upwards, so the rows are reversed to put the best agent at the top.
    names, elos, lows, highs = zip(*reversed(rows), strict=True)
    axes = new_axes(height=1.2 + 0.3 * len(rows))
    axes.axvline(0, color=ORANGE, linestyle="--")
    axes.hlines(range(len(rows)), lows, highs, color=BLUE)
    axes.plot(elos, range(len(rows)), "o", color=BLUE, markersize=4)
    # Each label starts with the agent's rank. The last of `names` has rank 1.
    labels = [f"{len(names) - row}. {_shorten(name)}" for row, name in enumerate(names)]
    axes.set_yticks(range(len(rows)), labels, parse_math=False)
    axes.set_title(title)
    axes.set_xlabel(f"{elo_name}, with its 95% interval", parse_math=False)
    # A name may contain a character that the font lacks. The rank still identifies the agent, so hide the warning.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        save(axes.figure, path, overwrite)


def _shorten(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 40 else f"{name[:18]}...{name[-19:]}"
