import copy
import dataclasses
from collections import UserList, deque

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from helpers import first_legal, mostly_legal, rules_of, vectors

from chain_reaction_env import AgentError, BatchAgent
from chain_reaction_env.vector import ChainReactionVectorEnv

ID = "ChainReaction-5x5"


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("opponent", ["minimax:depth=2,ties=first", "random", None, ["random", first_legal]])
@pytest.mark.parametrize("extra", [{}, {"shaping": "orbs", "observation": "board"}])
def test_native_matches_sync_step_for_step(mode, opponent, extra):
    arguments = {"opponent": opponent, "rows": 3, "cols": 4, "max_moves": 21, **extra}
    native = gym.make_vec(ID, 6, autoreset_mode=mode, **arguments)
    sync = gym.make_vec(ID, 6, "sync", vector_kwargs={"autoreset_mode": mode}, **arguments)
    assert isinstance(native, ChainReactionVectorEnv)
    assert (native.observation_space, native.action_space) == (sync.observation_space, sync.action_space)
    ours, rng, endings = native.reset(seed=5), np.random.default_rng(0), set()
    assert data_equivalence(ours, sync.reset(seed=5), exact=True)
    for _ in range(200):
        actions = mostly_legal(native.action_masks(), rng)
        _, rewards, terminated, truncated, info = ours = native.step(actions)
        assert data_equivalence(ours, sync.step(actions), exact=True)
        done = terminated | truncated
        endings |= set(info.get("final_info", info).get("game_reward", rewards)[done].tolist())
        if mode is AutoresetMode.DISABLED and done.any():
            ours, theirs = (envs.reset(options={"reset_mask": done.copy()}) for envs in (native, sync))
            assert data_equivalence(ours[0], theirs[0], exact=True)
            assert np.array_equal(ours[1]["action_mask"][done], theirs[1]["action_mask"][done])
    assert {-1, 0} <= endings


def test_results_do_not_depend_on_the_thread_count():
    def play(threads):
        envs = gym.make_vec(ID, 33, opponent="minimax:depth=3", threads=threads)
        envs.reset(seed=0)
        return [envs.step(envs.action_masks().argmax(axis=1))[0] for _ in range(30)]

    assert np.array_equal(play(1), play(3))


@pytest.mark.parametrize("fails_in", ["step", "reset"])
def test_a_step_that_threads_share_is_refused_as_any_other(fails_in):
    envs, alone = (gym.make_vec(ID, 8192, seat=1, threads=threads) for threads in (2, 1))
    for each in (envs, alone):
        each.reset(seed=0)
        each.step(each.action_masks().argmax(axis=1))
    for outside in (-1, 25):
        with pytest.raises(ValueError, match="outside the action space"):
            envs.step(np.append(np.zeros(8191, int), outside))
    actions = envs.action_masks().argmax(axis=1)
    assert np.array_equal(envs.step(actions)[0], alone.step(actions)[0])
    envs.set_opponent(lambda observation, mask: 1 / 0)
    with pytest.raises(AgentError):
        envs.step(envs.action_masks().argmax(axis=1)) if fails_in == "step" else envs.reset()
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(actions)


def test_the_opponent_is_asked_once_a_step():
    class Counting(BatchAgent):
        def select_moves(self, positions, noise):
            batches.append(len(positions))
            return positions.masks().argmax(axis=1)

    batches, envs = [], gym.make_vec(ID, 50, seat=0)
    envs.call("set_opponent", Counting())
    envs.reset(seed=0)
    envs.step(np.full(50, 12))
    assert batches == [50]


def test_one_refused_action_leaves_every_game_as_it_was():
    envs = gym.make_vec(ID, 3, opponent=first_legal, seat=1, illegal_move="raise")
    envs.reset(seed=0)
    before = envs.states
    for actions, message in ([5, 5, 0], "game 2: move 0 is illegal"), ([5, -1, 5], "outside"), ([1.0] * 3, "integers"):
        with pytest.raises(ValueError, match=message):
            envs.step(actions)
    assert envs.states == before


def test_games_left_waiting_by_a_failed_opponent_stay_so_until_they_are_reset():
    envs = gym.make_vec(ID, 2, opponent=first_legal, seat=1)
    envs.reset(seed=0)
    envs.set_opponent(lambda observation, mask: 1 / 0)
    with pytest.raises(AgentError):
        envs.step([12, 12])
    envs.set_opponent(first_legal)
    envs.action_masks()
    envs.reset(options={"reset_mask": np.array([False, True])})
    assert [state.last_move for state in envs.states] == [12, 0]
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([12, 12])


def test_the_action_after_a_final_step_is_ignored():
    envs = gym.make_vec(ID, 1, max_moves=1, seat=0, illegal_move="raise")
    envs.reset(seed=0)
    assert envs.step([3])[3].all()
    assert not envs.step([999])[0][:, :6].any()


@pytest.mark.parametrize("games", [4, 8192])
@pytest.mark.parametrize("hold", [lambda array: array[1:][:2], np.from_dlpack, memoryview])
def test_an_observation_that_is_held_in_any_way_is_never_overwritten(games, hold):
    envs = gym.make_vec(ID, games)
    envs.reset(seed=0)
    kept, copies = [], []
    for _ in range(9):
        kept.append(hold(envs.step(envs.action_masks().argmax(axis=1))[0]))
        copies.append(np.asarray(kept[-1]).copy())
    assert all(map(np.array_equal, kept, copies))


HOLDS = {
    "the array": lambda info, game: (info["final_obs"], lambda held: held[game]),
    "a part of it": lambda info, game: (info["final_obs"][game:], lambda held: held[0]),
    "a copy of it": lambda info, game: (info["final_obs"].copy(), lambda held: held[game]),
    "an observation": lambda info, game: (info["final_obs"][game], np.asarray),
    "a view of one": lambda info, game: (info["final_obs"][game][1:][:4], np.asarray),
    "a buffer of one": lambda info, game: (memoryview(info["final_obs"][game]), np.asarray),
    "a mask": lambda info, game: (info["final_info"]["action_mask"][game], np.asarray),
    "the seats": lambda info, game: (np.from_dlpack(info["final_info"]["seat"]), np.asarray),
}


@pytest.mark.parametrize("hold", HOLDS)
def test_what_is_held_of_a_games_end_is_never_overwritten(hold):
    envs = gym.make_vec(ID, 64, rows=3, cols=3, autoreset_mode="SameStep")
    envs.reset(seed=0)
    kept, copies = [], []
    for _ in range(40):
        info = envs.step(envs.action_masks().argmax(axis=1))[-1]
        if "final_obs" in info:
            kept.append(HOLDS[hold](info, info["_final_obs"].argmax()))
            copies.append(kept[-1][1](kept[-1][0]).copy())
    assert len(kept) > 20
    assert all(map(np.array_equal, (read(held) for held, read in kept), copies))


@pytest.mark.parametrize("objects", [False, True])
def test_what_a_caller_writes_into_a_final_info_does_not_come_back(objects):
    envs = gym.make_vec(ID, 64, rows=3, cols=3, autoreset_mode="SameStep")
    envs.reset(seed=0)
    for _ in range(40):
        info = envs.step(envs.action_masks().argmax(axis=1))[-1]
        if "final_obs" in info:
            going = ~info["_final_obs"]
            assert [each is None for each in info["final_obs"]] == going.tolist()
            info["final_obs"][going] = "mine" if objects else None
            for key in ("action_mask", "seat", "illegal_move", "opponent"):
                assert not info["final_info"][key][going].any()
                info["final_info"][key][:] = 1
            info["final_obs"].flags.writeable = going.sum() % 3 > 0


def test_gymnasiums_vector_wrappers():
    envs = gym.make_vec(ID, 8, opponent="minimax:depth=1")
    envs = wrappers.DictInfoToList(
        wrappers.NormalizeReward(wrappers.FlattenObservation(wrappers.RecordEpisodeStatistics(envs)))
    )
    (observations, infos), returns = envs.reset(seed=0), []
    for _ in range(100):
        observations, *_, infos = envs.step(np.array([info["action_mask"].argmax() for info in infos]))
        returns += [info["episode"]["r"] for info in infos if "episode" in info]
    assert observations.shape == (8, 175)
    assert returns
    assert set(returns) <= {-1, 1}


def test_too_many_games_are_refused():
    with pytest.raises(ValueError, match="number of games"):
        gym.make_vec(ID, 10**9)


def test_games_that_go_on_keep_their_rewards_when_others_end_and_final_arrays_are_fresh():
    envs = gym.make_vec(ID, 256, players=3, shaping="orbs", shaping_scale=0, autoreset_mode="SameStep")
    info, rng, paid = envs.reset(seed=0)[1], np.random.default_rng(0), 0
    for _ in range(150):
        _, rewards, terminated, truncated, info = envs.step((info["action_mask"] + rng.random((256, 25))).argmax(1))
        if "final_obs" in info:
            going = ~(terminated | truncated)
            assert np.array_equal(info["game_reward"], rewards * going)
            assert np.array_equal(info["final_info"]["game_reward"], rewards * ~going)
            paid += np.count_nonzero(rewards[going])
            assert all(last.shape == (10, 5, 5) and last.flags.writeable for last in info["final_obs"][~going])
            info["final_obs"][going.argmin()].flags.writeable = False
    assert paid > 20


@pytest.mark.parametrize("vector", [vector for vector in vectors("parties") if vector["winner"] is not None][::6])
def test_every_seat_sees_what_each_ply_paid_it(vector):
    arguments = dataclasses.asdict(rules_of(vector)) | {"opponent": None, "max_moves": 10**6}
    single = gym.make(ID, **arguments)
    envs = gym.make_vec(ID, 2, autoreset_mode="SameStep", **arguments)
    assert not single.reset()[1]["rewards"].any()
    assert not envs.reset()[1]["rewards"].any()
    alone = [single.step(move)[4]["rewards"] for move in vector["moves"]]
    infos = [envs.step([move, move])[4] for move in vector["moves"]]
    together = [info.get("final_info", info)["rewards"][1] for info in infos]
    assert np.sum(alone, axis=0) == pytest.approx(vector["returns"], abs=1e-6)
    assert np.array_equal(alone, together)


def test_only_the_games_without_an_opponent_have_rewards_by_seat():
    native = gym.make_vec(ID, 3, rows=3, cols=3)
    sync = gym.make_vec(ID, 3, "sync", rows=3, cols=3)
    for envs in native, sync:
        envs.set_attr("opponent", ["random", None, "random"])
        envs.reset(seed=0)
    for _ in range(60):
        moves = native.action_masks().argmax(axis=1)
        assert data_equivalence(native.step(moves), sync.step(moves), exact=True)


@pytest.mark.parametrize("kind", [list, UserList, deque, np.array, dict.fromkeys])
def test_any_sequence_is_a_pool_and_its_owner_may_change_it(kind):
    pool = kind(["random", "minimax:depth=1"], 1) if kind == dict.fromkeys else kind(["random", "minimax:depth=1"])
    env = gym.make(ID, opponent=pool)
    if kind is not np.array:
        pool.clear()
    env.unwrapped.opponent.clear()
    assert {int(copy.deepcopy(env).reset(seed=seed)[1]["opponent"]) for seed in range(12)} == {0, 1}
    assert list(env.unwrapped.opponent) == ["random", "minimax:depth=1"]
