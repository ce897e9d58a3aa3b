"""Observations of positions, the way back from them, and symmetries."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from helpers import ID, for_release, seeds, sizes, variants
from hypothesis import given
from hypothesis import strategies as st

from chain_reaction_env import Positions, Rules
from chain_reaction_env.game.observations import KINDS

any_players = st.builds(
    lambda v, size, players: Rules(v, *size, min(players, size[0] * size[1])),
    variants,
    sizes,
    st.sampled_from([2, 2, 3, 8]),
)


def random_games(rules, seed, games=6):
    """Each ply's unfinished positions and the moves played there, from the empty board on."""
    rng, positions = np.random.default_rng(seed), Positions.initial(rules, games)
    for _ in range(50):
        moves = (positions.masks() * (1 + rng.random((len(positions), rules.cells)))).argmax(axis=1)
        yield positions, moves
        positions = positions.play(moves)
        positions = positions.take(~positions.over())


def facts(positions):
    return [(state, state.last_move, state.winner, state.alive) for state in positions]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rules", [Rules.paper(), Rules.classic(3, 4), for_release(Rules.classic(9, 8))], ids=str)
def test_states_and_positions_observe_as_the_environment_does(kind, rules):
    envs = gym.make_vec(ID, 5, observation=kind, opponent=None, **dataclasses.asdict(rules))
    seen, info = envs.reset(seed=0)
    for _ in range(30):
        seen, *_, info = envs.step((info["action_mask"] * np.random.default_rng(0).random((5, rules.cells))).argmax(1))
        positions = Positions.of(envs.states)
        assert seen in envs.observation_space
        assert positions.observations(kind).dtype == seen.dtype
        assert np.array_equal(positions.observations(kind), seen)
        assert np.array_equal([state.observation(kind=kind.upper()) for state in positions], seen)


def test_a_kind_that_the_rules_cannot_have_is_refused():
    with pytest.raises(ValueError, match="'planes', 'board'"):
        Positions.initial("5x5", 1).observations("pixels")
    with pytest.raises(ValueError, match="two players only"):
        Positions.initial("5x5-3p", 1)[0].observation(kind="board")


@given(any_players, seeds)
def test_a_symmetry_commutes_with_play(rules, seed):
    rng = np.random.default_rng(seed)
    for positions, moves in random_games(rules, seed):
        for k in rng.integers(len(rules.symmetries)), rng.integers(len(rules.symmetries), size=len(positions)):
            images, after = positions.transformed(k), positions.play(moves)
            assert facts(images.play(rules.transform_moves(moves, k))) == facts(after.transformed(k))
            sources = np.broadcast_to(rules.symmetries[k], (len(positions), rules.cells))
            for view in Positions.boards, Positions.owners:
                assert np.array_equal(view(images), np.take_along_axis(view(positions), sources, axis=1))


@given(any_players, seeds)
def test_observations_lead_back_to_positions_that_play_on_alike(rules, seed):
    for positions, moves in random_games(rules, seed):
        after = positions.play(moves)
        for kind in ("planes", "board")[: 1 + (rules.players == 2)]:
            back = Positions.from_observations(rules, positions.observations(kind))
            assert np.array_equal(back.observations(), positions.observations())
            assert np.array_equal(back.masks(), positions.masks())
            assert np.array_equal(back.alive().sum(axis=1), positions.alive().sum(axis=1))
            assert np.array_equal(back.play(moves).observations(), after.observations())
            assert np.array_equal(Positions.from_observations(rules, after.observations(kind)).over(), after.over())


def test_observations_may_be_flat_floats():
    positions = Positions.from_moves("7x7", [[3, 9, 3], [5], []])
    for seen in positions.observations().reshape(3, -1).tolist(), positions.observations("board").astype(float):
        assert np.array_equal(Positions.from_observations("7x7", seen).boards(), positions.boards())


GAME = Positions.from_moves("5x5", [[0, 9]])


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: Positions.from_observations("5x5", GAME.observations()[0]), "a batch is needed"),
        (lambda: Positions.from_observations("7x7", GAME.observations()), r"planes of shape \(7, 7, 7\)"),
        (lambda: Positions.from_observations("classic-5x5", GAME.observations()), "check the rules"),
        (lambda: Positions.from_observations("classic-5x5", GAME.observations("board")), "check the rules"),
        (lambda: Positions.from_observations("5x5", GAME.observations("board") / 2), "normalising"),
        (lambda: GAME.transformed(8), "from 0 to 7"),
        (lambda: GAME.transformed([0, 1]), "one for each"),
        (lambda: Rules.classic().transform_moves([0], 4), "from 0 to 3"),
        (lambda: Rules.paper().transform_moves([-1], 0), "from 0 to 24"),
    ],
)
def test_what_cannot_be_read_or_turned_is_refused(use, message):
    with pytest.raises(ValueError, match=message):
        use()


def test_a_vector_environments_positions_are_its_games_and_stay_as_they_are():
    from chain_reaction_env.sb3 import ChainReactionVecEnv

    for envs in gym.make_vec(ID, 4, start="balanced"), ChainReactionVecEnv(ID, 4, start="balanced"):
        envs.reset()
        held, states = envs.unwrapped.positions, envs.get_attr("state")
        envs.step(held.masks().argmax(axis=1))
        assert facts(held) == facts(states) != facts(envs.unwrapped.positions) == facts(envs.get_attr("state"))


@pytest.mark.parametrize(
    ("cells", "player"),
    [([8, -1], 0), ([4, -1], 0), ([1.5, -1], 0), ([1, 1], 0), ([1, -1], 2), ([1, -1], -1), ([1, -1], 0.5)],
)
def test_from_boards_refuses_what_no_game_has(cells, player):
    with pytest.raises(ValueError, match=r"board|players"):
        Positions.from_boards("5x5", [cells + [0] * 23], [player])


@given(variants, sizes, seeds)
def test_from_boards_takes_whatever_a_game_has(variant, size, seed):
    rules = Rules(variant, *size)
    for positions, moves in random_games(rules, seed):
        for some in positions, positions.play(moves):
            assert list(Positions.from_boards(rules, some.boards(), some.players)) == list(some)
