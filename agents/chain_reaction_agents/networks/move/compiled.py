"""A `MoveNetwork`'s weights, checked and played by a kernel, a position at a time, whatever the batch."""

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.kernels.cells import count, first_cell, rest
from chain_reaction_env.kernels.compiler import inlined, kernel
from chain_reaction_env.kernels.features import COUNTS, moves_of, write_rows
from chain_reaction_env.kernels.game import load
from chain_reaction_env.kernels.heartbeat import heartbeat
from chain_reaction_env.plumbing.checks import one_of, whole

from ...kernels.lanes import WIDTH, get, positive_part, put
from ...kernels.products import TILE, add_product, round_up
from ...plumbing.tensor_files import Tensors
from ..base import MAX_BLOCKS, MAX_CHANNELS, Compiled, Outputs

ILLEGAL = -1e4  # the logit of a cell that has no features
KIND_WITH = {features: kind for kind, features in COUNTS.items()}  # the observation that has so many features


def gains(observation: str, cells: int) -> tuple[float, float]:
    """What a move's score and its worth are multiplied by, to make its logit. They are part of the agent format.

    The gap between good and bad moves is small, and shrinks as the board grows.
    """
    if observation == "features":
        return 4, 0
    return 1, 2 * cells


class CompiledMoveNetwork(Compiled):
    kind = "moves"

    def __init__(self, tensors: Tensors) -> None:
        width = whole("width", len(tensors["hidden.0.bias"]), 1, MAX_CHANNELS)
        hidden_layers = len(tensors) // 2 - 1  # each has a weight and a bias, as the head has
        layers = whole("layers", hidden_layers, 1, MAX_BLOCKS)
        self._features = one_of("the number of features", tensors["hidden.0.weight"].shape[-1], KIND_WITH)
        self.observation = KIND_WITH[self._features]
        shapes = {f"hidden.{i}": (width, width if i else self._features) for i in range(layers)} | {"head": (2, width)}
        weights: dict[str, tuple[int, ...]] = {f"{name}.weight": shape for name, shape in shapes.items()}
        biases = {f"{name}.bias": shape[:1] for name, shape in shapes.items()}
        architecture = {"width": width, "layers": layers, "observation": self.observation}
        super().__init__(tensors, architecture, weights | biases)
        # Each layer as (inputs, outputs) with its bias in a last row, padded with zeros to whole lanes
        padded = round_up(width, WIDTH)
        self._first = self._packed("hidden.0", self._features, padded)
        self._later = np.zeros((layers - 1, padded + 1, padded), np.float32)
        for i in range(1, layers):
            self._later[i - 1] = self._packed(f"hidden.{i}", padded, padded)
        self._head = self._packed("head", padded, WIDTH)

    def __call__(self, positions: Positions) -> Outputs:
        """It has no head for positions: the values are 0, and the advantages hold each move's whole worth."""
        rules = positions.rules
        rows = round_up(positions.rules.cells, TILE)
        by_cell = np.zeros((2, len(positions), rules.cells), np.float32)
        inputs = np.zeros((rows, self._features), np.float32)
        heads = np.zeros((rows, WIDTH), np.float32)
        hidden = np.zeros((2, rows, self._first.shape[1]), np.float32)
        _forward(rules.grid, positions.bitboards, self._first, self._later, self._head, inputs, hidden, heads, by_cell)
        scores, worth = by_cell
        score_gain, worth_gain = gains(self.observation, rules.cells)
        logits = np.where(positions.masks(), score_gain * scores + worth_gain * worth, np.float32(ILLEGAL))
        return Outputs(logits, np.zeros(len(positions), np.float32), worth)

    def _packed(self, name: str, inputs: int, outputs: int) -> np.ndarray:
        weight = self.tensors[f"{name}.weight"].T
        packed = np.zeros((inputs + 1, outputs), np.float32)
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
    by_cell: np.ndarray,
) -> None:
    """`inputs`, `hidden` and `heads` are scratch, with a row for each move. `by_cell` gets scores and worths."""
    grid = grids[0]
    features = inputs.shape[1]
    between_heartbeats = 1 + 2**17 // grid.cells**2
    for i in range(len(bitboards)):
        if (i + 1) % between_heartbeats == 0:
            heartbeat()
        p = load(bitboards[i])
        moves = moves_of(grid, p)
        rows = (count(moves) + TILE - 1) // TILE * TILE
        for at in range(rows * features):
            inputs.flat[at] = 0
        write_rows(grid, p, moves, inputs, 0)
        _layer(inputs[:rows], first, hidden[0], True)
        for layer in range(len(later)):
            source = layer % 2  # the two halves of `hidden` take turns
            _layer(hidden[source][:rows], later[layer], hidden[1 - source], True)
        _layer(hidden[len(later) % 2][:rows], head, heads, False)
        for row in range(count(moves)):
            by_cell[0, i, first_cell(moves)] = heads[row, 0]
            by_cell[1, i, first_cell(moves)] = heads[row, 1]
            moves = rest(moves)
