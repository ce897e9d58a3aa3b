"""Random steps through every interface, checked against the reference engine: python tests/fuzz.py [STEPS]"""

import dataclasses
import importlib.util
import itertools
import random
import sys

import gymnasium as gym
import numpy as np
import pytest
from helpers import EDGE_SIZES, ID
from reference import Party

from chain_reaction_env import BatchAgent, Rules, State, make_agent
from chain_reaction_env.aec import env as aec_env

STEPS_A_TRIAL = 400


def check_view(game, seat, observation, mask):
    assert np.array_equal(observation, game.observation(seat))
    assert np.flatnonzero(mask).tolist() == game.legal()


def gain(before, after, seat):
    return pytest.approx(after.totals[seat] - before.totals[seat], abs=1e-6)


def arguments(rules):
    return {"max_moves": 10**6, **dataclasses.asdict(rules)}


def through_state(rules, rng):
    state, game = State.initial(rules), Party.start(rules)
    while game.winner is None:
        assert tuple(zip(state.orbs.ravel().tolist(), state.owners.ravel().tolist(), strict=True)) == game.cells
        assert (state.player, state.legal_moves()) == (game.player, game.legal())
        move = rng.choice(game.legal())
        state, game = state.play(move), game.play(move)
        assert (state.winner, tuple(state.alive)) == (game.winner, game.alive)
        yield 1


def through_single(rules, rng):
    """The compiled random opponent must match one that is asked, whose moves the reference can follow."""
    replies, random_agent = [], make_agent("random")

    class Asked(BatchAgent):
        def select_moves(self, positions, noise):
            replies.extend(cells := random_agent.select_moves(positions, noise))
            return cells

    def followed(game):
        while replies:
            game = game.play(replies.pop(0))
        return game

    env, twin, seed = (
        gym.make(ID, **arguments(rules)),
        gym.make(ID, opponent=Asked(), **arguments(rules)),
        rng.getrandbits(32),
    )
    (observation, info), _ = env.reset(seed=seed), twin.reset(seed=seed)
    game, seat, terminated = followed(Party.start(rules)), info["seat"], False
    while not terminated:
        check_view(game, seat, observation, info["action_mask"])
        move, before = rng.choice(game.legal()), game
        (observation, reward, terminated, _, info), _ = env.step(move), twin.step(move)
        game = followed(game.play(move))
        assert (reward, terminated) == (gain(before, game, seat), game.winner is not None or seat not in game.alive)
        yield 1


def through_vector(rules, rng):
    envs = gym.make_vec(ID, 2, opponent=None, **arguments(rules))
    observations, info = envs.reset(seed=0)
    games = [Party.start(rules)] * 2
    while True:
        for game, observation, mask in zip(games, observations, info["action_mask"], strict=True):
            if game.winner is None:
                check_view(game, game.player, observation, mask)
        moves, before = [rng.choice(game.legal() or [0]) for game in games], games
        observations, rewards, terminated, _, info = envs.step(np.array(moves))
        games = [g.play(m) if g.winner is None else Party.start(rules) for g, m in zip(games, moves, strict=True)]
        assert terminated.tolist() == [game.winner is not None for game in games]
        assert rewards.tolist() == [gain(a, b, a.player) if b.plies else 0 for a, b in zip(before, games, strict=True)]
        yield 2


def through_sb3(rules, rng):
    from chain_reaction_env.sb3 import ChainReactionVecEnv

    envs = ChainReactionVecEnv(num_envs=1, seat=0, **arguments(rules))
    observations, game = envs.reset(), Party.start(rules)
    envs.env_method("play_both_sides", 10**9)
    while True:
        check_view(game, game.player, observations[0], envs.env_method("action_masks")[0])
        move, before = rng.choice(game.legal()), game
        observations, rewards, dones, _ = envs.step(np.array([move]))
        game = game.play(move)
        assert (rewards[0], dones[0]) == (gain(before, game, before.player), game.winner is not None)
        game = Party.start(rules) if dones[0] else game
        yield 1


def through_aec(rules, rng):
    env, game, totals = aec_env(rules, max_moves=10**6), Party.start(rules), [0] * rules.players
    env.reset()
    for agent in env.agent_iter():
        (seen, reward, terminated, *_), seat = env.last(), env.possible_agents.index(agent)
        totals[seat] += reward
        assert terminated == (game.winner is not None or seat not in game.alive)
        if terminated:
            env.step(None)
            continue
        assert seat == game.player
        assert len(env.agents) == len(game.alive)
        check_view(game, seat, *seen.values())
        env.step(move := rng.choice(game.legal()))
        game = game.play(move)
        yield 1
    assert totals == pytest.approx(game.totals)


def fuzz(steps, seed=0, tops=(6, 9, 20), surplus=("kept", "lost")):
    """Raise at the first difference. Half the games have two players. Return the steps through each interface."""
    rng, interfaces = random.Random(seed), [through_state, through_single, through_vector, through_aec]
    taken = dict.fromkeys(interfaces + [through_sb3] * bool(importlib.util.find_spec("stable_baselines3")), 0)
    while sum(taken.values()) < steps:
        size = rng.choice([rng.choice(EDGE_SIZES), *((rng.randint(2, top), rng.randint(2, top)) for top in tops)])
        players = rng.choice([2, rng.randint(3, min(8, size[0] * size[1]))])
        rules = Rules(rng.choice(["paper", "classic"]), *size, players, rng.choice(surplus))
        interface = min(taken, key=taken.get)
        taken[interface] += sum(itertools.islice(interface(rules, rng), max(STEPS_A_TRIAL, 3 * rules.cells)))
    return {interface.__name__: count for interface, count in taken.items()}


if __name__ == "__main__":
    print("No difference in", fuzz(int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
