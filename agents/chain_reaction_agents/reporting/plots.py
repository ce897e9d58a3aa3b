"""Learning curves and the ratings plot."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chain_reaction_env.plumbing.checks import one_of, require_extra
from chain_reaction_env.plumbing.files import FilePath, write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE = "#0072b2", "#e69f00"


def new_axes(height: float = 4) -> "Axes":
    require_extra("plot")
    from matplotlib.figure import Figure

    axes = Figure((7.5, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    return axes


def save(axes: Any, path: FilePath, overwrite: bool = True) -> None:
    """A run's own plots are replaced, since they can always be drawn again."""
    image, kind = io.BytesIO(), one_of("the picture's suffix", Path(path).suffix or ".png", (".png", ".svg", ".pdf"))
    axes.figure.savefig(image, format=kind[1:], dpi=110)
    write_atomically(path, image.getvalue(), overwrite)


def bands(rows: Sequence[tuple[str, Any, Any, Any, Any]], across: str, path: FilePath) -> None:
    """`rows` are (label, x, mean, low, high)."""
    axes = new_axes()
    for label, x, mean, low, high in rows:
        [line] = axes.plot(x, mean, marker=".", label=label.replace("$", r"\$"))
        axes.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.axhline(0.5, color="grey", linestyle="--")
    axes.set(xlabel=across, ylabel="Score against the yardstick", ylim=(0, 1))
    if max(row[1][-1] for row in rows) > 20 * min(row[1][-1] for row in rows):
        axes.set_xscale("log")
    axes.legend(fontsize="small")
    save(axes, path, overwrite=False)


def learning_curve(points: Sequence[dict[str, float]], title: str, path: FilePath) -> None:
    minutes, scores, lows, highs = ([p[key] for p in points] for key in ("minutes", "score", "low", "high"))
    axes = new_axes()
    axes.fill_between(minutes, lows, highs, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(minutes, scores, color=BLUE, marker=".")
    axes.axhline(0.5, color=ORANGE, linestyle="--")
    axes.set(title=title, xlabel="Minutes of training", ylabel="Score, with its 95% interval", ylim=(0, 1))
    save(axes, path)


def ratings(rows: Sequence[tuple[str, float, float, float]], title: str, path: FilePath) -> None:
    """`rows` are (name, Elo, low, high), best first."""
    names, elos, lows, highs = zip(*reversed(rows), strict=True)
    axes = new_axes(1.2 + 0.3 * len(rows))
    axes.axvline(0, color=ORANGE, linestyle="--")
    axes.hlines(range(len(rows)), lows, highs, color=BLUE)
    axes.plot(elos, range(len(rows)), "o", color=BLUE, markersize=4)
    axes.set_yticks(range(len(rows)), names, parse_math=False)
    axes.set(title=title, xlabel="Elo, with its 95% interval (the paper's agent is 0)")
    save(axes, path)
