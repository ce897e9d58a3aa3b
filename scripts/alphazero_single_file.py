"""Gumbel AlphaZero in one file, around a network of your own: python scripts/alphazero_single_file.py [ROUNDS]"""

import sys
from collections import deque

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from chain_reaction_agents import TreeSearchAgent, evaluate, tree_search
from chain_reaction_env import Book, Positions

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 100
GAMES = 256
PLIES = 8
SIMULATIONS = 12
BATCH = 128
REUSE = 3
KEPT_ROUNDS = 12
RATE = 3e-3
TRACE = 0.6
VALUE_WEIGHT = 5
SEARCH = {"considered": 6, "value_scale": 0.2, "rescale": False}


class Network(nn.Module):
    def __init__(self, channels: int = 32, blocks: int = 3) -> None:
        super().__init__()
        self.stem = nn.Conv2d(7, channels, 3, padding=1)
        self.heads = nn.Conv2d(channels, 2, 1)
        self.blocks = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(blocks))

    def forward(self, positions: Positions) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits (n, cells) and values (n,) in -1..1, which makes it an evaluator."""
        features = self.stem(torch.as_tensor(positions.observations(), device=device))
        for block in self.blocks:
            features = features + block(features.relu())
        logits, values = self.heads(features.relu()).flatten(2).unbind(1)
        return logits, values.mean(1).tanh()


torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
rng = np.random.default_rng(0)
network = Network().to(device)
evaluator = torch.no_grad()(network.forward)
optimiser = torch.optim.Adam(network.parameters(), RATE)
starts = Book.shipped("paper-5x5").positions("training")
games = starts[rng.integers(len(starts), size=GAMES)]
window = deque(maxlen=KEPT_ROUNDS * PLIES)

for round_ in range(ROUNDS):
    plies = []
    for _ in range(PLIES):
        found = tree_search(games, evaluator, SIMULATIONS, rng.integers(2**64, size=GAMES, dtype=np.uint64), **SEARCH)
        before = games
        games = games.play(found.moves)
        won = games.over()
        games.put(won, starts[rng.integers(len(starts), size=won.sum())])
        plies.append((before, found.policy, (found.policy * found.move_values).sum(axis=1), won))

    later = -plies[-1][2]
    for before, policy, value, won in reversed(plies):  # TD(lambda), with the sign flipping each ply
        later = (1 - TRACE) * value + TRACE * np.where(won, 1, -later)
        window.append((before, policy, later))

    seen, *columns = zip(*window, strict=True)
    positions = Positions.concatenate(seen)
    policies, targets = (torch.tensor(np.concatenate(c), device=device) for c in columns)
    optimiser.param_groups[0]["lr"] = RATE * (1 - round_ / ROUNDS)
    for batch in rng.integers(len(positions), size=(REUSE * GAMES * PLIES // BATCH, BATCH)):
        logits, values = network(positions[batch])
        logits = logits.masked_fill(torch.as_tensor(positions[batch].masks() == 0, device=device), -1e9)
        loss = (
            functional.cross_entropy(logits, policies[batch]) + VALUE_WEIGHT * (values - targets[batch]).square().mean()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    print(f"round {round_}: loss {loss.item():.2f}")

print(evaluate(TreeSearchAgent(evaluator, 32, **SEARCH), "minimax:depth=3", games=2 * ROUNDS, empty_games=0))
