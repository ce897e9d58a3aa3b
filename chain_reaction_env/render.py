"""Boards as text and as pictures.

Player 0 has blue discs and player 1 orange diamonds. The colours are from Okabe and Ito's palette, which
colour-blind people can tell apart, and the shapes say it again.
"""

import functools
import io
import math
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image

PLAYER_NAMES = ("Blue (player 0)", "Orange (player 1)")
_GLYPHS = ("o", "x")
_TERMINAL_COLOURS = ("\x1b[1;38;5;75m", "\x1b[1;38;5;214m")
_COLOURS = ((86, 180, 233), (230, 159, 0))
_BACKGROUND, _CELL, _MARK = (17, 21, 31), (35, 42, 58), (244, 246, 252)
_OVERSAMPLING = 3

Colour = tuple[int, ...]


def text(board: np.ndarray, last_move: int | None = None, caption: str = "", colour: bool = False) -> str:
    """`3o` is three orbs of player 0, `2x` two of player 1. Margins add up to a cell's number."""
    cols = board.shape[1]
    lines = ["    " + "".join(f"{f'+{col}':>3} " for col in range(cols))]
    for row, counts in enumerate(board.tolist()):
        line = f"{row * cols:>3} "
        for col, orbs in enumerate(counts):
            label = f"{abs(orbs)}{_GLYPHS[orbs < 0]}" if orbs else " ."
            if colour and orbs:
                label = f"{_TERMINAL_COLOURS[orbs < 0]}{label}\x1b[0m"
            line += f"[{label}]" if row * cols + col == last_move else f" {label} "
        lines.append(line)
    return "\n".join(line.rstrip() for line in [*lines, caption] if line)


def picture(board: np.ndarray, last_move: int | None = None, exploding: Collection[int] = ()) -> np.ndarray:
    """uint8 (height, width, 3). Cells are equal squares, inside a thin border."""
    side = max(32, min(80, 320 // max(board.shape) * 2))  # even, as video formats need
    rows, cols = board.shape
    border = side // 10
    image = np.full((rows * side + 2 * border, cols * side + 2 * border, 3), _BACKGROUND, np.uint8)
    for cell, orbs in enumerate(board.ravel().tolist()):
        top, left = (border + side * index for index in divmod(cell, cols))
        image[top : top + side, left : left + side] = _tile(orbs, cell == last_move, cell in exploding, side)
    return image


def png(board: np.ndarray, last_move: int | None = None) -> bytes:
    from PIL import Image

    data = io.BytesIO()
    Image.fromarray(picture(board, last_move)).save(data, "PNG")
    return data.getvalue()


def _blend(a: Colour, b: Colour, share: float) -> Colour:
    return tuple(round(x + (y - x) * share) for x, y in zip(a, b, strict=True))


@functools.lru_cache(maxsize=256)
def _tile(orbs: int, marked: bool, exploding: bool, side: int) -> np.ndarray:
    from PIL import Image, ImageDraw

    size, colour = side * _OVERSAMPLING, _COLOURS[orbs < 0]
    tile = Image.new("RGB", (size, size), _BACKGROUND)
    fill = _blend(_CELL, colour, 0.55 if exploding else 0.16 if orbs else 0)
    box = (0.04 * size, 0.04 * size, 0.96 * size, 0.96 * size)
    ImageDraw.Draw(tile).rounded_rectangle(box, 0.14 * size, fill, _MARK if marked else None, size // 28)
    count = abs(orbs)
    radius, spread = {1: (0.19, 0), 2: (0.16, 0.18), 3: (0.15, 0.2)}.get(count, (0.125, 0.24))
    for orb in range(count):
        angle = 2 * math.pi * orb / count + (math.pi / 2 if count == 2 else 0)
        x, y = 0.5 + spread * math.sin(angle), 0.5 - spread * math.cos(angle) + (0.04 if count == 3 else 0)
        _draw_orb(tile, x * size, y * size, radius * size, colour, diamond=orbs < 0)
    return np.asarray(tile.reduce(_OVERSAMPLING))


def _draw_orb(tile: "Image", x: float, y: float, radius: float, colour: Colour, diamond: bool) -> None:
    from PIL import ImageDraw

    pen = ImageDraw.Draw(tile)
    for light in np.linspace(0, 1, 16):  # ever smaller and lighter shapes, towards the top left
        r, drift = radius * (1 - 0.85 * light), 0.3 * radius * light
        shade = _blend(_blend(colour, _BACKGROUND, 0.2 * (1 - light) ** 3), _MARK, 0.6 * light**2)
        cx, cy = x - drift, y - drift
        if diamond:
            pen.regular_polygon((cx, cy, 1.15 * r), 4, rotation=45, fill=shade)
        else:
            pen.ellipse((cx - r, cy - r, cx + r, cy + r), shade)
