import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import first_legal, python
from pettingzoo.test import api_test, seed_test

from chain_reaction_env import IDS, AgentError, Rules, State
from chain_reaction_env.aec import env as aec_env
from chain_reaction_env.game.book import shipped_book

ID = "ChainReaction-5x5"


@pytest.mark.parametrize("seat", [0, 1, "random"])
@pytest.mark.parametrize("opponent", ["random", "minimax:depth=2", None])
@pytest.mark.parametrize("env_id", [ID, "ChainReactionClassic-9x6"])
def test_both_checkers_pass_repeatedly(env_id, opponent, seat):
    from stable_baselines3.common.env_checker import check_env as sb3_check_env

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*image")  # SB3 takes any 3-D box for a picture
        warnings.filterwarnings("ignore", ".*CnnPolicy")
        for _ in range(8):
            check_env(gym.make(env_id, opponent=opponent, seat=seat))
            sb3_check_env(gym.make(env_id, opponent=opponent, seat=seat))


@pytest.mark.filterwarnings("ignore::UserWarning")  # its advice against Dict observations
@pytest.mark.parametrize("rules", [Rules.paper(), Rules.classic(3, 4)], ids=str)
def test_pettingzoo_conformance(rules):
    api_test(aec_env(rules=rules), num_cycles=500)
    api_test(aec_env(rules=rules, max_moves=7), num_cycles=50)
    seed_test(lambda: aec_env(rules=rules))


def test_make_is_silent_light_and_unshadowed(tmp_path):
    (tmp_path / "agents.py").write_text("raise SystemExit('the user\\'s own file')")
    code = """
import sys, warnings
warnings.simplefilter("error")
import gymnasium as gym
env = gym.make("chain_reaction_env:ChainReaction-5x5", opponent="minimax", seat=1)
env.step(env.reset(seed=0)[1]["action_mask"].argmax())
print("torch" in sys.modules, env.unwrapped.state.player)
"""
    assert python(code, tmp_path) == "False 1"


@pytest.mark.parametrize("opponent", ["random", "minimax:depth=2", "mcts:simulations=20"])
def test_the_seed_fixes_everything(opponent):
    def episode(env, seed):
        states, (_, info), over = [], env.reset(seed=seed), False
        while not over:
            _, _, terminated, truncated, info = env.step(info["action_mask"].argmax())
            states.append(env.state)
            over = terminated or truncated
        return states

    used, fresh = (gym.make(ID, opponent=opponent, start="balanced") for _ in range(2))
    assert episode(used, 1) != episode(used, 2) == episode(fresh, 2)


@pytest.mark.parametrize("env_id", IDS)
def test_balanced_starts_come_from_the_training_part(env_id):
    env, training = (
        gym.make(env_id, start="balanced", opponent=None),
        set(shipped_book(IDS[env_id]).positions("training")),
    )
    starts = {(env.reset(seed=seed), env.state)[1] for seed in range(50)}
    assert len(starts) > 40
    assert starts <= training


def test_seats_are_drawn_evenly_and_the_opponent_has_moved():
    env = gym.make(ID)
    seats = [env.reset(seed=seed)[1]["seat"] for seed in range(400)]
    assert 160 < sum(seats) < 240
    assert env.state.player == seats[-1]


def test_truncation_is_no_loss():
    env = gym.make(ID, max_moves=2, seat=0)
    env.reset(seed=0)
    _, reward, terminated, truncated, info = env.step(0)
    assert (reward, terminated, truncated, info["action_mask"].all()) == (0.0, False, True, True)


def test_a_start_that_the_opponent_wins_at_once_is_a_loss_at_the_first_step():
    env = gym.make(ID, seat=1, illegal_move="raise")
    env.reset(options={"state": State.from_moves("paper", [0, 1])})
    assert env.step(7)[1:4] == (-1.0, True, False)


@pytest.mark.parametrize("action", [-1, 25, 2**70, 1.5, "a", None, np.array([1, 2])])
def test_an_action_outside_the_space_raises_and_changes_nothing(action):
    env = gym.make(ID, seat=1)
    env.reset(seed=0)
    before = env.state
    with pytest.raises(ValueError, match="from 0 to 24"):
        env.step(action)
    assert env.state == before


def test_stepping_needs_an_episode():
    with pytest.raises(gym.error.ResetNeeded):
        gym.make(ID).step(0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seat": 2}, "'random', 0, 1"),
        ({"start": "book"}, "'empty', 'balanced'"),
        ({"start": []}, "one or more"),
        ({"start": [State.initial("7x7")]}, "paper-7x7"),
        ({"illegal_move": "skip"}, "'forfeit', 'raise'"),
        ({"rows": 30}, "2 to 20"),
        ({"max_moves": 0}, "max_moves"),
        ({"oponent": "minimax"}, "choose from .*opponent"),
    ],
)
def test_a_wrong_argument_lists_the_choices(arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make(ID, **arguments)


def test_a_cheating_opponent_is_named():
    def cheat(observation, mask):
        return int(mask.argmin())

    env = gym.make(ID, opponent=cheat, seat=0)
    env.reset()
    with pytest.raises(AgentError, match=r"'cheat'.*move 3 is illegal"):
        env.step(3)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(4)


def test_the_opponent_can_be_swapped_through_a_wrapper():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make(ID, seat=1))
    env.get_wrapper_attr("set_opponent")(first_legal)
    assert {(env.reset(), env.unwrapped.state.last_move)[1] for _ in range(9)} == {0}


def test_text_rendering(capsys):
    state = State.from_moves("2x3", [0, 5])
    expected = "     +0  +1  +2\n  0  3o   .   .\n  3   .   . [3x]\nBlue (player 0) to move"
    assert str(state) == expected
    env = gym.make(ID, rows=2, cols=3, opponent=None, render_mode="human")
    env.reset()
    env.step(0)
    env.step(5)
    assert capsys.readouterr().out.endswith(expected + "\n\n")
    assert state._repr_png_().startswith(b"\x89PNG")
