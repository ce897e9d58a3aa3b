"""A `MoveNetwork`'s weights, checked and played by a kernel, a position at a time, whatever the batch."""

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.kernels.cells import count, first_cell, lowest, rest
from chain_reaction_env.kernels.compiler import inlined, integer, kernel
from chain_reaction_env.kernels.features import COUNT, moves_of, write_move
from chain_reaction_env.kernels.game import load
from chain_reaction_env.kernels.heartbeat import heartbeat
from chain_reaction_env.plumbing.checks import whole

from ...kernels.lanes import WIDTH, get, positive_part, put
from ...kernels.products import TILE, add_product, round_up
from ...plumbing.tensor_files import Tensors
from ..base import MAX_BLOCKS, MAX_CHANNELS, Compiled, Outputs

LOGIT_GAIN = 4  # good moves differ little from bad ones, so small weights must give large logits
ILLEGAL = -1e4  # the logit of a cell that has no features


class CompiledMoveNetwork(Compiled):
    kind = "moves"

    def __init__(self, tensors: Tensors) -> None:
        width = whole("width", len(tensors["hidden.0.bias"]), 1, MAX_CHANNELS)
        layers = whole("layers", len(tensors) // 2 - 1, 1, MAX_BLOCKS)
        shapes = {f"hidden.{i}": (width, width if i else COUNT) for i in range(layers)} | {"head": (2, width)}
        both = {f"{name}.weight": shape for name, shape in shapes.items()}
        super().__init__(
            tensors, {"width": width, "layers": layers}, both | {f"{n}.bias": s[:1] for n, s in shapes.items()}
        )
        # Each layer as (inputs, outputs) with its bias in a last row, padded with zeros to whole lanes
        padded = round_up(width, WIDTH)
        self._first = self._packed("hidden.0", COUNT, padded)
        self._later = np.zeros((layers - 1, padded + 1, padded), np.float32)
        for i in range(1, layers):
            self._later[i - 1] = self._packed(f"hidden.{i}", padded, padded)
        self._head = self._packed("head", padded, WIDTH)

    def __call__(self, positions: Positions) -> Outputs:
        """The values are left at 0: only learning needs them."""
        rules, rows = positions.rules, round_up(positions.rules.cells, TILE)
        logits = np.full((len(positions), rules.cells), ILLEGAL, np.float32)
        inputs, heads = np.zeros((rows, COUNT), np.float32), np.zeros((rows, WIDTH), np.float32)
        hidden = np.zeros((2, rows, self._first.shape[1]), np.float32)
        _forward(rules.grid, positions.bitboards, self._first, self._later, self._head, inputs, hidden, heads, logits)
        return Outputs(logits, np.zeros(len(positions), np.float32), None)

    def _packed(self, name: str, inputs: int, outputs: int) -> np.ndarray:
        weight, packed = self.tensors[f"{name}.weight"].T, np.zeros((inputs + 1, outputs), np.float32)
        packed[: weight.shape[0], : weight.shape[1]] = weight
        packed[-1, : weight.shape[1]] = self.tensors[f"{name}.bias"]
        return packed


@inlined
def _layer(inputs: np.ndarray, weights: np.ndarray, out: np.ndarray, rectified: bool) -> None:
    add_product(inputs, weights, out, False)
    width = out.shape[1]
    for row in range(len(inputs)):
        for col in range(0, width, WIDTH):
            sums = get(out, row * width + col) + get(weights, (len(weights) - 1) * width + col)
            put(out, row * width + col, positive_part(sums) if rectified else sums)


@kernel
def _forward(
    grids: np.ndarray,
    bitboards: np.ndarray,
    first: np.ndarray,
    later: np.ndarray,
    head: np.ndarray,
    inputs: np.ndarray,
    hidden: np.ndarray,
    heads: np.ndarray,
    logits: np.ndarray,
) -> None:
    """`inputs`, `hidden` and `heads` are scratch, with a row for each move."""
    grid = grids[0]
    for i in range(len(bitboards)):
        if i % 256 == 255:
            heartbeat()
        p = load(bitboards[i])
        left = moves = moves_of(grid, p)
        rows = (count(moves) + TILE - 1) // TILE * TILE
        for at in range(rows * COUNT):
            inputs.flat[at] = 0
        for row in range(count(moves)):
            write_move(grid, p, lowest(left), inputs, row * COUNT, integer(1))
            left = rest(left)
        _layer(inputs[:rows], first, hidden[0], True)
        for layer in range(len(later)):
            _layer(hidden[layer % 2][:rows], later[layer], hidden[1 - layer % 2], True)
        _layer(hidden[len(later) % 2][:rows], head, heads, False)
        for row in range(count(moves)):
            logits[i, first_cell(moves)], moves = LOGIT_GAIN * heads[row, 0], rest(moves)
