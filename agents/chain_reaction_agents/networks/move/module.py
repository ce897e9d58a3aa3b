"""A network for any board: one MLP, applied to the features of each legal move.

The function `train` and the shipped agent `ppo-features` use this network.

The MLP gives each move two numbers, a "score" and a "worth". With the two factors from `gains`:

    a move's action value = tanh(worth)
    a move's logit        = score_gain * score + worth_gain * worth
    a position's value    = the sum over its moves of probability * action value

The worth already favours good moves, so the score only has to learn a correction to the logit.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from chain_reaction_env import Positions
from chain_reaction_env.kernels.features import COUNTS

from .compiled import ILLEGAL, gains
from .rows import rows_of


class MoveNetwork(nn.Module):
    """Maps features (batch, features, rows, cols) to move logits (batch, cells) and values (batch,) from -1 to 1."""

    kind = "moves"

    def __init__(self, width: int, layers: int, observation: str = "features-v2") -> None:
        super().__init__()
        self.observation = observation
        feature_count = COUNTS[observation]
        input_sizes = [feature_count] + [width] * (layers - 1)
        self.hidden = nn.ModuleList(nn.Linear(size, width) for size in input_sizes)
        self.head = nn.Linear(width, 2)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        logits, worth = self.by_move(observations)
        probabilities = logits.detach().softmax(1)
        return logits, (probabilities * worth.tanh()).sum(1)

    def by_move(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits and worths, both (batch, cells). A move's action value is the tanh of its worth."""
        features = observations.flatten(2).mT  # (batch, cells, features)
        # The first feature flags the legal moves. Most cells are not legal moves, so the MLP skips them.
        legal_indices = features[..., 0].nonzero(as_tuple=True)
        return self._run_mlp(features[legal_indices], legal_indices, features.shape[:2])

    def heads(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return the same outputs as `CompiledMoveNetwork`.

        The first output is the logits and worths, stacked as (batch, cells, 2). The second, of shape (batch,), is all
        zeros, because this network has no separate head for a position's value.
        """
        logits, worth = self.by_move(observations)
        return torch.stack([logits, worth], dim=-1), torch.zeros_like(logits[:, 0])

    def judge(self, positions: Positions, considered: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return logits and action values for PPO, both (n, cells).

        Only the moves that are flagged in `considered`, a mask of shape (n, cells), are evaluated.
        """
        games, cells = considered.nonzero()
        rows = rows_of(positions, considered, COUNTS[self.observation])
        device = self.head.weight.device
        rows_on_device = torch.from_numpy(rows).to(device)
        indices = torch.from_numpy(games).to(device), torch.from_numpy(cells).to(device)
        logits, worth = self._run_mlp(rows_on_device, indices, considered.shape)
        return logits, worth.tanh()

    def _run_mlp(self, rows: Tensor, indices: tuple[Tensor, ...], shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        """Run the MLP on `rows`, and return logits and worths in arrays of the given `shape`.

        Each row holds one move's features, and `indices` says which position and which cell each row belongs to.
        """
        activations = rows.to(self.head.weight.dtype)
        for layer in self.hidden:
            activations = _apply_layer(layer, activations).relu_()
        scores, worth = _apply_layer(self.head, activations).unbind(1)
        score_gain, worth_gain = gains(self.observation, cells=shape[1])
        # The worth is detached, so that the policy's loss does not train it and it remains an estimate of value.
        logits = score_gain * scores + worth_gain * worth.detach()
        all_logits = logits.new_full(shape, ILLEGAL).index_put(indices, logits)
        all_worth = worth.new_zeros(shape).index_put(indices, worth)
        return all_logits, all_worth


def _apply_layer(layer: Any, rows: Tensor) -> Tensor:
    """Compute `layer(rows)`, but with a contiguous copy of the transposed weights.

    Calling the layer itself multiplies by a transposed matrix, for which PyTorch on Arm takes a far slower path.
    """
    return torch.addmm(layer.bias, rows, layer.weight.T.contiguous())
