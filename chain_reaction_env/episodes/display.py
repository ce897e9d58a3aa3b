"""The render modes that all environments share."""

import sys
from typing import Any

import numpy as np

from ..game import render
from ..game.state import State
from ..plumbing.checks import one_of

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 2}


def check_render_mode(mode: str | None) -> str | None:
    return one_of("render_mode", mode, (None, *METADATA["render_modes"]))


def show(state: State, mode: str | None) -> str | np.ndarray | None:
    """Render `state`. The mode "ansi" returns text, and "rgb_array" returns a picture.

    The mode "human" prints the board, in colour if the output is a terminal.
    """
    if mode == "ansi":
        return str(state)
    if mode == "rgb_array":
        return render.picture(state.orbs, state.owners, state.last_move)
    if mode == "human":
        text = render.text(state.orbs, state.owners, state.last_move, state.caption(), colour=sys.stdout.isatty())
        print(text, end="\n\n")
    return None
