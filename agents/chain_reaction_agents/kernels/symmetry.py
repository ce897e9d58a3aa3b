"""The canonical image of a position: one board that stands for all its reflections and rotations.

An "image" is the result of one reflection or rotation. A set of cells has one bit for each cell, and a lookup table
transforms it one byte (eight cells) at a time. The positions must be "stable", which means that no cell is exploding.

Throughout, `images` is that lookup table, and `p` is a position. The sets `p.ones`, `p.twos` and `p.fours` hold the
orb counts in binary, so a cell with 3 orbs is in `ones` and `twos`. `p.mine` and `p.theirs` are the mover's and the
opponent's cells.
"""

import numpy as np

from chain_reaction_env.kernels.cells import Cells, bits, digest, empty_set_like, read, word
from chain_reaction_env.kernels.compiler import inlined, integer, routine
from chain_reaction_env.kernels.game import Bitboard, pack


def image_table(symmetries: np.ndarray, words: int) -> np.ndarray:
    """Build the lookup table, whose shape is (symmetries, bytes in a set of cells, 256).

    The entry [s, b, v] is the image, under symmetry s, of the set whose byte b equals v and whose other bytes are 0.
    For example, byte 1 holds cells 8 to 15, so the entry [s, 1, 0b101] is the image of the set {8, 10}.

    Symmetry s moves the cell `symmetries[s, c]` to the cell c. `words` is the number of 64-bit words in a set.
    """
    cells = symmetries.shape[1]
    bytes_per_set = (cells + 7) // 8  # rounded up
    # `lands_on[s, a, c]` says whether symmetry s moves cell a to cell c.
    lands_on = symmetries[:, None, :] == np.arange(8 * bytes_per_set)[:, None]
    # `alone` holds the image of each single cell. Its axes are (symmetry, byte, 1, bit of the byte, 64-bit word).
    alone = pack(lands_on, words).reshape(-1, bytes_per_set, 1, 8, words)
    # `present` holds the 8 bits of each number from 0 to 255. Its axes are (number, bit of the byte, 1).
    present = ((np.arange(256)[:, None] >> np.arange(8)) & 1).astype(np.uint64)[:, :, None]
    # A set's image is the union of its cells' images. `view` then joins each image's words into one record.
    return np.bitwise_or.reduce(alone * present, axis=3).view([("cells", "<u8", (words,))])[..., 0]


@inlined
def _image(images: np.ndarray, symmetry: int, cells: Cells) -> Cells:
    image = empty_set_like(cells)
    for byte in range(images.shape[1]):
        # A word has 8 bytes, so `byte >> 3` is the word and `byte & 7` is the byte within it.
        value = (integer(bits(word(cells, byte >> 3))) >> (8 * (byte & 7))) & 255
        image = image | read(images[symmetry, byte, value].cells)
    return image


@inlined
def _transform_position(images: np.ndarray, symmetry: int, p: Bitboard) -> Bitboard:
    """The image of a stable position under one symmetry."""
    ones = _image(images, symmetry, p.ones)
    twos = _image(images, symmetry, p.twos)
    mine = _image(images, symmetry, p.mine)
    theirs = (ones | twos) & ~mine
    return Bitboard(ones, twos, p.fours, mine, theirs)  # `fours` is empty in a stable position, so it needs no change


@inlined
def _tie_break(p: Bitboard) -> tuple[np.uint64, np.uint64]:
    """The key that decides between two images when their sets `ones` have the same hash (`digest`)."""
    return digest(p.twos), digest(p.mine)


@routine
def canonical(images: np.ndarray, p: Bitboard) -> Bitboard:
    """The canonical image of a stable position, which is the image whose sets of cells have the lowest hashes.

    The hash of `ones` is compared first. It nearly always decides, so the other sets seldom need transforming.
    """
    best = integer(0)  # symmetry 0 is the identity
    least = digest(p.ones)
    for symmetry in range(1, len(images)):
        ones_hash = digest(_image(images, symmetry, p.ones))
        if ones_hash > least:
            continue
        # Only a tie in `ones` makes it necessary to transform both whole positions and compare them.
        if ones_hash < least or (
            _tie_break(_transform_position(images, symmetry, p)) < _tie_break(_transform_position(images, best, p))
        ):
            best = symmetry
            least = ones_hash
    return _transform_position(images, best, p) if best else p
