"""Gumbel AlphaZero in one file, around a network of your own: python scripts/alphazero_single_file.py [ROUNDS]

In each round, a tree search plays both sides of many games for a few plies. A ply is one player's move. The network
then learns to predict the search's policies and values.
"""

import sys
from collections import deque

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from chain_reaction_agents import TreeSearchAgent, evaluate, tree_search
from chain_reaction_env import Book, Positions

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 100
GAMES = 256  # games that are played side by side
PLIES = 8  # plies of each game in a round
SIMULATIONS = 12  # positions that the search adds to its tree for each move
BATCH = 128
REUSE = 3  # how many times a position is learned from, on average
KEPT_ROUNDS = 12  # the replay buffer holds the positions of this many rounds
RATE = 3e-3  # the first learning rate, which then falls towards 0
TRACE = 0.6  # lambda of TD(lambda): how far a value target looks ahead
VALUE_WEIGHT = 5  # the weight of the value loss, where the policy loss has 1
SEARCH = {"considered": 6, "value_scale": 0.2, "rescale": False}  # see help(tree_search)


class Network(nn.Module):
    def __init__(self, channels: int = 32, blocks: int = 3) -> None:
        super().__init__()
        self.stem = nn.Conv2d(7, channels, 3, padding=1)  # the observation has 7 planes
        self.heads = nn.Conv2d(channels, 2, 1)  # for each cell: a logit, and a part of the position's value
        self.blocks = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(blocks))

    def forward(self, positions: Positions) -> tuple[torch.Tensor, torch.Tensor]:
        """Return what `tree_search` needs: logits (n, cells), and values (n,) from -1 to 1 for the player to move."""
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
starts = Book.shipped("paper-5x5").positions("training")  # mid-game positions in which neither side is ahead
games = starts[rng.integers(len(starts), size=GAMES)]
replay_buffer = deque(maxlen=KEPT_ROUNDS * PLIES)  # each entry is one ply of all the games

for round_ in range(ROUNDS):
    plies = []
    for _ in range(PLIES):
        noise = rng.integers(2**64, size=GAMES, dtype=np.uint64)  # random numbers that make the search explore
        found = tree_search(games, evaluator, SIMULATIONS, noise, **SEARCH)
        before = games
        games = games.play(found.moves)
        won = games.over()
        games.put(won, starts[rng.integers(len(starts), size=won.sum())])  # a new game replaces each finished one
        search_value = (found.policy * found.move_values).sum(axis=1)
        plies.append((before, found.policy, search_value, won))

    # Work out the TD(lambda) targets, going backwards. `outcome` is the mover's return from the rest of the game,
    # unless the move won at once. No ply follows the last one, so its `outcome` is estimated by its own search.
    outcome = search_value
    for before, policy, value, won in reversed(plies):
        target = (1 - TRACE) * value + TRACE * np.where(won, 1, outcome)
        replay_buffer.append((before, policy, target))
        outcome = -target  # the previous ply was the other player's

    seen, *columns = zip(*replay_buffer, strict=True)
    positions = Positions.concatenate(seen)
    policies, targets = (torch.tensor(np.concatenate(column), device=device) for column in columns)
    optimiser.param_groups[0]["lr"] = RATE * (1 - round_ / ROUNDS)
    batch_count = REUSE * GAMES * PLIES // BATCH
    for batch in rng.integers(len(positions), size=(batch_count, BATCH)):
        logits, values = network(positions[batch])
        logits = logits.masked_fill(torch.as_tensor(positions[batch].masks() == 0, device=device), -1e9)
        policy_loss = functional.cross_entropy(logits, policies[batch])
        value_loss = (values - targets[batch]).square().mean()
        loss = policy_loss + VALUE_WEIGHT * value_loss
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    print(f"round {round_}: loss {loss.item():.2f}")

# The trained network plays inside a search of 32 simulations.
print(evaluate(TreeSearchAgent(evaluator, 32, **SEARCH), "minimax:depth=3", games=2 * ROUNDS, empty_games=0))
