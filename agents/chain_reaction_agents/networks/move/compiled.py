"""A `MoveNetwork` that is evaluated by compiled kernels. A move's outputs do not depend on the rest of the batch.

The network gives each move two numbers, a "score" and a "worth". With the two factors from `gains`:

    action value = tanh(worth)
    logit        = score_gain * score + worth_gain * worth
"""

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.game.feature_writer import feature_writer
from chain_reaction_env.kernels.cells import first_cell, rest
from chain_reaction_env.kernels.compiler import integer, kernel, routine
from chain_reaction_env.kernels.features import COUNTS, moves_of
from chain_reaction_env.kernels.game import load
from chain_reaction_env.plumbing.checks import one_of, whole
from chain_reaction_env.plumbing.threads import check_for_stop

from ...kernels.lanes import WIDTH, get, positive_part, put
from ...kernels.products import TILE, add_product, round_up
from ...plumbing.tensor_files import Tensors
from ..base import MAX_BLOCKS, MAX_CHANNELS, Compiled, Outputs

ILLEGAL = -1e4  # the logit of an illegal move, for which there are no features
KIND_WITH = {features: kind for kind, features in COUNTS.items()}  # the observation's name, for each number of features
_CELLS_AT_ONCE = 2000  # the features of this many cells still fit in the processor's cache
# How many moves go through the layers together. Each move is one row, and a matrix product takes TILE rows at a time.
_ROWS_AT_ONCE = 8 * TILE


def gains(observation: str, cells: int) -> tuple[float, float]:
    """Return `score_gain` and `worth_gain`, the factors in the formula for a move's logit.

    They magnify the gap between good and bad moves, which is small, and shrinks as the board grows. Saved agents depend
    on these exact factors.
    """
    if observation == "features":
        return 4, 0
    return 1, 2 * cells


class CompiledMoveNetwork(Compiled):
    kind = "moves"

    def __init__(self, tensors: Tensors) -> None:
        width = whole("width", len(tensors["hidden.0.bias"]), 1, MAX_CHANNELS)
        hidden_layers = len(tensors) // 2 - 1  # each hidden layer, and the head, has a weight and a bias
        layers = whole("layers", hidden_layers, 1, MAX_BLOCKS)
        self._feature_count = one_of("the number of features", tensors["hidden.0.weight"].shape[-1], KIND_WITH)
        self.observation = KIND_WITH[self._feature_count]
        shapes = {"hidden.0": (width, self._feature_count)}  # each layer's (outputs, inputs)
        shapes |= {f"hidden.{i}": (width, width) for i in range(1, layers)}
        shapes["head"] = (2, width)  # gives the score and the worth
        weight_shapes: dict[str, tuple[int, ...]] = {f"{name}.weight": shape for name, shape in shapes.items()}
        bias_shapes = {f"{name}.bias": shape[:1] for name, shape in shapes.items()}
        architecture = {"width": width, "layers": layers, "observation": self.observation}
        super().__init__(tensors, architecture, weight_shapes | bias_shapes)
        # The kernels work on WIDTH floats at a time, so each layer's width is padded to a multiple of WIDTH.
        padded = round_up(width, WIDTH)
        self._first = self._pack_layer("hidden.0", self._feature_count, padded)
        self._later = np.zeros((layers - 1, padded + 1, padded), np.float32)
        for i in range(1, layers):
            self._later[i - 1] = self._pack_layer(f"hidden.{i}", padded, padded)
        self._head = self._pack_layer("head", padded, WIDTH)

    def __call__(self, positions: Positions) -> Outputs:
        """Evaluate the positions.

        In `Outputs`, a move's action value is tanh(value + advantage). This network has no head for a position's value,
        so each value is 0, and each advantage is the move's worth.
        """
        rules = positions.rules
        by_cell = np.zeros((2, len(positions), rules.cells), np.float32)  # the scores, and then the worths
        at_once = max(1, min(len(positions), _CELLS_AT_ONCE // rules.cells))  # the positions in each batch
        # `inputs` has a row of features for each move of a batch, and spare rows for rounding up to a multiple of TILE.
        inputs = np.zeros((at_once * rules.cells + TILE, self._feature_count), np.float32)
        head_results = np.zeros((_ROWS_AT_ONCE, WIDTH), np.float32)  # scratch space for `_forward`, as is `hidden`
        hidden = np.zeros((2, _ROWS_AT_ONCE, self._first.shape[1]), np.float32)
        outputs = np.empty((2, len(inputs)), np.float32)  # a score and a worth for each row of `inputs`
        writer = feature_writer(rules, self._feature_count, "rows")
        for start in range(0, len(positions), at_once):
            check_for_stop()  # lets Ctrl-C stop a long job
            bitboards = positions.bitboards[start : start + at_once]
            move_count = writer.write(bitboards, inputs)
            rows = inputs[: round_up(move_count, TILE)]
            _forward(rows, self._first, self._later, self._head, hidden, head_results, outputs)
            _copy_to_cells(rules.grid, bitboards, outputs, by_cell, start)
        scores, worth = by_cell
        score_gain, worth_gain = gains(self.observation, rules.cells)
        logits = np.where(positions.masks(), score_gain * scores + worth_gain * worth, np.float32(ILLEGAL))
        return Outputs(logits, np.zeros(len(positions), np.float32), worth)

    def _pack_layer(self, name: str, inputs: int, outputs: int) -> np.ndarray:
        """One layer as an (inputs + 1, outputs) matrix, padded with zeros, with its bias in the last row."""
        weight = self.tensors[f"{name}.weight"].T
        packed = np.zeros((inputs + 1, outputs), np.float32)
        packed[: weight.shape[0], : weight.shape[1]] = weight
        packed[-1, : weight.shape[1]] = self.tensors[f"{name}.bias"]
        return packed


@routine
def _layer(inputs: np.ndarray, weights: np.ndarray, out: np.ndarray, rectified: bool) -> None:
    """Apply one packed layer to `inputs`, followed by a ReLU if `rectified` is true."""
    add_product(inputs, weights, out, False)  # with False, the product overwrites `out` instead of being added to it
    width = out.shape[1]
    bias_start = (len(weights) - 1) * width  # the flat index of the last row, which holds the bias
    for row in range(len(inputs)):
        for col in range(0, width, WIDTH):
            sums = get(out, row * width + col) + get(weights, bias_start + col)
            put(out, row * width + col, positive_part(sums) if rectified else sums)


@kernel
def _forward(
    inputs: np.ndarray,
    first: np.ndarray,
    later: np.ndarray,
    head: np.ndarray,
    hidden: np.ndarray,
    head_results: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Fill `outputs` (2, moves) with the score and the worth of each row of `inputs`.

    `first`, `later` and `head` are the packed weights of the first hidden layer, the other hidden layers and the output
    layer. `hidden` and `head_results` are scratch space for the results of those layers, for `_ROWS_AT_ONCE` rows.
    """
    # These two are just True and False. With literals, Numba would compile a separate `_layer` for each value.
    with_relu = bool(integer(1))
    without_relu = not with_relu
    for start in range(0, len(inputs), _ROWS_AT_ONCE):
        rows = min(_ROWS_AT_ONCE, len(inputs) - start)
        _layer(inputs[start : start + rows], first, hidden[0], with_relu)
        for layer in range(len(later)):
            source = layer % 2  # the two halves of `hidden` take turns as input and output
            _layer(hidden[source][:rows], later[layer], hidden[1 - source], with_relu)
        _layer(hidden[len(later) % 2][:rows], head, head_results, without_relu)
        for row in range(rows):
            outputs[0, start + row] = head_results[row, 0]
            outputs[1, start + row] = head_results[row, 1]


@kernel
def _copy_to_cells(
    grids: np.ndarray, bitboards: np.ndarray, outputs: np.ndarray, by_cell: np.ndarray, start: int
) -> None:
    """Copy each move's outputs to its cell in `by_cell` (2, positions, cells), beginning at position `start`."""
    row = 0
    for i in range(len(bitboards)):
        moves = moves_of(grids[0], load(bitboards[i]))  # `grids` has one record, which describes the board
        while moves:
            by_cell[0, start + i, first_cell(moves)] = outputs[0, row]
            by_cell[1, start + i, first_cell(moves)] = outputs[1, row]
            moves = rest(moves)
            row += 1
