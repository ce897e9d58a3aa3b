"""`observation="features"`, and moves that are replaced when they are illegal."""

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
from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.aec import env as aec_env
from chain_reaction_env.game.observations import could_show
from chain_reaction_env.kernels.features import NAMES

boards = st.sampled_from([(2, 2), (2, 5), (3, 3), (4, 3), (5, 5), (5, 5), (6, 4)])


@given(variants, boards, st.floats(0, 3), seeds)
@example("paper", (8, 8), 2, 0)
@example("paper", (9, 8), 3, 1)
@example("classic", (9, 6), 2, 2)
@example("classic", (5, 13), 1.7, 3)
@pytest.mark.slow
def test_the_features_are_those_of_the_plain_reference(variant, size, fullness, seed):
    rules = Rules(variant, *size)
    played = random_moves(rules, round(fullness * rules.cells), seed)
    for moves in played, played[:-1]:
        game, expected = reference.Game.start(rules, moves), np.zeros((len(NAMES), rules.cells))
        for move in game.legal():
            for name, value in reference_features.features(game, move).items():
                expected[NAMES.index(name), move] = value
        seen = State.from_moves(rules, moves).observation(kind="features").reshape(expected.shape)
        assert [name for name, a, b in zip(NAMES, seen, expected, strict=True) if abs(a - b).max() > 1e-5] == []


@pytest.mark.parametrize("rules", ["paper-5x5", "classic-5x5", "classic-9x6", "paper-9x9"])
def test_the_features_turn_with_the_board_exactly_and_all_vary_within_a_small_range(rules):
    rules = Rules.parse(rules)
    games = [random_moves(rules, 10_000, seed) for seed in range(12)]
    positions = Positions.from_moves(rules, [game[:ply] for game in games for ply in range(len(game), -1, -7)])
    assert could_show("features", rules, positions.observations("features"))
    seen = positions.observations("features").reshape(len(positions), len(NAMES), -1)
    for k, sources in enumerate(rules.symmetries):
        assert np.array_equal(positions.transformed(k).observations("features").reshape(seen.shape), seen[..., sources])
    legal = seen.swapaxes(1, 2)[positions.masks() == 1]
    assert not seen.swapaxes(1, 2)[positions.masks() == 0].any()
    assert np.abs(legal).max() <= 16 and legal.std(axis=0).max() < 4
    assert all("rim_three_short" in NAMES[i] for i in np.flatnonzero(~legal.any(axis=0)))  # no classic cell is


def test_a_finished_game_has_no_features_from_either_side():
    state = State.from_moves("3x3", [4, 1, 4])
    assert not any(state.observation(seat, "features").any() for seat in range(2))


def test_the_docs_name_every_feature_in_its_place():
    text, named = (ROOT / "docs" / "environment.md").read_text(), {}
    for places, name in re.findall(r"^\| ([\d, ]+) \| `([\w*]+)` \|", text, re.M):
        kinds = {1: [""], 2: ["reply_my", "reply_their"], 4: ["move_my", "move_their", "reply_my", "reply_their"]}
        places = list(map(int, places.split(",")))
        named |= {place: name.replace("*", kind) for place, kind in zip(places, kinds[len(places)], strict=True)}
    assert named == dict(enumerate(NAMES))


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
    assert info["illegal_move"].tolist() == [True] * 2000 + [False] * 1000 and not terminated.any()
    assert set(played[2000:]) == {1} and envs.states[:50] == [start.play(move) for move in played[:50]]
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
    assert zoo.game_state.last_move == 6 and not any(zoo.terminations.values())
    assert not single.reset()[1]["illegal_move"]
