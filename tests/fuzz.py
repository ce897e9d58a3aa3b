"""Random steps through every interface, checked against the reference engine: python tests/fuzz.py [STEPS]"""

import dataclasses
import itertools
import random
import sys

import gymnasium as gym
import numpy as np
from helpers import EDGE_SIZES
from reference import Game

from chain_reaction_env import Rules, State
from chain_reaction_env.aec import env as aec_env
from chain_reaction_env.sb3 import ChainReactionVecEnv

STEPS_A_TRIAL = 400


def check_view(game, seat, observation, mask):
    assert np.array_equal(observation, game.observation(seat))
    assert np.flatnonzero(mask).tolist() == game.legal()


def through_state(rules, rng):
    state, game = State.initial(rules), Game.start(rules)
    while game.winner is None:
        assert (tuple(state.board.ravel().tolist()), state.legal_moves()) == (game.board, game.legal())
        move = rng.choice(game.legal())
        state, game = state.play(move), game.play(move)
        assert (state.winner, state.player) == (game.winner, game.player)
        yield 1


def through_single(rules, rng):
    """Against the compiled random opponent, whose moves are read from the state."""
    env = gym.make("ChainReaction-5x5", max_moves=10**6, **dataclasses.asdict(rules))
    observation, info = env.reset(seed=rng.getrandbits(32))
    game, seat = Game.start(rules), info["seat"]
    if seat:
        game = game.play(env.state.last_move)
    while game.winner is None:
        check_view(game, seat, observation, info["action_mask"])
        move = rng.choice(game.legal())
        observation, reward, terminated, _, info = env.step(move)
        game = game.play(move)
        if game.winner is None:
            game = game.play(env.state.last_move)
        assert (reward, terminated) == ((0, False) if game.winner is None else (1 if game.winner == seat else -1, True))
        yield 1


def through_vector(rules, rng):
    envs = gym.make_vec("ChainReaction-5x5", 2, opponent=None, max_moves=10**6, **dataclasses.asdict(rules))
    observations, info = envs.reset(seed=0)
    games = [Game.start(rules)] * 2
    while True:
        for game, observation, mask in zip(games, observations, info["action_mask"], strict=True):
            if game.winner is None:
                check_view(game, game.player, observation, mask)
        moves = [rng.choice(game.legal() or [0]) for game in games]
        observations, rewards, terminated, _, info = envs.step(np.array(moves))
        games = [g.play(m) if g.winner is None else Game.start(rules) for g, m in zip(games, moves, strict=True)]
        assert rewards.tolist() == terminated.tolist() == [game.winner is not None for game in games]
        yield 2


def through_sb3(rules, rng):
    envs = ChainReactionVecEnv(num_envs=1, opponent=None, max_moves=10**6, **dataclasses.asdict(rules))
    observations, game = envs.reset(), Game.start(rules)
    while True:
        check_view(game, game.player, observations[0], envs.env_method("action_masks")[0])
        move = rng.choice(game.legal())
        observations, rewards, dones, _ = envs.step(np.array([move]))
        game = game.play(move)
        assert rewards[0] == dones[0] == (game.winner is not None)
        game = Game.start(rules) if dones[0] else game
        yield 1


def through_aec(rules, rng):
    env, game = aec_env(rules, max_moves=10**6), Game.start(rules)
    env.reset()
    while game.winner is None:
        assert env.agent_selection == f"player_{game.player}"
        check_view(game, game.player, *env.last()[0].values())
        move = rng.choice(game.legal())
        env.step(move)
        game = game.play(move)
        yield 1
    assert env.rewards == {f"player_{game.winner}": 1, f"player_{1 - game.winner}": -1}


def fuzz(steps, seed=0):
    """Raise at the first difference. Return the steps taken through each interface."""
    rng = random.Random(seed)
    taken = dict.fromkeys([through_state, through_single, through_vector, through_sb3, through_aec], 0)
    while sum(taken.values()) < steps:
        size = rng.choice([rng.choice(EDGE_SIZES), *((rng.randint(2, top), rng.randint(2, top)) for top in (6, 9, 20))])
        rules, interface = Rules(rng.choice(["paper", "classic"]), *size), min(taken, key=taken.get)
        taken[interface] += sum(itertools.islice(interface(rules, rng), max(STEPS_A_TRIAL, 3 * rules.cells)))
    return {interface.__name__: count for interface, count in taken.items()}


if __name__ == "__main__":
    print("No difference in", fuzz(int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
