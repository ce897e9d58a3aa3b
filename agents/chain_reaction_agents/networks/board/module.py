"""The convolutional network of `train`, `ppo` and `policy`. It gives one logit for each cell, on any board.

Each block is a convolution whose weights are tied across rotations and reflections, so the network treats all of a
board's symmetries alike. In every block a cell receives messages from ("hears") the four cells at its sides. It also
hears one kind of far link, and the blocks take the three kinds in turn: the chains of loaded cells that would hit the
cell, its four diagonal neighbours, and the cells that its own chain would hit. A 3x3 window would need many layers to
see that far. No move is played inside the network.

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


def _windows(like: Tensor) -> tuple[Tensor, Tensor]:
    """Two (cells, cells) matrices for the board of `like`: which cells share a side, and which only a corner."""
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


def _blast_zones(loaded: Tensor, sides: Tensor) -> Tensor:
    """A (batch, cells, cells) array: 1 where the first cell is loaded and its chain includes or touches the second."""
    reach = loaded.flatten(1)[:, :, None] * (sides + torch.eye(len(sides)).to(sides))
    for _ in range(3):  # each round doubles the length of the chains that are followed, to 8 cells
        reach = (reach @ reach).clamp(max=1)
    return reach


def _link_matrices(loaded: Tensor, sides: Tensor, corners: Tensor) -> list[Tensor]:
    """One (batch, cells, 2 * cells) matrix for each kind of far link.

    Each cell sends two messages, one to its sides and one along its far links. A row of the matrix holds the weights
    with which one cell hears all these messages.
    """
    zones = _blast_zones(loaded, sides)
    farther = zones.mT / 2, corners.expand_as(zones) / 2, zones / 3  # HIT_BY, CORNERS and HITS in `links.py`
    return [torch.stack([sides.expand_as(zones) / 2, far], dim=-1).flatten(2) for far in farther]


class _Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.centre = nn.Linear(channels, channels)
        self.spread = nn.Linear(channels, 2 * channels, bias=False)
        self.merge = nn.Linear(channels, channels, bias=False)

    def forward(self, cells: Tensor, links: list[Tensor] | np.ndarray, kind: int, threads: int) -> Tensor:
        if isinstance(links, np.ndarray):  # the links were made for the compiled kernels
            norm = torch.stack([self.norm.weight, self.norm.bias])
            messages = torch.cat([self.centre.weight, self.spread.weight])
            return CompiledBlock.apply(cells, links, kind, threads, norm, self.centre.bias, messages, self.merge.weight)
        normed = self.norm(cells)
        heard = links[kind] @ self.spread(normed).unflatten(2, (2, -1)).flatten(1, 2)
        own = self.centre(normed)
        return cells + self.merge(torch.relu(own + heard) * own)


class BoardNetwork(nn.Module):
    """Maps observations (batch, planes, rows, cols) to move logits (batch, cells) and values (batch,)."""

    kind = "network"
    observation = "planes"
    # If this is above 0, then on a CPU the blocks run as compiled kernels on this many threads. The kernels make
    # learning quicker, but cannot be exported.
    kernel_threads = 0

    def __init__(self, channels: int, blocks: int, outputs: int = 1) -> None:
        """If `outputs` is 2, a cell's second output is its move's advantage over the position's value."""
        super().__init__()
        self.embed = nn.Linear(PLANES + 1, channels)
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
        """Return logits and action values for PPO, both (n, cells). Every move is given its position's value."""
        logits, values = self(torch.from_numpy(positions.observations()).to(self.embed.weight.device))
        return logits, values[:, None].expand_as(logits)

    def features(self, observations: Tensor) -> Tensor:
        """Return each cell's features after the last block, with the shape (batch, cells, channels)."""
        if observations.shape[1] > PLANES:  # with more than two players, the opponents' planes are added together
            others = observations[:, 3:-1].unflatten(1, (-1, 3)).sum(1)
            observations = torch.cat([observations[:, :3], others, observations[:, -1:]], dim=1)
        weights = self.embed.weight
        observations = observations.to(weights.dtype)
        plain = weights.is_cpu and weights.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        loaded = _loaded(observations)
        sides, corners = _windows(observations)
        by_kernels = self.kernel_threads and plain and len(weights) % WIDTH == 0
        links = links_of(loaded) if by_kernels else _link_matrices(loaded, sides, corners)
        planes = observations.flatten(2).mT
        # This extra input is half the number of a cell's sides that face off the board.
        edges = (2 - sides.sum(1, keepdim=True) / 2).expand(planes.shape[0], -1, -1)
        cells = self.embed(torch.cat([planes, edges], dim=-1))
        for index, block in enumerate(self.blocks):
            # Before the last two blocks, every cell receives a summary of the whole board.
            if index == max(0, len(self.blocks) - 2):
                cells = cells + self.overview(cells.mean(1, keepdim=True))
            cells = block(cells, links, index % FAR_KINDS, self.kernel_threads)
        return cells
