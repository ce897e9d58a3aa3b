"""A `BoardNetwork`'s weights, checked and laid out for `forward.py`."""

import functools

import numpy as np

from chain_reaction_env import Positions, Rules
from chain_reaction_env.plumbing.checks import whole

from ...kernels.lanes import WIDTH
from ...kernels.products import round_up
from ...plumbing.tensor_files import Tensors
from ..base import MAX_BLOCKS, MAX_CHANNELS, Compiled, Outputs
from .block import Block, new_scratch
from .forward import PLANES, Weights, forward
from .links import room_for_links


class CompiledBoardNetwork(Compiled):
    kind = "network"
    observation = "planes"

    def __init__(self, tensors: Tensors) -> None:
        """Work out the network's size from `tensors`, which holds the weights under their names in PyTorch."""
        self.channels = whole("channels", len(tensors["embed.bias"]), 1, MAX_CHANNELS)
        self.blocks = whole("blocks", sum(name.endswith("merge.weight") for name in tensors), 1, MAX_BLOCKS)
        self.outputs = whole("outputs", len(tensors["logit.bias"]), 1, 2)
        architecture = {"channels": self.channels, "blocks": self.blocks}
        if self.outputs > 1:
            architecture["outputs"] = 2
        super().__init__(tensors, architecture, self._shapes())
        self._weights_by_rules: dict[Rules, Weights] = {}

    def __call__(self, positions: Positions) -> Outputs:
        rules = positions.rules
        count = len(positions)
        if rules not in self._weights_by_rules:
            self._weights_by_rules[rules] = self._pack_weights(rules)
        weights = self._weights_by_rules[rules]
        scratch = new_scratch(rules.cells, self.channels)
        links = room_for_links(rules.grid, positions=1)[0]  # The kernel reuses this space for each position.
        by_cell = np.zeros((self.outputs, count, rules.cells), np.float32)
        values = np.zeros(count, np.float32)
        forward(rules.grid, weights, scratch, links, positions.bitboards, by_cell, values)
        logits = by_cell[0]
        advantages = by_cell[1] if self.outputs > 1 else None
        return Outputs(logits, values, advantages)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape that each tensor must have, by its name in PyTorch."""
        c = self.channels
        block = {"norm.weight": (c,), "norm.bias": (c,), "centre.weight": (c, c), "centre.bias": (c,)}
        block |= {"spread.weight": (2 * c, c), "merge.weight": (c, c)}
        # `embed` has one input besides the planes, which describes the board's edge (see `_fixed_inputs`).
        layers = {"embed": (c, PLANES + 1), "overview": (c, c), "logit": (self.outputs, c), "value": (1, c)}
        return (
            {f"{name}.weight": shape for name, shape in layers.items()}
            | {f"{name}.bias": shape[:1] for name, shape in layers.items()}
            | {f"blocks.{i}.{name}": shape for i in range(self.blocks) for name, shape in block.items()}
        )

    def _pack_weights(self, rules: Rules) -> Weights:
        """The weights in the layout that `forward.Weights` describes, for the board of `rules`.

        The kernel works on WIDTH channels at a time, so the channels are padded to a multiple of WIDTH. PyTorch stores
        a matrix as (outputs, inputs) and the kernel wants (inputs, outputs), so most matrices are transposed.
        """
        tensors = self.tensors
        padded_channels = round_up(self.channels, WIDTH)

        def pad_channels(array: np.ndarray, *axes: int) -> np.ndarray:
            """Pad the channels with zeros along `axes`, where -1 is the last axis and -2 is the one before."""
            extra = padded_channels - self.channels
            padding = [(0, extra if axis in axes else 0) for axis in range(-array.ndim, 0)]
            return np.ascontiguousarray(np.pad(array, padding), np.float32)

        def stack_blocks(name: str) -> np.ndarray:
            """Every block's tensor of this name, stacked along a new first axis."""
            return np.stack([tensors[f"blocks.{i}.{name}"] for i in range(self.blocks)])

        # The three matrices that make a cell's messages: to itself, to the cells at its sides, and to farther cells
        message_weights = stack_blocks("centre.weight"), *np.split(stack_blocks("spread.weight"), 2, axis=1)
        # `embed` has a row for each input. The PLANES - 1 planes of orbs come first, and then the two `_fixed_inputs`.
        embed = tensors["embed.weight"].T
        return Weights(
            empty=pad_channels(_fixed_inputs(rules) @ embed[PLANES - 1 :] + tensors["embed.bias"], -1),
            orbs=pad_channels(embed[: PLANES - 1], -1),
            blocks=Block(
                norm=pad_channels(np.stack([stack_blocks("norm.weight"), stack_blocks("norm.bias")], axis=1), -1),
                bias=pad_channels(stack_blocks("centre.bias"), -1),
                messages=np.concatenate(
                    [pad_channels(matrix.swapaxes(1, 2), -1, -2) for matrix in message_weights], axis=2
                ),
                merge=pad_channels(stack_blocks("merge.weight").swapaxes(1, 2), -1, -2),
            ),
            overview=np.vstack(
                [pad_channels(tensors["overview.weight"].T, -1, -2), pad_channels(tensors["overview.bias"], -1)]
            ),
            heads=pad_channels(np.vstack([tensors["logit.weight"], tensors["value.weight"]]), -1),
            head_bias=np.concatenate([tensors["logit.bias"], tensors["value.bias"]]),
        )


@functools.lru_cache(maxsize=8)
def _fixed_inputs(rules: Rules) -> np.ndarray:
    """The two inputs that do not depend on the position, with the shape (cells, 2).

    The first is the observation's last plane, which is the critical mass divided by 4. The second is half the number of
    a cell's sides that lie on the board's edge.
    """
    # Count each cell's neighbours. Under classic rules, that number is the cell's critical mass.
    neighbours = Rules.classic(rules.rows, rules.cols).critical_mass.ravel()
    return np.column_stack([rules.critical_mass.ravel() / 4, (4 - neighbours) / 2])
