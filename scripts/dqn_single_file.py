"""Double DQN on features, in plain PyTorch on `gym.make_vec`: python scripts/dqn_single_file.py [STEPS]

Features are numbers that say what a move leads to (see docs/features.md). The network computes a move's value from that
move's features alone, so the replay buffer need not keep whole observations. For each step it keeps the features of two
moves: the move that was played, and the move that the network thought best. The target network later gives the value
of that best move.
"""

import copy
import sys
import time

import gymnasium as gym
import torch
from torch import nn

from chain_reaction_agents import evaluate

STEPS = int(sys.argv[1]) if sys.argv[1:] else 12_000  # in each step, the learner moves once in every game
GAMES = 256  # games that are played side by side
MEMORY = 256  # the replay buffer holds this many of the latest steps
BATCH = 512
UPDATES = 2  # gradient updates after each step
TARGET_EVERY = 20  # steps between copies of the network to the target network
GAMMA = 0.99
N_STEP = 2  # a return adds up this many rewards, and the target network estimates the rest
EPSILON = 0.05  # the share of moves that are random
RATE = 3e-3  # the first learning rate, which then falls towards 0
OPPONENT = "minimax:heuristic=orb"


class Network(nn.Module):
    """Gives each legal move a value from -1 to 1, from that move's features alone. An illegal move gets -2."""

    observation = "features-v2"  # tells `evaluate` which kind of observation the network takes

    def __init__(self, features: int, width: int = 96) -> None:
        super().__init__()
        hidden = nn.Linear(features, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        self.value = nn.Sequential(*hidden, nn.Linear(width, 1), nn.Tanh(), nn.Flatten(0))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        moves = observations.flatten(2).mT  # from (games, features, rows, cols) to (games, cells, features)
        legal = moves[..., 0].nonzero(as_tuple=True)  # the first feature is 1 where a move is legal
        return moves.new_full(moves.shape[:2], -2).index_put(legal, self.value(moves[legal]))


torch.manual_seed(0)
torch.set_num_threads(1)  # the network is too small to gain from more
envs = gym.make_vec(
    "chain_reaction_env:ChainReaction-5x5",
    GAMES,
    observation="features-v2",
    opponent=OPPONENT,
    start="mixed",
    autoreset_mode="SameStep",
)
feature_count = envs.single_observation_space.shape[0]
network = Network(feature_count)
target_network = copy.deepcopy(network)
optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)

# These four arrays are the replay buffer. A step is stored in row `step % MEMORY`, over the oldest step.
played_features, best_features = torch.zeros(2, MEMORY, GAMES, feature_count)
rewards, continues = torch.zeros(2, MEMORY, GAMES)  # `continues` is 1 where the game went on after the step
observation, info = envs.reset(seed=0)

for step in range(STEPS):
    row = step % MEMORY
    seen = torch.from_numpy(observation)
    games = torch.arange(GAMES)
    with torch.no_grad():
        greedy = network(seen).argmax(1)
    # Give each cell a random number below 1, and add 1 to the legal cells. The highest is then a random legal move.
    at_random = (torch.rand(info["action_mask"].shape) + torch.from_numpy(info["action_mask"])).argmax(1)
    actions = torch.where(torch.rand(GAMES) < EPSILON, at_random, greedy)
    played_features[row] = seen.flatten(2)[games, :, actions]
    best_features[row] = seen.flatten(2)[games, :, greedy]
    observation, reward, terminated, truncated, info = envs.step(actions.numpy())
    # A truncated game counts as half a win, which is a reward of 0. So a return ends there too, with no bootstrapping.
    rewards[row] = torch.from_numpy(reward)
    continues[row] = torch.from_numpy(~(terminated | truncated))

    optimiser.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
    for _ in range(UPDATES if step >= N_STEP else 0):
        # Sample steps that are still in the buffer, and that have N_STEP stored steps after them.
        sampled_steps = torch.randint(max(0, step - MEMORY + 1), step - N_STEP + 1, (BATCH,))
        sampled_games = torch.randint(GAMES, (BATCH,))
        with torch.no_grad():
            returns = target_network.value(best_features[(sampled_steps + N_STEP) % MEMORY, sampled_games])
        for offset in reversed(range(N_STEP)):
            at = (sampled_steps + offset) % MEMORY, sampled_games
            returns = rewards[at] + GAMMA * continues[at] * returns
        predicted = network.value(played_features[sampled_steps % MEMORY, sampled_games])
        optimiser.zero_grad()
        nn.functional.mse_loss(predicted, returns).backward()
        optimiser.step()
    if step % TARGET_EVERY == 0:
        target_network.load_state_dict(network.state_dict())
    if step % 1000 == 0:
        print(f"step {step}: won {(rewards > 0).sum() / (1 - continues).sum():.0%} of the latest games", flush=True)

print(f"Trained for {time.process_time() / 60:.1f} minutes of one core\n")
print(evaluate(network, OPPONENT, games=min(1000, STEPS)))
