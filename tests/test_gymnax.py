import functools
import gc
import pickle
import subprocess
import sys
import types

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import psutil
import pytest
from helpers import for_release

from chain_reaction_env import IDS, BatchAgent, Book, PolicyAgent, State
from chain_reaction_env.jax import JaxOpponent, make_gymnax

ID = "ChainReaction-5x5"
DETERMINISTIC = "minimax:depth=2,ties=first"


def planes_last(observation):
    return np.moveaxis(observation, 0, -1) if observation.ndim == 3 else observation


def play_both(env_id, steps=150, illegal_share=0.0, in_jax=None, **arguments):
    """Step `gym.make` and `make_gymnax` alike, and compare all that they say. Return how each episode ended."""
    plain, rng = gym.make(env_id, **arguments), np.random.default_rng(0)
    env, params = make_gymnax(env_id, **arguments | (in_jax or {}))
    key, endings = jax.random.key(0), []
    seen, state = env.reset(key, params)
    mask = env.action_mask(state)
    expected, info = plain.reset(seed=0)
    for _ in range(steps):
        np.testing.assert_array_equal(seen, planes_last(expected))
        np.testing.assert_array_equal(mask, info["action_mask"])
        chances = rng.uniform(1, 2, len(mask)) * (info["action_mask"] | (rng.random() < illegal_share))
        seen, state, reward, *ended, said = env.step(key, state, int(chances.argmax()), params)
        expected, expected_reward, *expected_ended, info = plain.step(chances.argmax())
        assert float(reward) == pytest.approx(expected_reward, abs=1e-5)
        assert ended == expected_ended
        assert all(np.array_equal(said[name], info[name]) for name in info.keys() - {"action_mask"})
        np.testing.assert_array_equal(said["final_observation"], planes_last(expected))
        mask = said["action_mask"]
        if any(ended):
            endings.append("truncated" if ended[1] else float(info.get("game_reward", expected_reward)))
            expected, info = plain.reset()
    return endings


@pytest.mark.slow
@pytest.mark.parametrize("observation", ["planes", "board", "features", "features-v2"])
@pytest.mark.parametrize("env_id", [ID, *(for_release(each) for each in IDS if each != ID)])
def test_it_agrees_with_gym_make_step_for_step(env_id, observation):
    start = Book.shipped(IDS[env_id]).positions("training")[:1]
    seat = len(observation) % 2
    assert play_both(env_id, opponent=DETERMINISTIC, observation=observation, seat=seat, start=start)


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        ({"shaping": "orbs", "shaping_scale": 3, "shaping_discount": 0.9, "seat": 1}, -1),
        ({"shaping": "cells", "max_moves": 7, "seat": 0}, "truncated"),
        ({"max_episode_steps": 3, "seat": 1, "rows": 3, "cols": 4}, "truncated"),
        ({"illegal_share": 0.2, "seat": 0, "shaping": "orbs"}, -1),
        ({"opponent": None, "shaping": "orbs", "rows": 3, "cols": 3, "illegal_share": 0.02}, 1),
        ({"start": [State.from_moves("5x5", [0, 1])], "seat": 1}, -1),  # lost before the learner's first move
        ({"max_moves": 1, "seat": 1}, "truncated"),
    ],
)
@pytest.mark.slow
def test_its_arguments_mean_what_those_of_gym_make_do(arguments, ending):
    assert ending in play_both(ID, **{"opponent": DETERMINISTIC} | arguments)


def test_a_jax_opponent_plays_as_the_same_policy_does_on_the_host():
    weights = np.random.default_rng(0).normal(size=7).astype(np.float32)
    on_host = PolicyAgent(lambda planes: (np.moveaxis(planes, 1, -1) @ weights).reshape(-1, 25) - np.arange(25) / 100)
    on_device = JaxOpponent(lambda weights, seen: (seen @ weights).ravel() - jnp.arange(25) / 100, weights)
    assert play_both(ID, 300, opponent=on_host, seat=1, in_jax={"opponent": on_device})


def rollout(env, params, key, games=200, steps=30):
    """With random legal moves, under `scan` and `vmap`."""
    reset_key, step_key = jax.random.split(key)

    def step(state, key):
        keys = jax.random.split(key, games)
        actions = jax.random.categorical(key, jnp.where(env.action_mask(state), 0.0, -jnp.inf))
        _, state, reward, *_, info = jax.vmap(env.step, (0, 0, 0, None))(keys, state, actions, params)
        return state, info | {"reward": reward, "state": state}

    state = jax.vmap(env.reset, (0, None))(jax.random.split(reset_key, games), params)[1]
    return jax.lax.scan(step, state, jax.random.split(step_key, steps))[1]


class Counting(BatchAgent):
    """Takes its move from the noise."""

    def __init__(self):
        self.batches = []

    def select_moves(self, positions, noise):
        self.batches.append(len(positions))
        return (positions.masks() * (1 + (noise[:, None] >> np.arange(25, dtype=np.uint64)) % 7)).argmax(axis=1)


@pytest.mark.slow
def test_under_nested_vmaps_the_host_is_asked_about_whole_batches_and_all_chance_comes_from_the_key():
    agent, keys = Counting(), jax.random.split(jax.random.key(0), 3)
    env, params = make_gymnax(opponent=agent, start="mixed", observation="features-v2")
    run = functools.partial(rollout, env, params, games=8, steps=10)
    together = jax.block_until_ready(jax.jit(jax.vmap(run))(keys))
    assert len(agent.batches) <= 21
    assert max(agent.batches) == 24
    alone = jax.jit(run)(keys[1])
    jax.tree.map(lambda each, expected: np.testing.assert_array_equal(each[1], expected), together, alone)
    assert (together["state"].row[0] != together["state"].row[1]).any()


@pytest.mark.slow
def test_random_and_jax_opponents_need_no_host_and_weights_change_without_compiling():
    traced = []

    def network(weights, seen):
        traced.append(seen.shape)
        return weights, "a value"

    env, params = make_gymnax(opponent={JaxOpponent(network, jnp.arange(25.0)): 3, "random": 1}, seat=1)
    assert "callback" not in str(jax.make_jaxpr(functools.partial(rollout, env, params))(jax.random.key(0)))
    reset, keys = jax.jit(jax.vmap(env.reset, (0, None))), jax.random.split(jax.random.key(0), 4000)
    states = reset(keys, params)[1]
    traces, first_moves = len(traced), env.positions(states).last_moves
    assert set(first_moves[states.opponent == 0]) == {24}
    assert 0.72 < (states.opponent == 0).mean() < 0.78
    assert np.bincount(first_moves[states.opponent == 1], minlength=25).min() > 20  # of 40
    changed = reset(keys, params.replace(opponent_weights=[-jnp.arange(25.0), None]))[1]
    assert set(env.positions(changed).last_moves[states.opponent == 0]) == {0}
    assert len(traced) == traces


def test_a_network_keeps_its_weights_if_the_parameters_give_none():
    env, params = make_gymnax(opponent=JaxOpponent(lambda weights, seen: weights, jnp.arange(25.0)), seat=1)
    _, state = env.reset(jax.random.key(0), params.replace(opponent_weights=None))
    assert env.positions(state).last_moves.tolist() == [24]


@pytest.mark.release
def test_random_play_on_a_large_board_is_legal_and_fair_under_strict_promotion():
    env, params = make_gymnax(variant="classic", rows=9, cols=8, illegal_move="random", shaping="orbs")
    with jax.numpy_dtype_promotion("strict"):
        said = jax.jit(functools.partial(rollout, env, params, steps=200))(jax.random.key(0))
    results = said["game_reward"][said["terminated"]]
    assert len(results) > 300
    assert abs(results.mean()) < 0.2
    assert 0.4 < said["seat"].mean() < 0.6
    states, positions = said["state"], env.positions(said["state"])
    assert (np.abs(positions.boards()).sum(axis=1) == states.plies.ravel()).all()  # classic rules keep every orb
    np.testing.assert_array_equal(said["action_mask"].reshape(-1, 72), positions.masks())


def test_an_illegal_move_can_be_replaced_and_a_sampling_opponent_varies():
    opponent = JaxOpponent(lambda weights, seen: jnp.full(25, jnp.nan).at[:5].set(50), temperature=1)
    env, _ = make_gymnax(opponent=opponent, seat=1, illegal_move="random", observation="board")
    keys = jax.random.split(jax.random.key(0), 100)
    states = jax.vmap(env.reset)(keys)[1]
    assert set(env.positions(states).last_moves) == set(range(5))
    _, states, *_, info = jax.vmap(env.step)(keys, states, jnp.full(100, 99))
    assert info["illegal_move"].all()
    assert (states.plies[~info["terminated"]] == 3).all()


@pytest.mark.slow
def test_it_is_an_environment_to_gymnaxs_own_classes_and_wrappers():
    gymnax = pytest.importorskip("gymnax")
    from flax import serialization
    from gymnax import wrappers

    env, params = make_gymnax(rows=3, cols=3)
    assert isinstance(env, gymnax.environments.environment.Environment)
    assert isinstance(env.action_space(params), gymnax.environments.spaces.Discrete)
    logged = wrappers.LogWrapper(wrappers.FlattenObservationWrapper(env))
    said = jax.jit(functools.partial(rollout, logged, params, games=20))(jax.random.key(0))
    ended = said["returned_episode"]
    assert ended.any()
    assert (said["returned_episode_returns"][ended] == said["reward"][ended]).all()
    assert logged.observation_space(params).contains(said["final_observation"][0, 0])
    restored = serialization.from_bytes(said["state"], serialization.to_bytes(said["state"]))
    assert list(env.positions(restored)) == list(env.positions(said["state"]))
    as_gym = wrappers.GymnaxToGymWrapper(env, params, seed=0)
    assert as_gym.observation_space.contains(np.asarray(as_gym.reset()[0]))
    assert len(as_gym.step(4)) == 5


@pytest.mark.slow
def test_it_works_without_gymnax_and_flax():
    code = """
import sys; sys.modules["gymnax"] = sys.modules["flax"] = None
import jax; from chain_reaction_env.jax import make_gymnax
env, params = make_gymnax()
print(env.reset(jax.random.key(0), params)[0].shape == env.observation_space(params).shape, env.action_space(params).n)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "25"]


class AgentWithReset:
    def reset(self):
        pass

    def select_move(self, state):
        return state.legal_moves()[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"opponent": AgentWithReset()}, "has memory"),
        ({"opponent": jax.jit(lambda seen, mask: mask.argmax())}, "pass JaxOpponent"),
        ({"opponent": JaxOpponent(lambda weights, seen: 3), "seat": 1}, "each of the 25 cells"),
        ({"illegal_move": "raise"}, "JAX cannot raise"),
        ({"players": 3}, "two players only"),
        ({"seat": 2}, "seat must be"),
        ({"shaping_scale": 2}, "need shaping"),
        ({"oponent": "minimax"}, "choose from .*opponent"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        make_gymnax(**arguments)[0].reset(jax.random.key(0))


def test_a_jax_opponent_may_return_a_distribution():
    def network(weights, observation):
        return types.SimpleNamespace(logits=weights), 0.0

    env, params = make_gymnax(opponent=JaxOpponent(network, jnp.arange(25.0)), seat=1)
    assert env.positions(env.reset(jax.random.key(0), params)[1])[0].orbs[4, 4] == 3


@pytest.mark.parametrize("opponent", ["random", ["minimax:depth=1"]])
def test_a_pickled_environment_plays_on_alike(opponent):
    env, params = make_gymnax(opponent=opponent, seat=1, rows=3, cols=3)
    seen = env.reset(jax.random.key(0), params)[0]
    twin, params = pickle.loads(pickle.dumps((env, params)))
    assert (twin.reset(jax.random.key(0), params)[0] == seen).all()


def test_a_dropped_environment_ends_its_opponents_process(tmp_path):
    (tmp_path / "rival.py").write_text("def agent(observation, mask): return mask.argmax()")
    before = set(psutil.Process().children())
    env, params = make_gymnax(opponent=tmp_path / "rival.py", seat=1, rows=3, cols=3)
    key = jax.random.key(0)
    jax.block_until_ready(env.step(key, env.reset(key, params)[1], 8, params))
    del env
    gc.collect()
    assert set(psutil.Process().children()) <= before
