"""One image for all of a position's reflections and rotations, found eight cells at a time."""

import numpy as np

from chain_reaction_env.kernels.cells import Cells, bits, digest, nothing, read, word
from chain_reaction_env.kernels.compiler import inlined, integer, routine
from chain_reaction_env.kernels.game import Bitboard, pack


def image_table(symmetries: np.ndarray, words: int) -> np.ndarray:
    """(symmetries, bytes of a set, 256) rows: where each symmetry takes the cells of each value of each byte."""
    size = -(-symmetries.shape[1] // 8)
    alone = pack(symmetries[:, None, :] == np.arange(8 * size)[:, None], words).reshape(-1, size, 1, 8, words)
    present = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.uint64)[:, :, None]
    return np.bitwise_or.reduce(alone * present, axis=3).view([("cells", "<u8", (words,))])[..., 0]


@inlined
def _image(images: np.ndarray, symmetry: int, cells: Cells) -> Cells:
    image = nothing(cells)
    for byte in range(images.shape[1]):
        value = integer(bits(word(cells, byte >> 3))) >> 8 * (byte & 7) & 255
        image = image | read(images[symmetry, byte, value].cells)
    return image


@inlined
def _turned(images: np.ndarray, symmetry: int, p: Bitboard) -> Bitboard:
    ones = _image(images, symmetry, p.ones)
    twos = _image(images, symmetry, p.twos)
    mine = _image(images, symmetry, p.mine)
    return Bitboard(ones, twos, p.fours, mine, (ones | twos) & ~mine)


@inlined
def _rank(p: Bitboard) -> tuple[np.uint64, np.uint64]:
    return digest(p.twos), digest(p.mine)


@routine
def canonical(images: np.ndarray, p: Bitboard) -> Bitboard:
    """Of a stable position. The cells with an odd count nearly always decide, so the rest are seldom turned."""
    best = integer(0)  # the symmetry that changes nothing
    least = digest(p.ones)
    for symmetry in range(1, len(images)):
        rank = digest(_image(images, symmetry, p.ones))
        if rank < least or (rank == least and _rank(_turned(images, symmetry, p)) < _rank(_turned(images, best, p))):
            best = symmetry
            least = rank
    return _turned(images, best, p) if best else p
