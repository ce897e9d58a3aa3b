"""Double DQN on features, in plain PyTorch on `gym.make_vec`: python scripts/dqn_single_file.py [STEPS]

A move's value depends on its own features alone. So the replay buffer keeps only those of two moves a step: the one
that was played, and the one that the network thought best, whose value the target network gives later.
"""

import copy
import sys
import time

import gymnasium as gym
import torch
from torch import nn

from chain_reaction_agents import evaluate

STEPS = int(sys.argv[1]) if sys.argv[1:] else 12_000  # of each game
GAMES = 256
MEMORY = 256  # steps of each game
BATCH = 512
UPDATES = 2  # a step
TARGET_EVERY = 20  # steps
GAMMA = 0.99
N_STEP = 2
EPSILON = 0.05
RATE = 3e-3
OPPONENT = "minimax:heuristic=orb"


class Network(nn.Module):
    """Each move's value, from that move's features alone."""

    observation = "features-v2"  # what `evaluate` must show it

    def __init__(self, features: int, width: int = 96) -> None:
        super().__init__()
        hidden = nn.Linear(features, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        self.value = nn.Sequential(*hidden, nn.Linear(width, 1), nn.Tanh(), nn.Flatten(0))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        moves = observations.flatten(2).mT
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
features = envs.single_observation_space.shape[0]
network = Network(features)
target = copy.deepcopy(network)
optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)

played, best = torch.zeros(2, MEMORY, GAMES, features)  # the replay buffer is a ring of the latest steps
rewards, going = torch.zeros(2, MEMORY, GAMES)
observation, info = envs.reset(seed=0)

for step in range(STEPS):
    now = step % MEMORY
    seen = torch.from_numpy(observation)
    games = torch.arange(GAMES)
    with torch.no_grad():
        greedy = network(seen).argmax(1)
    at_random = (torch.rand(info["action_mask"].shape) + torch.from_numpy(info["action_mask"])).argmax(1)
    actions = torch.where(torch.rand(GAMES) < EPSILON, at_random, greedy)
    played[now] = seen.flatten(2)[games, :, actions]
    best[now] = seen.flatten(2)[games, :, greedy]
    observation, reward, terminated, truncated, info = envs.step(actions.numpy())
    # A truncated game is worth half a point, which is a reward of 0, so it too ends the return.
    rewards[now] = torch.from_numpy(reward)
    going[now] = torch.from_numpy(~(terminated | truncated))

    optimiser.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
    for _ in range(UPDATES if step >= N_STEP else 0):
        when = torch.randint(max(0, step - MEMORY + 1), step - N_STEP + 1, (BATCH,))
        game = torch.randint(GAMES, (BATCH,))
        with torch.no_grad():
            returns = target.value(best[(when + N_STEP) % MEMORY, game])
        for later in reversed(range(N_STEP)):
            at = (when + later) % MEMORY, game
            returns = rewards[at] + GAMMA * going[at] * returns
        optimiser.zero_grad()
        nn.functional.mse_loss(network.value(played[when % MEMORY, game]), returns).backward()
        optimiser.step()
    if step % TARGET_EVERY == 0:
        target.load_state_dict(network.state_dict())
    if step % 1000 == 0:
        print(f"step {step}: won {(rewards > 0).sum() / (1 - going).sum():.0%} of the latest games", flush=True)

print(f"Trained for {time.process_time() / 60:.1f} minutes of one core\n")
print(evaluate(network, OPPONENT, games=min(1000, STEPS)))
