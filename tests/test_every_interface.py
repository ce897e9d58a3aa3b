"""Faults that users of similar environments have reported, tried through every interface.

Repeated games are in test_matches.py, rewards across autoresets in test_vector.py, and the docs in test_docs.py.
"""

import copy
import dataclasses
import pickle

import gymnasium as gym
import numpy as np
import pytest
from helpers import any_rules, first_legal, posix_only, random_moves, seeds
from hypothesis import given
from reference import Game

from chain_reaction_env import Rules, State, make_agent
from chain_reaction_env.aec import env as aec_env

ID = "ChainReaction-5x5"


# One game behind each interface, with the same calls: reset and step give (observation, mask, reward, done).


class Single:
    def __init__(self, **arguments):
        self.env = gym.make(ID, render_mode="rgb_array", **arguments)

    def reset(self):
        observation, info = self.env.reset(seed=0)
        return observation, info["action_mask"], 0, False

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, info["action_mask"], reward, terminated or truncated

    def picture(self):
        return self.env.render()


class Vector:
    def __init__(self, **arguments):
        self.env = gym.make_vec(ID, 1, render_mode="rgb_array", **arguments)

    def reset(self):
        observations, info = self.env.reset(seed=0)
        return observations[0], info["action_mask"][0], 0, False

    def step(self, action):
        observations, rewards, terminated, truncated, info = self.env.step([action])
        return observations[0], info["action_mask"][0], rewards[0], terminated[0] or truncated[0]

    def picture(self):
        return self.env.render()[0]


class Baselines:
    def __init__(self, **arguments):
        from chain_reaction_env.sb3 import ChainReactionVecEnv

        self.both_sides = arguments.get("opponent", "random") is None
        if self.both_sides:
            arguments |= {"opponent": "random", "seat": arguments["start"][0].player if "start" in arguments else 0}
        self.env = ChainReactionVecEnv(ID, 1, render_mode="rgb_array", **arguments)

    def reset(self):
        self.env.seed(0)
        observations = self.env.reset()
        self.env.env_method("play_both_sides", 1000 if self.both_sides else 0)
        return observations[0], self.env.action_masks()[0], 0, False

    def step(self, action):
        observations, rewards, dones, _ = self.env.step(np.array([action]))
        return observations[0], self.env.action_masks()[0], rewards[0], dones[0]

    def picture(self):
        return self.env.render()


class Zoo:
    def __init__(self, opponent=None, seat=0, variant="paper", rows=5, cols=5, players=2, surplus="kept", **arguments):
        self.env = aec_env(Rules(variant, rows, cols, players, surplus), render_mode="rgb_array", **arguments)
        self.opponent, self.learner = opponent, f"player_{seat}"

    def reset(self):
        self.env.reset(seed=0)
        return self._reply()

    def step(self, action):
        if not self.opponent:
            self.learner = self.env.agent_selection
        self.env.step(action)
        return self._reply()

    def _reply(self):
        env = self.env
        if self.opponent and env.agent_selection != self.learner and not env.terminations[self.learner]:
            env.step(self.opponent(*env.last()[0].values()))
        return *env.last()[0].values(), env.rewards[self.learner], env.terminations[self.learner]

    def picture(self):
        return self.env.render()


interfaces = pytest.mark.parametrize("interface", [Single, Vector, Baselines, Zoo])


def saturated(rules):
    board = rules.critical_mass - 1
    board[-1, -1] *= -1
    return State.from_board(rules, board, 0)


@interfaces
@pytest.mark.parametrize("rules", [Rules.classic(), Rules.classic(20, 20)], ids=str)
def test_a_win_on_a_saturated_board_ends_the_cascade(interface, rules):
    game = interface(opponent=first_legal, seat=0, start=[saturated(rules)], **dataclasses.asdict(rules))
    game.reset()
    assert game.step(0)[2:] == (1, True)


@pytest.mark.parametrize("spec", ["minimax:depth=3", "search", "mcts", "perfect", "value"])
def test_a_saturated_board_ends_in_search_too(spec):
    state = saturated(Rules.classic())
    assert state.play(make_agent(spec).select_move(state)).winner == 0


@given(any_rules, seeds)
def test_cells_stay_below_critical_mass_and_classic_keeps_its_orbs(rules, seed):
    state = State.initial(rules)
    for ply, move in enumerate(random_moves(rules, 3 * rules.cells, seed), 1):
        state = state.play(move)
        assert (np.abs(state.board) < rules.critical_mass).all()
        assert rules.variant == "paper" or np.abs(state.board).sum() == ply


@interfaces
@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize(("moves", "winner"), [([0, 1, 0], 0), ([0, 3, 1, 3], 1)])
def test_each_seat_gets_its_own_reward(interface, seat, moves, winner):
    assert Game.start(Rules.classic(2, 2), moves).winner == winner
    ours, theirs = moves[seat::2], iter(moves[1 - seat :: 2])
    game = interface(opponent=lambda observation, mask: next(theirs, 0), seat=seat, variant="classic", rows=2, cols=2)
    game.reset()
    outcomes = [game.step(move)[2:] for move in ours]
    assert outcomes == [(0, False)] * (len(ours) - 1) + [(1 if seat == winner else -1, True)]


@interfaces
def test_an_opponent_sees_what_a_learner_in_its_seat_would(interface):
    seen = []

    def spy(observation, mask):
        seen.append((observation, mask))
        return int(np.flatnonzero(mask)[-1])

    as_opponent, as_learner = interface(opponent=spy, seat=0), interface(opponent=first_legal, seat=1)
    view = as_opponent.reset()
    expected = [as_learner.reset()[:2]]
    for _ in range(4):
        view = as_opponent.step(first_legal(*view[:2]))
        expected.append(as_learner.step(np.flatnonzero(expected[-1][1])[-1])[:2])
    assert gym.utils.env_checker.data_equivalence(seen, expected[:-1], exact=True)
    assert seen[0][0][5, 0, 0] == 1
    assert not seen[0][0][:3].any()


@interfaces
def test_action_mask_observation_and_picture_name_the_same_cell(interface):
    game = interface(opponent=None, rows=3, cols=5)
    game.reset()
    blank = game.picture()
    observation, mask, *_ = game.step(1 * 5 + 4)
    assert np.argwhere(observation[:6]).tolist() == [[5, 1, 4]]
    assert np.flatnonzero(mask == 0).tolist() == [9]
    changed = np.argwhere((game.picture() != blank).any(axis=2)).mean(axis=0) / blank.shape[:2]
    assert (changed * (3, 5)).astype(int).tolist() == [1, 4]


def play_on(game, view, steps):
    views = []
    while len(views) < steps and not view[3]:
        view = game.step(first_legal(*view[:2]))
        views.append((view[0].tolist(), view[1].tolist(), *view[2:]))
    return views, view


@interfaces
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda game: pickle.loads(pickle.dumps(game))])
def test_a_copy_continues_identically_and_independently(interface, duplicate):
    game = interface(opponent=None if interface is Zoo else "minimax:depth=1", start="balanced")
    _, view = play_on(game, game.reset(), 2)
    twin = duplicate(game)
    continued = play_on(game, view, 20)[0]
    assert len(continued) > 3
    assert play_on(twin, view, 20)[0] == continued


@interfaces
def test_an_illegal_move_leaves_no_trace_after_a_reset(interface):
    used, fresh = (interface(opponent=first_legal, seat=1, start="balanced") for _ in range(2))
    assert used.step(int(used.reset()[1].argmin()))[2:] == (-1, True)
    assert play_on(used, used.reset(), 20)[0] == play_on(fresh, fresh.reset(), 20)[0]


@interfaces
@pytest.mark.parametrize("variant", ["paper", "classic"])
def test_the_mask_equals_the_moves_that_step_accepts(interface, variant):
    rules = Rules(variant, 3, 4)
    for plies in (0, 1, 2, 9, 14):
        start = State.from_moves(rules, random_moves(rules, plies, plies))
        game = interface(opponent=None, start=[start], illegal_move="raise", **dataclasses.asdict(rules))
        for action in range(rules.cells):
            if game.reset()[1][action]:
                game.step(action)
            else:
                with pytest.raises(ValueError, match="illegal"):
                    game.step(action)


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
@pytest.mark.slow
@posix_only
def test_masks_are_the_same_in_worker_processes(method):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import SubprocVecEnv

    def masks(**how):
        envs = make_vec_env(f"chain_reaction_env:{ID}", 1, seed=1, env_kwargs={"opponent": "minimax:depth=2"}, **how)
        envs.reset()
        seen = []
        for _ in range(40):
            seen.append(np.stack(envs.env_method("action_masks")))
            envs.step(seen[-1].argmax(axis=1))
        envs.close()
        return seen

    assert np.array_equal(masks(vec_env_cls=SubprocVecEnv, vec_env_kwargs={"start_method": method}), masks())
