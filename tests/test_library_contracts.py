"""Whatever works with each library's own implementation works the same here, or is refused with the mend."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from helpers import ID

from chain_reaction_env import Rules, State
from chain_reaction_env.aec import env as aec_env


def starts(env):
    return [(env.reset(), env.unwrapped.state)[1] for _ in range(5)]


def test_np_random_decides_the_games():
    env = gym.make(ID, start="balanced")
    env.reset(seed=5)
    saved, seeded = env.np_random.bit_generator.state, starts(env)
    env.np_random.bit_generator.state = saved
    assert starts(env) == seeded != starts(env)
    env.np_random = np.random.default_rng(5)
    env.reset()
    assert starts(env) == seeded


def test_np_random_decides_a_vector_environments_games():
    envs = gym.make_vec(ID, 3, start="balanced")

    def states(seed):
        envs.np_random = np.random.default_rng(seed)
        envs.reset()
        return envs.states

    assert states(1) == states(1) != states(2)


@pytest.fixture
def both():
    pair = [gym.make_vec(ID, 3, mode, start="balanced", render_mode="ansi") for mode in ("vector_entry_point", "sync")]
    for envs in pair:
        envs.reset(seed=7)
    return pair


@pytest.mark.parametrize(
    "use",
    [
        lambda envs: [
            envs.get_attr(name) for name in ("rules", "state", "np_random_seed", "action_space", "seat", "opponent")
        ],
        lambda envs: [generator.random() for generator in envs.get_attr("np_random")],
        lambda envs: (envs.set_attr("note", [1, 2, 3]), envs.get_attr("note"), envs.call("has_wrapper_attr", "note")),
        lambda envs: (
            envs.set_attr("np_random", [np.random.default_rng(n) for n in (1, 2, 1)]),
            envs.reset()[0].tolist(),
        ),
        lambda envs: (envs.render(), [mask.tolist() for mask in envs.call("action_masks")]),
        lambda envs: ([seen.tolist() for seen, _ in envs.call("reset", seed=3)], envs.get_attr("state")),
        lambda envs: (envs.reset(seed=[4, None, 4], options={"other": 1})[0].tolist(), envs.close(), envs.closed),
    ],
)
def test_the_native_vector_environment_answers_as_sync_does(both, use):
    assert use(both[0]) == use(both[1])


@pytest.mark.parametrize("name", ["seat", "start", "max_moves", "shaping"])
def test_an_argument_that_cannot_change_says_so(both, name):
    for envs in both:
        with pytest.raises(AttributeError, match=f"make a new one with {name}="):
            envs.set_attr(name, 1)


def test_max_episode_steps_is_gymnasiums_time_limit():
    native, sync = (
        gym.make_vec(ID, 20, mode, max_episode_steps=3, variant="classic", rows=2, cols=3)
        for mode in ("vector_entry_point", "sync")
    )
    info, ends = (native.reset(seed=0), sync.reset(seed=0))[0][1], set()
    for _ in range(100):
        actions = info["action_mask"].argmax(axis=1)
        *_, terminated, truncated, info = ours = native.step(actions)
        assert data_equivalence(ours, sync.step(actions), exact=True)
        ends |= set(zip(terminated.tolist(), truncated.tolist(), strict=True))
    assert len(ends) == 4


def test_an_unknown_argument_is_pythons_own_type_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'"):
        gym.make(ID, frameskip=1)


@pytest.mark.parametrize("side", range(2, 21))
def test_video_frames_have_even_sides(side):
    env = gym.make(ID, rows=side, cols=3, render_mode="rgb_array")
    env.reset()
    assert [length % 2 for length in env.render().shape[:2]] == [0, 0]


def test_pettingzoo_says_to_reset_before_the_start_and_after_the_end():
    env = aec_env(Rules.paper(2, 2))
    uses = env.last, lambda: env.step(0)
    for use in (
        *uses,
        env.state,
        lambda: env.observe("player_0"),
        lambda: env.num_agents,
        lambda: list(env.agent_iter()),
    ):
        with pytest.raises(AttributeError, match="reset"):
            use()
    env.reset()
    for action in (0, 1, 0, None, None):
        env.step(action)
    for use in uses:
        with pytest.raises(gym.error.ResetNeeded):
            use()


@pytest.mark.parametrize("observation", ["planes", "board"])
def test_pettingzoos_state_is_the_first_players_view(observation):
    env, state = aec_env(observation=observation), State.from_moves("5x5", [3])
    env.reset()
    env.step(3)
    assert np.array_equal(env.state(), state.board if observation == "board" else state.observation(0))
    assert env.state() in env.state_space
