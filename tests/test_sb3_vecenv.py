"""The native `VecEnv`, compared with `DummyVecEnv`."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence
from helpers import ID, first_legal, mostly_legal, small_ppo
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from chain_reaction_env import State
from chain_reaction_env.sb3 import ChainReactionVecEnv


def both(games=5, **arguments):
    native, dummy = ChainReactionVecEnv(ID, games, **arguments), make_vec_env(ID, games, seed=3, env_kwargs=arguments)
    native.seed(3)
    assert np.array_equal(native.reset(), dummy.reset())
    return native, dummy


def assert_same_infos(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        assert all(np.array_equal(a[key], b[key]) for key in b.keys() - {"episode"})
        assert a.keys() - {"is_success"} <= b.keys()


@pytest.mark.parametrize(
    "arguments",
    [
        {"opponent": "random"},
        {"opponent": ["minimax:depth=2", "random"], "observation": "board"},
        {"shaping": "orbs"},
        {"max_episode_steps": 9},
    ],
)
def test_the_native_vecenv_matches_dummy_step_for_step(arguments):
    (native, dummy), rng, episodes = both(max_moves=30, **arguments), np.random.default_rng(0), 0
    for _ in range(150):
        assert_same_infos(native.reset_infos, dummy.reset_infos)
        masks = np.stack(native.env_method("action_masks"))
        assert np.array_equal(masks, dummy.env_method("action_masks"))
        actions = mostly_legal(masks, rng)
        (*ours, our_infos), (*theirs, their_infos) = native.step(actions), dummy.step(actions)
        assert data_equivalence(ours, theirs, exact=True)
        assert_same_infos(our_infos, their_infos)
        for game in np.flatnonzero(ours[2]):
            a, b, episodes = our_infos[game]["episode"], their_infos[game], episodes + 1
            assert (a["r"], a["l"]) == (b.get("game_reward", b["episode"]["r"]), b["episode"]["l"])
    assert episodes > 30


@pytest.mark.parametrize(
    "use",
    [
        lambda envs: (
            envs.get_attr("state", [3, -1]),
            envs.get_attr("rules", 0),
            envs.has_attr("action_masks"),
            envs.has_attr("x"),
        ),
        lambda envs: (envs.set_attr("note", "a", 1), envs.get_attr("note", 1), envs.has_attr("note")),
        lambda envs: (envs.env_method("set_opponent", first_legal, indices=[0, 2]), envs.reset().tolist()),
        lambda envs: (
            envs.env_method("reset", seed=1, indices=2)[0][0].tolist(),
            np.stack(envs.env_method("action_masks")).tolist(),
        ),
        lambda envs: (
            envs.set_options([{}, {"state": State.from_moves("5x5", [0, 9])}, {}, {}, {}]),
            envs.reset().tolist(),
        ),
        lambda envs: (envs.render().tolist(), len(envs.get_images()), envs.env_is_wrapped(gym.wrappers.ClipReward)),
    ],
)
def test_the_native_vecenv_answers_as_dummy_does(use):
    native, dummy = both(start="balanced", render_mode="rgb_array")
    assert use(native) == use(dummy)


def test_logged_returns_are_the_games_own_under_shaping_and_normalising():
    envs = VecNormalize(ChainReactionVecEnv(num_envs=4, shaping="orbs", start="balanced"), norm_obs=False)
    rewards, _ = evaluate_policy(MaskablePPO("MlpPolicy", envs, seed=0), envs, 12, return_episode_rewards=True)
    assert set(rewards) == {-1, 1}


def test_the_default_shaping_is_neutral_for_the_default_gamma():
    """The discounted bonuses of a game from the empty board add up to nothing."""
    env, gamma = gym.make(ID, shaping="orbs", seat=0), small_ppo().gamma
    info, bonuses, over = env.reset(seed=0)[1], [], False
    while not over:
        _, reward, over, _, info = env.step(info["action_mask"].argmax())
        bonuses.append(reward - info["game_reward"])
    assert any(bonuses)
    assert bonuses @ gamma ** np.arange(len(bonuses)) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows[::-1],
        lambda rows: rows[:2],
        lambda rows: [rows[0], rows[2], rows[1]],
        lambda rows: [1 - rows[0], *rows[1:]],
        lambda rows: [row.fill(7) or row for row in rows],
    ],
)
@pytest.mark.parametrize("axis", [{}, {"axis": 1}])
def test_the_masks_stack_as_any_list_of_arrays_would(change, axis):
    envs = ChainReactionVecEnv(ID, 3, start="balanced")
    envs.seed(0)
    envs.reset()
    rows = change(envs.env_method("action_masks"))
    stacked = np.stack(rows, **axis)
    assert type(stacked) is np.ndarray
    assert np.array_equal(stacked, np.stack([row.tolist() for row in rows], **axis))
    assert not any(np.shares_memory(stacked, row) for row in rows)


@pytest.mark.parametrize(
    "keep",
    [
        lambda envs, infos: infos[1]["action_mask"],
        lambda envs, infos: infos[1]["action_mask"].reshape(5, 5),
        lambda envs, infos: torch.from_numpy(infos[1]["action_mask"]),
        lambda envs, infos: envs.env_method("action_masks")[0],
        lambda envs, infos: envs.env_method("action_masks"),
    ],
)
def test_a_mask_never_changes_in_the_callers_hands(keep):
    envs = ChainReactionVecEnv(ID, 3, start="balanced")
    envs.seed(0)
    envs.reset()
    for trial in range(3):
        kept = keep(envs, envs.step(envs.action_masks().argmax(axis=1))[3])
        then, envs = np.asarray(kept).copy(), copy.deepcopy(envs) if trial == 1 else envs
        for _ in range(6):
            envs.step(envs.action_masks().argmax(axis=1))
            assert np.array_equal(envs.action_masks(), envs.positions.masks())
            assert np.array_equal(envs.action_masks(), list(envs.env_method("action_masks")))
        assert np.array_equal(kept, then)
