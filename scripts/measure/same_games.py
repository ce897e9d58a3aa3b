"""Print seeded games, one to a line. Compare the output of two machines to see whether they play the same games.

    python scripts/measure/same_games.py

Before it plays, the script checks the rules against the test vectors, which are stored games with known results.
"""

import hashlib
import json
from pathlib import Path

import gymnasium as gym

from chain_reaction_agents import evaluate
from chain_reaction_env import Rules, State

for line in (Path(__file__).parents[2] / "tests" / "vectors" / "games.jsonl").read_text().splitlines():
    vector = json.loads(line)
    rules = Rules(vector["variant"], vector["rows"], vector["cols"])
    for plies, board in vector["boards"].items():
        assert State.from_moves(rules, vector["moves"][: int(plies)]).board.ravel().tolist() == board
    assert State.from_moves(rules, vector["moves"]).winner == vector["winner"]
print("The vectors pass")

envs = gym.make_vec("ChainReaction-5x5", 16)
digest = hashlib.sha256()
info = envs.reset(seed=0)[1]
for _ in range(200):
    observations, rewards, *_, info = envs.step(info["action_mask"].argmax(axis=1))
    digest.update(observations.tobytes() + rewards.tobytes())
print("environment", digest.hexdigest())

for spec in "minimax:heuristic=orb", "value:depth=1", "ppo", "ppo-features":
    for game in evaluate(spec, "minimax:depth=3", games=6, empty_games=0).games:
        print(spec, *game.moves)
