"""Pools, shaping and the board observation, in each kind of environment."""

import copy
import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from helpers import ID, any_rules, first_legal, seeds
from hypothesis import given
from reference import Game
from scipy import stats

from chain_reaction_env import BatchAgent, State
from chain_reaction_env.wrappers import MaskInObservation


class Nth(BatchAgent):
    """Opens on cell n."""

    def __init__(self, n):
        self.n, self.batches = n, []

    def select_moves(self, positions, noise):
        self.batches.append(len(positions))
        return np.where(positions.masks()[:, self.n], self.n, positions.masks().argmax(axis=1))


def test_a_pool_is_drawn_by_its_weights_and_each_member_is_asked_once():
    members = [Nth(n) for n in range(4)]
    envs = gym.make_vec(ID, 8000, opponent=dict(zip(members, (1, 0, 2.5, 4.5), strict=True)), seat=1)
    drawn = envs.reset(seed=0)[1]["opponent"]
    counts = np.bincount(drawn)
    assert counts[1] == 0
    assert stats.chisquare(counts[[0, 2, 3]], [1000, 2500, 4500]).pvalue > 1e-3
    assert [state.last_move for state in envs.states] == drawn.tolist()
    assert [member.batches for member in members] == [[count] if count else [] for count in counts]


def test_each_episode_draws_anew_whatever_its_seat_and_start():
    env = gym.make(
        ID, opponent=["random", "minimax:depth=1"], start=[State.initial("5x5"), State.from_moves("5x5", [0, 24])]
    )
    env.reset(seed=0)
    draws = [(env.reset()[1], env.state) for _ in range(2000)]
    kinds = [4 * info["opponent"] + 2 * info["seat"] + (np.count_nonzero(state.board) > 1) for info, state in draws]
    assert stats.chisquare(np.bincount(kinds, minlength=8)).pvalue > 1e-3


def test_a_pools_games_depend_on_neither_threads_nor_batch_size():
    def play(games, threads):
        envs = gym.make_vec(
            ID, games, opponent={"random": 1, "minimax:depth=2": 2, "ppo:temperature=1": 0.1}, threads=threads
        )
        info, seen = envs.reset(seed=0)[1], []
        for _ in range(40):
            observations, *_, info = envs.step(info["action_mask"].argmax(axis=1))
            seen.append((observations[[0, 29]], info["opponent"][[0, 29]], observations.sum(axis=0)))
        return seen

    large = play(4100, 1)
    assert data_equivalence(large, play(4100, 2), exact=True)
    assert data_equivalence([step[:2] for step in large], [step[:2] for step in play(30, 1)], exact=True)


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_opponents_are_swapped_for_all_games_or_for_one(mode):
    def openings():
        envs.reset(seed=0)
        return [state.last_move for state in envs.get_attr("state")]

    envs, one = gym.make_vec(ID, 3, mode, seat=1), Nth(1)
    envs.call("set_opponent", {Nth(4): 0, Nth(5): 1})
    assert openings() == [5, 5, 5]
    envs.set_attr("opponent", [one, Nth(2), one])
    assert openings() == [1, 2, 1]
    assert mode == "sync" or one.batches == [2]
    with pytest.raises(ValueError, match="unknown agent"):
        envs.call("set_opponent", ["random", "nobody"])
    assert openings() == [1, 2, 1]
    if mode != "sync":
        envs.set_opponent(Nth(7), indices=2)
        assert openings() == [1, 2, 7]
        for _ in range(50):
            envs.set_opponent(Nth(7), indices=[1, 2])
        assert len(envs._batch.agents) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"opponent": []}, "number of opponents"),
        ({"opponent": {"random": -1}}, "weight must be"),
        ({"opponent": {"random": 0}}, "weight 0"),
        ({"opponent": ["random", None]}, "None is not an agent"),
        ({"shaping": "points"}, "'orbs', 'cells'"),
        ({"shaping_scale": 2}, "need shaping="),
        ({"observation": "image"}, "'planes', 'board'"),
    ],
)
def test_a_wrong_value_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make(ID, **arguments)


@pytest.mark.parametrize("by", ["orbs", "cells"])
@pytest.mark.parametrize("opponent", ["random", None])
def test_shaping_adds_exactly_the_change_in_potential(by, opponent):
    def potential(state, seat):
        board = state.board * (1 - 2 * seat)
        return 3 * (board if by == "orbs" else np.sign(board)).sum() / 9

    arguments = {"opponent": opponent, "rows": 3, "cols": 3, "max_moves": 16}
    plain, shaped = (
        gym.make(ID, **arguments),
        gym.make(ID, shaping=by, shaping_scale=3, shaping_discount=0.9, **arguments),
    )
    rng, endings = np.random.default_rng(0), set()
    for seed in range(150):
        info, over = (plain.reset(seed=seed), shaped.reset(seed=seed))[1][1], False
        while not over:
            seat, before = info["seat"], plain.state
            action = (info["action_mask"] * (rng.random() > 0.03) + rng.random(9)).argmax()
            (_, reward, terminated, truncated, _), (_, paid, *_, info) = plain.step(action), shaped.step(action)
            after = 0 if terminated else potential(plain.state, seat)
            assert paid == pytest.approx(reward + 0.9 * after - potential(before, seat))
            assert (info["game_reward"], info["is_success"]) == (reward, reward > 0)
            over = terminated or truncated
        endings.add("truncated" if truncated else "forfeit" if info["illegal_move"] else reward)
    assert endings >= {"truncated", "forfeit", 1}


@given(any_rules, seeds)
def test_the_board_observation_is_the_references_from_the_learners_side(rules, seed):
    env, rng = (
        gym.make(ID, observation="board", opponent=None, **dataclasses.asdict(rules)),
        np.random.default_rng(seed),
    )
    (board, _), game = env.reset(), Game.start(rules)
    for _ in range(min(200, 3 * rules.cells)):
        assert board in env.observation_space
        assert board.nbytes == rules.cells
        if game.winner is not None:
            break
        assert board.ravel().tolist() == [orbs * game.sign for orbs in game.board]
        game = game.play(move := rng.choice(game.legal()))
        board = env.step(move)[0]


@pytest.mark.filterwarnings("ignore:.*(unwrapped|image|unconventional)")
def test_gymnasiums_checker_passes_with_every_new_argument():
    check_env(MaskInObservation(gym.make(ID, opponent=["random", first_legal], shaping="cells", observation="board")))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_mask_is_in_the_observation_of_single_and_vector_environments_alike(mode):
    def wrap(env):
        return MaskInObservation(env, keys=("obs", "mask"))

    native = wrap(gym.make_vec(ID, 4, autoreset_mode=mode, max_moves=9))
    sync = gym.make_vec(ID, 4, "sync", {"autoreset_mode": mode}, [wrap], max_moves=9)
    ours, theirs = native.reset(seed=0), sync.reset(seed=0)
    for _ in range(20):
        assert data_equivalence(ours, theirs, exact=True)
        assert ours[0] in native.observation_space
        assert ours[0]["mask"].dtype == bool
        assert np.array_equal(ours[0]["mask"], ours[-1]["action_mask"])
        ours, theirs = (envs.step(ours[0]["mask"].argmax(axis=1)) for envs in (native, sync))
    assert copy.deepcopy(wrap(gym.make(ID))).reset()[0].keys() == {"obs", "mask"}
