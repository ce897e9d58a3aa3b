"""The network of `train` and `ppo-features`: one MLP, applied to the features of each legal move, on any board.

It gives each move a logit and a value. A position's value is the mean of those values under the policy.
"""

import torch
from torch import Tensor, nn

from chain_reaction_env.kernels.features import COUNT

from .compiled import ILLEGAL, LOGIT_GAIN


class MoveNetwork(nn.Module):
    """Features (batch, COUNT, rows, cols) to move logits (batch, cells) and values (batch,) from -1 to 1."""

    kind = "moves"

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(width if layer else COUNT, width) for layer in range(layers))
        self.head = nn.Linear(width, 2)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        by_cell = observations.flatten(2).mT
        legal = by_cell[..., 0].nonzero(as_tuple=True)  # most cells are not, and are spared the work
        moves = by_cell[legal].to(self.head.weight.dtype)
        for layer in self.hidden:
            moves = layer(moves).relu()
        scores, worth = self.head(moves).unbind(1)
        logits = scores.new_full(by_cell.shape[:2], ILLEGAL).index_put(legal, LOGIT_GAIN * scores)
        values = torch.zeros_like(logits).index_put(legal, worth.tanh())
        return logits, (logits.detach().softmax(1) * values).sum(1)

    def heads(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, cells, 1) and (batch,)"""
        logits, values = self(observations)
        return logits[..., None], values
