"""Reading and writing the file that stores a `LearningCurve`."""

import json
from pathlib import Path
from typing import Any

from chain_reaction_env import __version__
from chain_reaction_env.plumbing.formats import Format, reading

from .points import Point, check_points

CURVE = Format("curve", version=4, max_megabytes=64)
POINTS_FILE = "curve.json"
# A key in a curve's settings, which tells a plot to group runs by their folders' names instead of by their settings.
# A `MatchCallback` with no `label` sets this key, because the callback does not know all of the model's settings.
BY_FOLDER = "grouped_by_folder"


def read_curve(path: Path) -> tuple[dict[str, Any], list[Point], int]:
    """Read a curve's file. Return its settings, its points and the version of its format."""
    with reading(path):
        stored = CURVE.read_json(path)
        return dict(stored["settings"]), check_points(stored["curve"]), stored["version"]


def curve_text(settings: dict[str, str], points: list[Point]) -> str:
    content = {"package_version": __version__, "settings": settings, "curve": points}
    return json.dumps(CURVE.header | content, indent=1) + "\n"
