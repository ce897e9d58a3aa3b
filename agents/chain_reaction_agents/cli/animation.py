"""A recorded game as an animated GIF, with a picture for each move and for each wave of explosions."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from chain_reaction_env import State
from chain_reaction_env.game import render
from chain_reaction_env.plumbing.paths import FilePath

from ..arena.records import Game
from ..plumbing import marks
from ..plumbing.outputs import write_file

# How long each kind of frame is shown, in milliseconds
_MOVE_MS = 350
_WAVE_MS = 140
_END_MS = 2500
MAX_FRAMES = 3000


class Frame(NamedTuple):
    """What one picture shows. The fields are the arguments of `render.picture`, in order."""

    orbs: np.ndarray
    owners: np.ndarray
    move: int | None  # the cell to mark as the last move
    exploding: Sequence[int]  # the cells to draw as exploding


def frames(game: Game) -> Iterator[Frame]:
    state = State.initial(game.rules)
    yield Frame(state.orbs, state.owners, move=None, exploding=())
    for move in game.moves:
        for wave in state.waves(move):
            yield Frame(wave.orbs, wave.owners, move, wave.exploding)
        state = state.play(move)


def save_gif(game: Game, path: FilePath, overwrite: bool = False) -> None:
    all_frames = list(frames(game))
    count = len(all_frames)
    if count > MAX_FRAMES:
        raise ValueError(f"this game takes {count:,} pictures, and a GIF may have {MAX_FRAMES:,}: choose another")
    palette = _palette(game.rules.players)  # all frames share it, since otherwise the colours would flicker
    rgb_images = (Image.fromarray(render.picture(*frame)) for frame in all_frames)
    images = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in rgb_images)
    durations = [_WAVE_MS if frame.exploding else _MOVE_MS for frame in all_frames[:-1]] + [_END_MS]
    data = io.BytesIO()
    first_image = next(images)  # Pillow saves an animation as its first image, with the others appended
    first_image.save(
        data, "GIF", save_all=True, append_images=images, duration=durations, loop=0, comment=marks.GIF_SIGNATURE
    )
    write_file(path, marks.GIF, data.getvalue(), overwrite)


def _palette(players: int) -> Image.Image:
    """A palette taken from two pictures of a made-up board, which together show every colour."""
    # The board has one row for each player, with 0 to 4 orbs along the row.
    owners, orbs = np.indices((players, 5))
    calm = render.picture(orbs, owners, last_move=0, exploding=())
    exploding = render.picture(orbs, owners, last_move=0, exploding=range(orbs.size))
    return Image.fromarray(np.hstack([calm, exploding])).quantize(colors=255, method=Image.Quantize.MAXCOVERAGE)
