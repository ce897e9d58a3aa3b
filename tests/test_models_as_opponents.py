"""Stable-Baselines3 models that play as agents and as an environment's opponent."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from helpers import ID, play_against, small_ppo
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from chain_reaction_agents import evaluate
from chain_reaction_env import Rules, State, make_agent
from chain_reaction_env.sb3 import ChainReactionVecEnv
from chain_reaction_env.wrappers import MaskInObservation


def test_a_saved_model_of_boards_is_asked_for_the_rules_that_its_file_cannot_settle(tmp_path):
    model = small_ppo(ChainReactionVecEnv(ID, 8, observation="board")).learn(64)
    model.save(tmp_path / "paper")
    model.set_env(ChainReactionVecEnv(ID, 8, observation="board", variant="classic"))
    model.learn(64).save(tmp_path / "carried")
    assert evaluate(tmp_path / "paper.zip", "random", 2).rules == Rules.paper()
    with pytest.raises(ValueError, match="rules="):
        evaluate(tmp_path / "carried.zip", "random", 2)
    match = evaluate(f"{tmp_path}/carried.zip:rules=classic-5x5", "random", 2)
    assert match.rules == Rules.classic(5, 5)
    assert 'observation="board"' in str(match)


@pytest.mark.parametrize("envs", [lambda: gym.make(ID), lambda: ChainReactionVecEnv(num_envs=2, max_moves=9)])
def test_a_model_trained_with_the_mask_in_its_observation_plays(envs):
    model, state = PPO("MultiInputPolicy", MaskInObservation(envs()), n_steps=32).learn(64), State.initial("5x5")
    seen = {"observation": state.observation(), "action_mask": state.action_mask().astype(bool)}
    assert make_agent(model).select_move(state) == model.predict(seen, deterministic=True)[0]


def test_a_frozen_model_stays_as_it_was_and_a_live_one_moves_on():
    model = MaskablePPO("MlpPolicy", VecNormalize(ChainReactionVecEnv(num_envs=4)), n_steps=16, seed=0).learn(64)
    frozen, live, state = make_agent(model, frozen=True), make_agent(model), State.initial("5x5")
    before = live.move_values(state)
    model.learn(64)
    assert frozen.move_values(state) == before != live.move_values(state)


def test_a_model_samples_from_the_games_noise():
    agent = make_agent(MaskablePPO("MlpPolicy", gym.make(ID), seed=0), temperature=1)
    assert play_against(agent, "vector") == play_against(agent, "sync")
    envs = gym.make_vec(ID, 200, opponent=agent, seat=1)
    envs.reset(seed=0)
    assert len(set(envs.states)) > 20


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_an_environment_keeps_what_its_model_remembers(duplicate):
    model = PPO("MlpPolicy", VecFrameStack(VecNormalize(ChainReactionVecEnv(num_envs=4)), 3), n_steps=16).learn(64)
    env = gym.make(ID, opponent=make_agent(model), start="balanced")

    def play(env, steps):
        return [env.step(env.action_masks().argmax())[0].tolist() for _ in range(steps)]

    env.reset(seed=0)
    play(env, 2)
    twin = duplicate(env)
    assert play(env, 5) == play(twin, 5)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_an_environment_against_a_model_in_training_can_be_copied(duplicate):
    model = small_ppo(ChainReactionVecEnv(ID, 8)).learn(64)
    for envs in gym.make_vec(ID, 2, opponent=[model, "random"]), gym.make(ID, opponent=model):
        moves = envs.reset(seed=0)[1]["action_mask"].argmax(axis=-1)
        assert np.array_equal(duplicate(envs).step(moves)[0], envs.step(moves)[0])
