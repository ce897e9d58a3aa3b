"""Boards as text and as pictures.

Each player has a colour and a shape of their own. The colours are from Okabe and Ito's palette, which colour-blind
people can tell apart, and the shapes identify the players even without colour.

`orbs` and `owners` are arrays of shape (rows, cols). They give each cell's orbs, and its owner's seat (player number).
"""

import base64
import functools
import html
import io
import itertools
import math
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image

Colour = tuple[int, ...]
Outline = list[tuple[float, float]]


def _polygon(corners: int, radii: tuple[float, ...], turn: float = 0) -> Outline:
    """Return the corners of a polygon around the origin. Their distances from the origin cycle through `radii`.

    The first corner is at the top. `turn` rotates the polygon clockwise by `turn / corners` of a full circle.
    """
    angles = [2 * math.pi * (corner + turn) / corners for corner in range(corners)]
    return [(r * math.sin(angle), -r * math.cos(angle)) for angle, r in zip(angles, itertools.cycle(radii))]


class Look(NamedTuple):
    """How one player's orbs are drawn, in text and in pictures."""

    name: str
    glyph: str  # the character that marks the player's cells in text
    colour: Colour  # red, green and blue, each from 0 to 255
    terminal_colour: int  # a number in a terminal's palette of 256 colours
    outline: Outline  # the corners of an orb's shape, in units of the orb's radius


def _cross(length: float, half_width: float) -> Outline:
    """Return the outline of a cross: for each arm, its two outer corners and then the next inner corner."""
    corners = []
    for x, y in (1, 0), (0, 1), (-1, 0), (0, -1):  # the direction of each arm
        corners.append((length * x + half_width * y, length * y - half_width * x))
        corners.append((length * x - half_width * y, length * y + half_width * x))
        corners.append((half_width * (x - y), half_width * (x + y)))
    return corners


LOOKS = (
    Look("Blue", "o", (86, 180, 233), 75, _polygon(48, (1,))),  # a circle
    Look("Orange", "x", (230, 159, 0), 214, _polygon(4, (1.15,))),  # a diamond
    Look("Green", "^", (0, 178, 130), 42, _polygon(3, (1.25,))),  # a triangle that points up
    Look("Pink", "#", (214, 131, 177), 175, _polygon(4, (1.2,), turn=0.5)),  # a square
    Look("Yellow", "*", (240, 228, 66), 227, _polygon(10, (1.3, 0.58))),  # a star
    Look("Red", "+", (223, 84, 20), 202, _cross(length=1.1, half_width=0.4)),
    Look("Indigo", "v", (100, 110, 245), 63, _polygon(3, (1.25,), turn=1.5)),  # a triangle that points down
    Look("Grey", "=", (200, 204, 214), 251, [(-1.15, -0.5), (1.15, -0.5), (1.15, 0.5), (-1.15, 0.5)]),  # a bar
)
_BACKGROUND = (17, 21, 31)
_CELL = (35, 42, 58)
_MARK = (244, 246, 252)  # the colour of the last move's frame, and of the highlight on an orb
_OVERSAMPLING = 3  # a cell is drawn this many times too large and then shrunk, to smooth its edges


def player_name(seat: int) -> str:
    return f"{LOOKS[seat].name} (player {seat})"


def text(
    orbs: np.ndarray, owners: np.ndarray, last_move: int | None = None, caption: str = "", colour: bool = False
) -> str:
    """Return the board as text, in which `3o` is three orbs of player 0 and `2x` is two orbs of player 1.

    A cell's number is the sum of its row's label and its column's label. The last move is in square brackets.
    """
    rows, cols = orbs.shape
    column_labels = [f"+{col}" for col in range(cols)]
    lines = ["    " + "".join(f"{label:>3} " for label in column_labels)]
    for row in range(rows):
        line = f"{row * cols:>3} "
        for col, (count, owner) in enumerate(zip(orbs[row].tolist(), owners[row].tolist(), strict=True)):
            label = f"{count}{LOOKS[owner].glyph}" if count else " ."
            if colour and count:
                # These terminal codes switch to bold in the player's colour, and then back to normal.
                label = f"\x1b[1;38;5;{LOOKS[owner].terminal_colour}m{label}\x1b[0m"
            line += f"[{label}]" if row * cols + col == last_move else f" {label} "
        lines.append(line)
    return "\n".join(line.rstrip() for line in [*lines, caption] if line)


def picture(
    orbs: np.ndarray, owners: np.ndarray, last_move: int | None = None, exploding: Collection[int] = ()
) -> np.ndarray:
    """Return the board as a uint8 image of shape (height, width, 3), with equal square cells inside a thin border."""
    side = 640 // max(orbs.shape)  # a cell's side in pixels, so that the board is at most 640 pixels long
    side -= side % 2  # video formats need an even number of pixels
    side = max(32, min(80, side))
    rows, cols = orbs.shape
    border = side // 10
    image = np.full((rows * side + 2 * border, cols * side + 2 * border, 3), _BACKGROUND, np.uint8)
    for cell, (count, owner) in enumerate(zip(orbs.ravel().tolist(), owners.ravel().tolist(), strict=True)):
        top = border + side * (cell // cols)
        left = border + side * (cell % cols)
        tile = _tile(count, owner, marked=cell == last_move, exploding=cell in exploding, side=side)
        image[top : top + side, left : left + side] = tile
    return image


def png(orbs: np.ndarray, owners: np.ndarray, last_move: int | None = None) -> bytes:
    from PIL import Image

    data = io.BytesIO()
    Image.fromarray(picture(orbs, owners, last_move)).save(data, "PNG")
    return data.getvalue()


def svg(pngs: Sequence[bytes], scale: float) -> str:
    """Return an SVG image that shows the PNG pictures side by side. They must all have the same size."""
    from PIL import Image

    width, height = (scale * side for side in Image.open(io.BytesIO(pngs[0])).size)
    images = "".join(
        f'<image x="{index * width}" width="{width}" height="{height}" href="{_as_url(png)}"/>'
        for index, png in enumerate(pngs)
    )
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="{len(pngs) * width}" height="{height}">{images}</svg>'


def gallery(title: str, pictures: Sequence[tuple[bytes, str]]) -> str:
    """Return HTML for a notebook. Each item of `pictures` is the bytes of a PNG file and its caption."""
    figures = "".join(
        f'<figure style="display:inline-block;margin:4px"><img width="180" alt="The board" src="{_as_url(png)}">'
        f"<figcaption>{html.escape(caption)}</figcaption></figure>"
        for png, caption in pictures
    )
    return f"<div><p>{html.escape(title)}</p>{figures}</div>"


def _as_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _blend(a: Colour, b: Colour, share: float) -> Colour:
    """Return the colour that lies the fraction `share` of the way from `a` to `b`."""
    return tuple(round(x + (y - x) * share) for x, y in zip(a, b, strict=True))


@functools.lru_cache(maxsize=256)
def _tile(count: int, owner: int, marked: bool, exploding: bool, side: int) -> np.ndarray:
    """Return the picture of one cell, which is `side` pixels square."""
    from PIL import Image, ImageDraw

    size = side * _OVERSAMPLING
    colour = LOOKS[owner].colour
    tile = Image.new("RGB", (size, size), _BACKGROUND)
    resting_tint = 0.16 if count else 0  # the share of the owner's colour in the cell's background
    fill = _blend(_CELL, colour, 0.55 if exploding else resting_tint)
    box = (0.04 * size, 0.04 * size, 0.96 * size, 0.96 * size)
    frame = _MARK if marked else None
    ImageDraw.Draw(tile).rounded_rectangle(box, radius=0.14 * size, fill=fill, outline=frame, width=size // 28)
    # The orbs lie on a circle. `radius` is an orb's radius, and `spread` is its distance from the cell's centre. Both
    # are fractions of the cell's side. The default is for four or more orbs.
    radius, spread = {1: (0.19, 0), 2: (0.16, 0.18), 3: (0.15, 0.2)}.get(count, (0.125, 0.24))
    for orb in range(count):
        angle = 2 * math.pi * orb / count + (math.pi / 2 if count == 2 else 0)  # two orbs lie side by side
        x = 0.5 + spread * math.sin(angle)
        y = 0.5 - spread * math.cos(angle) + (0.04 if count == 3 else 0)  # three orbs sit a little lower
        _draw_orb(tile, x=x * size, y=y * size, radius=radius * size, look=LOOKS[owner])
    return np.asarray(tile.reduce(_OVERSAMPLING))


def _draw_orb(tile: "Image", x: float, y: float, radius: float, look: Look) -> None:
    from PIL import ImageDraw

    pen = ImageDraw.Draw(tile)
    for light in np.linspace(0, 1, 16):  # shade the orb with ever smaller and lighter shapes, towards the top left
        r = radius * (1 - 0.85 * light)
        drift = 0.2 * radius * light
        shadowed = _blend(look.colour, _BACKGROUND, 0.2 * (1 - light) ** 3)
        shade = _blend(shadowed, _MARK, 0.6 * light**2)
        pen.polygon([(x - drift + r * across, y - drift + r * down) for across, down in look.outline], shade)
