"""Observations of positions, the way back from them, and symmetries."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from helpers import ID

from chain_reaction_env import Positions, Rules
from chain_reaction_env.game.observations import KINDS


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rules", [Rules.paper(), Rules.classic(3, 4), Rules.classic(9, 8)], ids=str)
def test_states_and_positions_observe_as_the_environment_does(kind, rules):
    envs = gym.make_vec(ID, 5, observation=kind, opponent=None, **dataclasses.asdict(rules))
    seen, info = envs.reset(seed=0)
    for _ in range(30):
        seen, *_, info = envs.step((info["action_mask"] * np.random.default_rng(0).random((5, rules.cells))).argmax(1))
        positions = Positions.of(envs.states)
        assert seen in envs.observation_space and positions.observations(kind).dtype == seen.dtype
        assert np.array_equal(positions.observations(kind), seen)
        assert np.array_equal([state.observation(kind=kind.upper()) for state in positions], seen)


def test_a_kind_that_the_rules_cannot_have_is_refused():
    with pytest.raises(ValueError, match="'planes', 'board'"):
        Positions.initial("5x5", 1).observations("pixels")
    with pytest.raises(ValueError, match="two players only"):
        Positions.initial("5x5-3p", 1)[0].observation(kind="board")
