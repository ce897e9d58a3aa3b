"""The features, and moves that are replaced when they are illegal."""

import re

import gymnasium as gym
import numpy as np
import pytest
import reference
import reference_features
from helpers import ID, ROOT, random_moves, seeds, variants
from hypothesis import example, given
from hypothesis import strategies as st

from chain_reaction_agents import dataset
from chain_reaction_env import Positions, Rules, State, feature_names, make_agent
from chain_reaction_env.aec import env as aec_env
from chain_reaction_env.game.observations import could_show

NAMES = feature_names("features-v2")
boards = st.sampled_from([(2, 2), (2, 5), (3, 3), (4, 3), (5, 5), (5, 5), (6, 4)])


@given(variants, boards, st.floats(0, 3), seeds)
@example("paper", (8, 8), 2, 0)
@example("paper", (9, 8), 3, 1)
@example("classic", (9, 6), 2, 2)
@example("classic", (5, 13), 1.7, 3)
@pytest.mark.parametrize("surplus", ["kept", "lost"])
@pytest.mark.slow
def test_the_features_are_those_of_the_plain_reference(surplus, variant, size, fullness, seed):
    rules = Rules(variant, *size, surplus=surplus)
    played = random_moves(rules, round(fullness * rules.cells), seed)
    for moves in played, played[:-1]:
        game, expected = reference.Game.start(rules, moves), np.zeros((len(NAMES), rules.cells))
        for move in game.legal():
            for name, value in (
                reference_features.features(game, move) | reference_features.surroundings(game, move)
            ).items():
                expected[NAMES.index(name), move] = value
        expected[NAMES.index("board")] = game.sign * np.array(game.board)
        state = State.from_moves(rules, moves)
        assert np.array_equal(state.observation(kind="features"), state.observation(kind="features-v2")[:87])
        seen = state.observation(kind="features-v2").reshape(expected.shape)
        assert [name for name, a, b in zip(NAMES, seen, expected, strict=True) if abs(a - b).max() > 1e-5] == []


@pytest.mark.parametrize("rules", ["paper-5x5", "classic-5x5", "classic-9x6", "paper-9x9"])
def test_the_features_turn_with_the_board_exactly_and_all_vary_within_a_small_range(rules):
    rules = Rules.parse(rules)
    games = [random_moves(rules, 10_000, seed) for seed in range(12)]
    positions = Positions.from_moves(rules, [game[:ply] for game in games for ply in range(len(game), -1, -7)])
    assert all(could_show(kind, rules, positions.observations(kind)) for kind in ("features", "features-v2"))
    seen = positions.observations("features-v2").reshape(len(positions), len(NAMES), -1)
    for k, sources in enumerate(rules.symmetries):
        assert np.array_equal(
            positions.transformed(k).observations("features-v2").reshape(seen.shape), seen[..., sources]
        )
    legal = seen.swapaxes(1, 2)[positions.masks() == 1]
    assert not seen.swapaxes(1, 2)[positions.masks() == 0][:, :-1].any()
    assert np.abs(legal).max() <= 16
    assert legal.std(axis=0).max() < 4
    assert all("rim_three_short" in NAMES[i] for i in np.flatnonzero(~legal.any(axis=0)))  # no classic cell is


@given(variants, st.sampled_from([(2, 2), (3, 7), (5, 5), (8, 8), (9, 8), (11, 11)]), st.floats(0.5, 1), seeds)
def test_the_features_of_crowded_boards_keep_their_bounds_and_their_symmetry(variant, size, loaded, seed):
    rules, rng = Rules(variant, *size), np.random.default_rng(seed)
    orbs = rules.critical_mass.ravel() - 1 - (rng.random((8, rules.cells)) > loaded)
    boards = orbs * np.where(rng.random(orbs.shape) < 0.9, 1, -1)
    boards[:, [0, -1]] = 1, -1
    positions = Positions.from_boards(rules, boards, np.zeros(8))
    for kind in "features", "features-v2":
        space = gym.make(ID, variant=variant, rows=size[0], cols=size[1], observation=kind).observation_space
        assert all(map(space.contains, positions.observations(kind)))
        assert space.high.max() == 16
    seen, k = positions.observations("features-v2").reshape(8, len(NAMES), -1), seed % len(rules.symmetries)
    turned = positions.transformed(k).observations("features-v2")
    assert np.array_equal(turned.reshape(seen.shape), seen[..., rules.symmetries[k]])


def test_a_reply_that_takes_nearly_the_whole_board_is_held_to_the_bound():
    board = np.full((11, 11), 3)
    board[0, 0], board[-3:], board[-1, -1] = -3, 0, 1
    seen = Positions.from_boards("11x11", [board.ravel()], [0]).observations("features")
    assert seen[0, NAMES.index("reply_takes"), -1, -1] == seen.max() == 16


@given(variants, st.sampled_from([(2, 2), (5, 5), (9, 6), (9, 8)]), st.floats(0, 9), seeds)
def test_features_v2_give_their_position_back_and_nothing_else_passes_for_them(variant, size, fullness, seed):
    rules = Rules(variant, *size)
    positions = Positions.from_moves(rules, [random_moves(rules, round(fullness * rules.cells), seed)]).children()[0]
    seen = positions.observations("features-v2")
    assert np.array_equal(seen[:, -1], positions.observations("board"))
    for stored in seen, seen.reshape(len(seen), -1):
        assert np.array_equal(Positions.from_observations(rules, stored).observations("features-v2"), seen)
    seen[0, seed % (len(NAMES) - 1), 0, 0] += 0.25
    with pytest.raises(ValueError, match="cannot show these"):
        Positions.from_observations(rules, seen)


def own_features(state):
    return {
        move: state.observation(kind="features-v2").reshape(-1, 25)[:, move].tobytes() for move in state.legal_moves()
    }


def test_a_moves_own_features_tell_the_first_moves_and_the_winning_replies_apart():
    empty = State.initial("5x5")
    assert len(set(own_features(empty).values())) == 6
    for first in range(25):
        state = empty.play(first)
        winning, seen = make_agent("perfect").select_move(state), own_features(state)
        alike = [move for move in seen if seen[move] == seen[winning]]
        assert len(set(Positions.of([state.play(move) for move in alike]).canonical())) == 1


def test_a_finished_game_has_no_features_from_either_side():
    state = State.from_moves("3x3", [4, 1, 4])
    assert not any(state.observation(seat, "features").any() for seat in range(2))


def test_the_docs_name_every_feature_in_its_place():
    text, named = (ROOT / "docs" / "features.md").read_text(), {}
    for places, name in re.findall(r"^\| ([\d, ]+) \| `([\w*]+)` \|", text, re.M):
        kinds = {1: [""], 2: ["reply_my", "reply_their"], 4: ["move_my", "move_their", "reply_my", "reply_their"]}
        if int(places.split(",")[0]) >= 87 and "*" in name:
            kinds = {4: ["beside", "diagonal", "two_away", "outer"]}
        places = list(map(int, places.split(",")))
        named |= {place: name.replace("*", kind) for place, kind in zip(places, kinds[len(places)], strict=True)}
    assert named == dict(enumerate(NAMES))
    assert feature_names("features") == NAMES[:87]


def test_pettingzoo_and_datasets_give_features_and_more_players_are_refused():
    env = aec_env(observation="features", start="balanced")
    env.reset(seed=0)
    for seat, agent in enumerate(env.agents):
        assert np.array_equal(env.observe(agent)["observation"], env.game_state.observation(seat, "features"))
    features, planes = (dataset("random", games=2, observation=kind).observations for kind in ("features", "planes"))
    assert np.array_equal(features, Positions.from_observations("5x5", planes).observations("features"))
    with pytest.raises(ValueError, match='observation="features" is for two players only'):
        gym.make(ID, observation="features", players=3)


@pytest.mark.parametrize("players", [2, 3])
def test_an_illegal_move_is_replaced_by_a_uniform_legal_one(players):
    start = State.from_moves(Rules.classic(2, 3, players), [0, 5, 2][:players])
    arguments = {"variant": "classic", "rows": 2, "cols": 3, "players": players, "start": [start], "opponent": None}
    envs = gym.make_vec(ID, 3000, illegal_move="random", **arguments)
    envs.reset(seed=0)
    *_, terminated, _, info = envs.step(np.where(np.arange(3000) < 2000, 5, 1))
    played, legal = envs.positions.last_moves, start.legal_moves()
    assert info["illegal_move"].tolist() == [True] * 2000 + [False] * 1000
    assert not terminated.any()
    assert set(played[2000:]) == {1}
    assert envs.states[:50] == [start.play(move) for move in played[:50]]
    np.testing.assert_allclose(np.bincount(played[:2000])[legal], 2000 / len(legal), rtol=0.15)
    assert not envs.step(info["action_mask"].argmax(axis=1))[-1]["illegal_move"].any()


def test_every_interface_reports_a_replaced_move():
    from chain_reaction_env.sb3 import ChainReactionVecEnv

    arguments = {"illegal_move": "random", "start": [State.from_moves("5x5", [6, 18])]}
    single, zoo = gym.make(ID, seat=0, **arguments), aec_env(**arguments)
    baselines = ChainReactionVecEnv(ID, 2, seat=0, **arguments)
    for env in single, zoo, baselines:
        env.reset()
    zoo.step(0)
    infos = single.step(0)[-1], zoo.infos["player_0"], *baselines.step(np.array([0, 6]))[-1]
    assert [bool(info["illegal_move"]) for info in infos] == [True, True, True, False]
    assert zoo.game_state.last_move == 6
    assert not any(zoo.terminations.values())
    assert not single.reset()[1]["illegal_move"]
