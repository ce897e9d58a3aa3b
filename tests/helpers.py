import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import strategies as st

from chain_reaction_agents import evaluate
from chain_reaction_env import Rules, State

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "tests" / "samples"
ID, FEW = "ChainReaction-5x5", {"games": 20, "empty_games": 0}
COMMAND = [sys.executable, "-m", "chain_reaction_agents.cli"]
# Windows has no fork or flock, and cannot send these signals to another process.
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, flock or signals")
SIGKILL = getattr(signal, "SIGKILL", None)


def for_release(*values):
    """A case of a test that only `make release` runs."""
    return pytest.param(*values, marks=pytest.mark.release)


variants = st.sampled_from(["paper", "classic"])
EDGE_SIZES = [(2, 2), (8, 8), (7, 9), (4, 16), (5, 13), (13, 5), (2, 20), (20, 2), (8, 16), (20, 20)]
# Kernels are compiled for each width of a set of cells, so most tests keep to 1, 2 and 7 words.
sizes = st.one_of(
    st.sampled_from(EDGE_SIZES), st.tuples(*[st.integers(2, 20)] * 2).filter(lambda s: s[0] * s[1] <= 128)
)
any_rules = st.builds(lambda variant, size: Rules(variant, *size), variants, sizes)
seeds = st.integers(0, 2**32)


def vectors(name):
    return [json.loads(line) for line in (ROOT / "tests" / "vectors" / f"{name}.jsonl").read_text().splitlines()]


def rules_of(vector):
    return Rules(vector["variant"], vector["rows"], vector["cols"], vector.get("players", 2))


def random_moves(rules, plies, seed):
    """Up to `plies` moves that leave the game unfinished."""
    rng, state, moves = random.Random(seed), State.initial(rules), []
    for _ in range(plies):
        state = state.play(rng.choice(state.legal_moves()))
        if state.winner is not None:
            break
        moves.append(state.last_move)
    return moves


def first_legal(observation, mask):
    return int(mask.argmax())


def python(code, cwd=None, **environment):
    """What `code` prints in a new process."""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def play_against(opponent, place, steps=60, games=3, variant="paper", start="empty"):
    """Play the first legal move in a match or a kind of environment. Return all that happened."""
    if place == "match":
        rules = Rules(variant, 5, 5)
        match = evaluate(first_legal, opponent, steps // 10, rules=rules, empty_games=0, max_moves=60)
        return [game.moves for game in match.games]
    arguments = {"opponent": opponent, "variant": variant, "start": start, "max_moves": 30}
    if place == "sb3":
        from chain_reaction_env.sb3 import ChainReactionVecEnv

        envs = ChainReactionVecEnv(ID, games, **arguments)
        envs.seed(0)
        envs.reset()
        return [envs.step(envs.action_masks().argmax(axis=1))[0].tolist() for _ in range(steps)]
    mode = "vector_entry_point" if place == "vector" else "sync"
    envs = gym.make_vec(ID, 1 if place == "single" else games, mode, **arguments)
    info, seen = envs.reset(seed=0)[1], []
    for _ in range(steps * (games if place == "single" else 1)):
        observations, *_, info = envs.step(info["action_mask"].argmax(axis=1))
        seen.append(observations.tolist())
    return seen


def mostly_legal(masks, rng):
    return (masks + 1.01 * rng.random(masks.shape) * (1 + 3 * (rng.random((len(masks), 1)) < 0.05))).argmax(axis=1)


def small_ppo(envs=None, policy="MlpPolicy", **arguments):
    from sb3_contrib import MaskablePPO

    from chain_reaction_env.sb3 import ChainReactionVecEnv

    envs = envs or ChainReactionVecEnv(ID, 8, rows=3, cols=3)
    return MaskablePPO(policy, envs, n_steps=8, batch_size=32, n_epochs=1, seed=0, **arguments)
