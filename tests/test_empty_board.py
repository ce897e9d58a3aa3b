"""Training from every part of a game, and being told how a policy does from the empty board."""

import collections
import json
import math
import warnings

import gymnasium as gym
import numpy as np
import pytest
from helpers import ID, first_legal

from chain_reaction_agents import Game, LearningCurve, MatchResult, dataset, evaluate
from chain_reaction_agents.learning.curves.plotting import bands
from chain_reaction_agents.learning.settings import make_settings
from chain_reaction_env import IDS, Book, PolicyAgent, Positions, Rules, make_agent
from chain_reaction_env.aec import env as aec_env


@pytest.mark.parametrize("rules", IDS.values(), ids=str)
def test_mixed_starts_are_the_training_openings_their_beginnings_and_empty_boards(rules):
    book = Book.shipped(rules)
    openings = book.mixed_openings()
    beginnings = {opening[:length] for opening in book.training for length in range(len(opening) + 1)}
    lengths = collections.Counter(map(len, openings))
    assert set(book.training) <= set(openings) <= beginnings
    assert lengths[0] == 0.2 * len(openings)
    assert min(lengths[plies] for plies in range(1, 14)) > 200
    met = set(book.mixed().canonical()) & set(book.positions("evaluation").canonical())
    assert len(met) < 0.002 * len(book.evaluation)


def starts_of(interface):
    if interface == "vector":
        envs = gym.make_vec(ID, 300, start="mixed", opponent=None)
        envs.reset(seed=0)
        return envs.positions
    if interface == "jax":
        jax = pytest.importorskip("jax")
        from chain_reaction_env.jax import make

        env = make(start="mixed")
        return env.positions(jax.vmap(env.init)(jax.random.split(jax.random.key(0), 300)))
    if interface == "dataset":
        data = dataset("random", games=300, start="mixed")
        return Positions.from_observations("5x5", data.observations[np.unique(data.games, return_index=True)[1]])
    env = gym.make(ID, start=" Mixed", opponent=None) if interface == "single" else aec_env(start="mixed")
    states = []
    for seed in range(300):
        env.reset(seed=seed)
        states.append(env.state if interface == "single" else env.game_state)
    return Positions.of(states)


@pytest.mark.parametrize("interface", ["single", "vector", "pettingzoo", "jax", "dataset"])
def test_every_interface_starts_from_the_mix(interface):
    starts = starts_of(interface)
    assert set(starts.canonical()) <= set(Book.shipped("5x5").mixed().canonical())
    assert 0.12 < np.mean(~starts.boards().any(axis=1)) < 0.28
    assert len(set(starts.canonical())) > 200


def result_of(*by_seat):
    """From each seat's games as (a name for the game, whether it is won)."""
    games = [
        Game(Rules.paper(), ("a", "b"), (name,), "won", seat if won else 1 - seat, number=2 * number + seat)
        for seat, outcomes in enumerate(by_seat)
        for number, (name, won) in enumerate(outcomes)
    ]
    return MatchResult(("a", "b"), Rules.paper(), 0, games)


def test_a_repeated_game_counts_in_the_empty_score_and_does_not_narrow_its_interval():
    once, repeated = (result_of([(0, False)] * times, [(1, True)] * times) for times in (1, 500))
    assert once.empty_score == repeated.empty_score == 0.5
    assert once.empty_interval == pytest.approx(repeated.empty_interval)
    assert np.diff(once.empty_interval) > 0.9
    assert result_of([(0, True)] * 9 + [(1, False)], [(2, False)] * 10).empty_score == 0.45


@pytest.mark.parametrize(("first", "second", "kinds"), [(0.1, 0.9, 10**9), (0.5, 1, 10**9), (0.3, 0.7, 6)])
def test_the_empty_interval_covers_the_truth(first, second, kinds):
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        drawn = rng.integers(kinds, size=(2, 40))
        wins = drawn < np.array([[first], [second]]) * kinds
        truth = np.mean([math.ceil(share * kinds) / kinds for share in (first, second)])
        low, high = result_of(*(zip(*seat, strict=True) for seat in zip(drawn, wins, strict=True))).empty_interval
        covered.append(low <= truth <= high)
    assert np.mean(covered) >= 0.93
    assert high - low < (0.3 if kinds > 6 else 0.8)


def test_the_report_gives_both_scores_first_and_says_when_the_opening_is_the_weakness():
    class CornerFirst:
        strong = make_agent("value:depth=1", seed=0)

        def select_move(self, state):
            return state.legal_moves()[0] if state.orbs.sum() <= 3 else self.strong.select_move(state)

    sound, weak = (evaluate(agent, games=100, part="validation") for agent in ("value:depth=1", CornerFirst()))
    assert sound.empty_score == np.mean([tally.win_rate for tally in sound.empty_board])
    assert f"From the empty board  {sound.empty_score:.1%} (95%" in str(sound).splitlines()[2]
    assert 'start="mixed"' in str(weak)
    assert 'start="mixed"' not in str(sound)
    assert sound.to_dict()["empty_interval"] == list(sound.empty_interval)
    none = evaluate("random", games=2, empty_games=0)
    assert math.isnan(none.empty_score)
    assert "empty board" not in str(none)
    assert json.loads(json.dumps(none.to_dict(), allow_nan=False))["empty_score"] is None


def test_only_a_hopeless_policy_on_planes_is_pointed_to_the_recipe():
    def is_pointed(agent, opponent="minimax"):
        return "README" in str(evaluate(agent, opponent, 20, empty_games=0))

    assert is_pointed(first_legal)
    assert is_pointed(PolicyAgent(lambda planes: planes[:, 0]))
    assert not is_pointed(PolicyAgent(lambda seen: seen[:, 0], "features-v2"))
    assert not is_pointed("random")
    assert not is_pointed("ppo", "random")


def test_a_curve_keeps_the_score_from_the_empty_board(tmp_path):
    point = LearningCurve(tmp_path, "mine").measure(1, "value:depth=1")
    assert 0.5 < point["empty_low"] < point["empty_score"] < point["empty_high"]
    assert bands([tmp_path], measure="empty_score")[0].mean.tolist() == [point["empty_score"]]
    with pytest.raises(ValueError, match="measure must be one of"):
        bands([tmp_path], measure="empty")


@pytest.mark.parametrize("games", [None, 64])
@pytest.mark.parametrize(("masked", "illegal_move", "warned"), [(0, "forfeit", 1), (1, "forfeit", 0), (0, "random", 0)])
def test_a_learner_without_masks_is_warned_once(games, masked, illegal_move, warned):
    env = gym.make_vec(ID, games or 1, None if games else "sync", illegal_move=illegal_move)
    env.action_space.seed(0)
    info = env.reset(seed=0)[1]
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        for _ in range(1500):
            info = env.step(info["action_mask"].argmax(axis=1) if masked else env.action_space.sample())[-1]
    messages = [str(each.message) for each in said]
    assert len(messages) == warned
    assert all("mask" in text and 'illegal_move="random"' in text for text in messages)


def test_long_chaotic_games_are_given_up_only_among_many():
    def decided(**given):
        return make_settings("ladder", **given).decided

    assert decided(rules="classic-9x6", steps=75_000) == decided(rules="classic-9x6", games=64) == 1
    assert decided(rules="classic-9x6", minutes=3) == decided(steps=75_000) < 1


def test_a_small_budget_gets_small_batches_unless_they_are_given():
    small, large = (make_settings("ladder", rules="classic-9x6", steps=steps) for steps in (75_000, 10**7))
    assert 75_000 / small.batch > 500
    assert large.batch >= 4 * small.batch
    assert make_settings("ladder", minutes=0.1).batch < make_settings("ladder").batch
    assert make_settings("ladder", steps=75_000, batch=999).batch == 999
