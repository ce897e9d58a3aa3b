"""The convolutional network that sees only the board. It gives one logit for each cell, on any board.

Every trainer that works on the observation "planes" uses it. The network is a stack of blocks. Each block is a
convolution whose weights are tied across rotations and reflections, so the network treats all of a board's symmetries
alike.

A cell is "loaded" if one more orb would explode it. A "chain" is a group of loaded cells that are joined side to side,
so that they explode together. A chain "hits" its own cells and the cells at their sides.

In every block, a cell "hears" the four cells at its sides: it receives a message from each. It also hears a second set
of cells, along its "far links". There are three kinds of far link, and successive blocks cycle through them:

1. the loaded cells whose chains would hit the cell;
2. the cell's four diagonal neighbours;
3. the cells that the cell's own chain would hit.

The far links are there because an ordinary 3x3 convolution would need many layers to see along a chain. The links are
found from the position as it stands: the network never plays a move to see its result.

This PyTorch module is used for learning. `forward.py` computes the same network for playing.
"""

import numpy as np
import torch
from torch import Tensor, nn

from chain_reaction_env import Positions
from chain_reaction_env.game.rules import is_loaded

from ...kernels.lanes import WIDTH
from .compiled_block import CompiledBlock, links_of
from .forward import PLANES
from .links import FAR_KINDS


def _sides_and_corners(like: Tensor) -> tuple[Tensor, Tensor]:
    """Two (cells, cells) matrices of flags. The first marks cells that share a side, the second diagonal neighbours.

    The board's size, the dtype and the device are taken from the tensor `like`.
    """
    rows, cols = like.shape[-2:]
    cells = torch.arange(rows * cols, device=like.device)
    row = cells // cols
    col = cells % cols
    down = (row[:, None] - row).abs()
    across = (col[:, None] - col).abs()
    return (down + across == 1).to(like.dtype), ((down == 1) & (across == 1)).to(like.dtype)


def _loaded(observations: Tensor) -> Tensor:
    """Flags for the loaded cells, with the shape (batch, rows, cols)."""
    # Planes 0 to 2 mark the mover's cells with 1 to 3 orbs, and planes 3 to 5 the opponents'. Plane 6 is the critical
    # mass divided by 4.
    orbs = sum((n + 1) * (observations[:, n] + observations[:, n + 3]) for n in range(3))
    return is_loaded(orbs, 4 * observations[:, 6])


def _chain_hits(loaded: Tensor, sides: Tensor) -> Tensor:
    """An array (batch, cells, cells). [b, i, j] is 1 if cell i is loaded and its chain hits cell j within 8 steps."""
    # At first, each loaded cell reaches only itself and the cells at its sides.
    reach = loaded.flatten(1)[:, :, None] * (sides + torch.eye(len(sides)).to(sides))
    for _ in range(3):  # each round doubles how far a cell reaches along its chain: 2, 4, then 8 steps
        reach = (reach @ reach).clamp(max=1)
    return reach


def _link_matrices(loaded: Tensor, sides: Tensor, corners: Tensor) -> list[Tensor]:
    """One (batch, cells, 2 * cells) matrix for each kind of far link.

    Each cell sends two messages to other cells: one to its sides and one along its far links. In each position,
    entry [i, 2j] is the weight that cell i gives to cell j's side message, and entry [i, 2j + 1] is the weight that it
    gives to cell j's far message.
    """
    hits = _chain_hits(loaded, sides)
    # The three kinds of far link, in the order of this module's docstring. Each message that is heard has the weight
    # 1/2, except along the third kind, where it has 1/3.
    far_weights = hits.mT / 2, corners.expand_as(hits) / 2, hits / 3
    return [torch.stack([sides.expand_as(hits) / 2, far], dim=-1).flatten(2) for far in far_weights]


class _Block(nn.Module):
    """Each cell's message to itself is multiplied by a gate, which depends on the messages that the cell hears."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.centre = nn.Linear(channels, channels)  # makes a cell's message to itself
        self.spread = nn.Linear(channels, 2 * channels, bias=False)  # makes its messages to its sides and far links
        self.merge = nn.Linear(channels, channels, bias=False)

    def forward(self, cells: Tensor, links: list[Tensor] | np.ndarray, kind: int, threads: int) -> Tensor:
        """Update `cells`, the features (batch, cells, channels). `kind` is the kind of far link that is used."""
        if isinstance(links, np.ndarray):  # Links in a NumPy array mean that the compiled kernels are to be used.
            norm = torch.stack([self.norm.weight, self.norm.bias])
            messages = torch.cat([self.centre.weight, self.spread.weight])
            return CompiledBlock.apply(cells, links, kind, threads, norm, self.centre.bias, messages, self.merge.weight)
        normed = self.norm(cells)
        sent = self.spread(normed).unflatten(2, (2, -1)).flatten(1, 2)  # (batch, 2 * cells, channels)
        heard = links[kind] @ sent
        own = self.centre(normed)  # each cell's message to itself
        gates = torch.relu(own + heard)
        return cells + self.merge(gates * own)


class BoardNetwork(nn.Module):
    """Maps observations (batch, planes, rows, cols) to move logits (batch, cells) and values (batch,)."""

    kind = "network"
    observation = "planes"
    # If this is above 0, then on a CPU the blocks run as compiled kernels on this many threads. The kernels make
    # learning quicker, but PyTorch cannot export a network that uses them.
    kernel_threads = 0

    def __init__(self, channels: int, blocks: int, outputs: int = 1) -> None:
        """`outputs` is how many numbers the network gives for each cell, either 1 or 2.

        The first is the move's logit. The second is the move's advantage: its value minus the position's value.
        """
        super().__init__()
        self.embed = nn.Linear(PLANES + 1, channels)  # The extra input is `edges`, in the method `features`.
        self.blocks = nn.ModuleList(_Block(channels) for _ in range(blocks))
        self.overview = nn.Linear(channels, channels)
        self.logit = nn.Linear(channels, outputs)
        self.value = nn.Linear(channels, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        by_cell, values = self.heads(observations)
        return by_cell[..., 0], values

    def heads(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return each cell's outputs, (batch, cells, outputs), and each position's value, (batch,)."""
        cells = self.features(observations)
        return self.logit(cells), self.value(cells.mean(1)).squeeze(-1)

    def judge(self, positions: Positions, considered: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return logits and action values for PPO, both (n, cells). Every move is given its position's value.

        `considered` marks the moves that PPO learns from. It is unused, since this network evaluates all moves.
        """
        logits, values = self(torch.from_numpy(positions.observations()).to(self.embed.weight.device))
        return logits, values[:, None].expand_as(logits)

    def features(self, observations: Tensor) -> Tensor:
        """Return each cell's features after the last block, with the shape (batch, cells, channels)."""
        # An observation has three planes for the mover, three for each opponent, and one for the critical masses.
        if observations.shape[1] > PLANES:  # with more than two players, the opponents' planes are added together
            others = observations[:, 3:-1].unflatten(1, (-1, 3)).sum(1)
            observations = torch.cat([observations[:, :3], others, observations[:, -1:]], dim=1)
        weights = self.embed.weight
        observations = observations.to(weights.dtype)
        loaded = _loaded(observations)
        sides, corners = _sides_and_corners(observations)
        is_cpu_float32 = weights.is_cpu and weights.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        # The kernels work on WIDTH channels at a time.
        uses_kernels = self.kernel_threads and is_cpu_float32 and self.embed.out_features % WIDTH == 0
        links = links_of(loaded) if uses_kernels else _link_matrices(loaded, sides, corners)
        planes = observations.flatten(2).mT  # (batch, cells, planes)
        outer_sides = 4 - sides.sum(1, keepdim=True)  # how many of each cell's sides lie on the board's edge
        edges = (outer_sides / 2).expand(planes.shape[0], -1, -1)
        cells = self.embed(torch.cat([planes, edges], dim=-1))
        for index, block in enumerate(self.blocks):
            # Before the last two blocks, every cell receives a summary of the whole board.
            if index == max(0, len(self.blocks) - 2):
                cells = cells + self.overview(cells.mean(1, keepdim=True))
            cells = block(cells, links, index % FAR_KINDS, self.kernel_threads)
        return cells
