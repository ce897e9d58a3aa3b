"""What could not fit in memory is refused before anything is allocated."""

import gymnasium as gym
import pytest

from chain_reaction_agents import train


@pytest.mark.parametrize(
    ("observation", "players", "games"), [("features", 2, 300_000), ("features-v2", 2, 200_000), ("planes", 8, 10**6)]
)
def test_a_batch_is_limited_by_the_bytes_of_its_observations(observation, players, games):
    with pytest.raises(ValueError, match=f'observation="{observation}" must fit in 2 GB'):
        gym.make_vec("chain_reaction_env:ChainReaction-5x5", games, observation=observation, players=players)


@pytest.mark.parametrize(
    ("algo", "settings", "names"),
    [
        ("ladder", {"games": 2**20, "rollout": 1000}, "games and rollout"),
        ("ladder", {"batch": 2**20}, "batch and network"),
        ("klent", {"window": 10**8}, "window"),
        ("alphazero", {"games": 2**16, "simulations": 10**4}, "games and simulations"),
    ],
)
def test_a_run_that_could_not_fit_is_refused_before_it_starts(tmp_path, algo, settings, names):
    with pytest.raises(ValueError, match=f"with these {names}.* GB"):
        train(algo, tmp_path, **settings)
