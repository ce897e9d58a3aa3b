import dataclasses
import functools
import pickle
import typing
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pytest
from fuzz_jax import fuzz_jax, perft_jax
from helpers import for_release, rules_of, vectors
from pgx.experimental import auto_reset

from chain_reaction_env import IDS, Book, Positions, Rules, State, make_agent
from chain_reaction_env.jax import make


@functools.cache
def compiled(rules, **arguments):
    env = make(**dataclasses.asdict(rules), **arguments)
    return env, jax.jit(env.init)(jax.random.key(0)), jax.jit(env.step)


def after(moves, rules=IDS["ChainReaction-5x5"], **arguments):
    _, state, step = compiled(rules, **arguments)
    for move in moves:
        state = step(state, move)
    return state


@pytest.mark.parametrize("vector", vectors("games"))
@pytest.mark.slow
def test_recorded_games(vector):
    env, state, step = compiled(rules_of(vector))
    first = int(state.current_player)
    for ply, move in enumerate(vector["moves"], 1):
        assert state.legal_action_mask[move]
        assert not state.terminated
        state = step(state, move)
        if board := vector["boards"].get(str(ply)):
            assert env.positions(state)[0].board.ravel().tolist() == board
    by_seat = {None: [0, 0], 0: [1, -1], 1: [-1, 1]}[vector["winner"]]
    assert [state.rewards[first], state.rewards[1 - first]] == by_seat


@pytest.mark.parametrize("vector", vectors("perft"), ids=lambda vector: str(rules_of(vector)))
@pytest.mark.slow
def test_perft(vector):
    """As deep as 20,000 different positions allow. `python tests/fuzz_jax.py` goes all the way."""
    assert len(counts := perft_jax(rules_of(vector), len(vector["counts"]), 20_000)) >= 3
    assert counts == vector["counts"][: len(counts)]


@pytest.mark.parametrize(
    "rules", [*IDS, for_release("classic-15x10"), "paper-4x8", "paper-5x5-lost", "classic-9x8-lost"]
)
@pytest.mark.slow
def test_random_games_match_positions(rules):
    assert fuzz_jax(Rules.parse(rules), 70_000) > 20


def test_it_passes_pgxs_own_checks(monkeypatch):
    env = make(start="balanced", max_moves=40)
    monkeypatch.setattr("pgx._src.api_test.EnvId", typing.Literal[env.id])  # it knows only pgx's own games
    # Its own sampler fails on a single game, of any environment, with the JAX of today.
    monkeypatch.setattr("pgx._src.api_test.act_randomly", lambda key, mask: jax.random.categorical(key, jnp.log(mask)))
    pgx.api_test(env, 3, use_key=False)
    assert (env.num_actions, env.observation_shape) == (25, (5, 5, 7))


@pytest.mark.parametrize("action", [1, -1, 25, 32, 10**6])
def test_an_illegal_move_loses_and_a_finished_game_stays(action):
    before, lost = after([0, 24]), after([0, 24, action])
    assert lost.terminated
    assert not lost.truncated
    assert lost.legal_action_mask.all()
    assert (lost.rewards[before.current_player], lost.rewards.sum()) == (-1, 0)
    later = after([0, 24, action, 24, 99])
    assert later.terminated
    assert not later.rewards.any()
    assert (later.observation == lost.observation).all()


def test_the_move_limit_is_a_draw_unless_the_last_move_wins():
    assert not after([0, 24, 0], max_moves=4).terminated
    drawn, won = after([0, 24, 0, 24], max_moves=4), after([0, 1, 0], max_moves=3)
    assert drawn.terminated
    assert drawn.truncated
    assert not drawn.rewards.any()
    assert won.terminated
    assert not won.truncated
    assert won.rewards.any()


def test_plain_seeds_give_either_id_the_first_move():
    firsts = jax.vmap(lambda seed: make().init(jax.random.key(seed)).current_player)(10 * jnp.arange(400))
    assert 0.4 < firsts.mean() < 0.6


def test_it_runs_under_strict_promotion_and_flax_can_save_a_state():
    serialization = pytest.importorskip("flax.serialization")
    env = make("ChainReactionClassic-9x6", start="balanced")
    with jax.numpy_dtype_promotion("strict"):
        jax.eval_shape(lambda key: env.step(env.init(key), 0), jax.random.key(0))
    env = make()
    restored = serialization.from_bytes(after([]), serialization.to_bytes(after([12])))
    assert env.positions(restored)[0] == State.from_moves("5x5", [12])


@pytest.mark.parametrize("kind", ["board", "features-v2"])
def test_it_shows_the_other_kinds_of_observation(kind):
    expected = State.from_moves("5x5", [0, 24, 0]).observation(kind=kind)
    seen = after([0, 24, 0], observation=kind).observation
    np.testing.assert_array_equal(seen, expected if kind == "board" else expected.transpose(1, 2, 0))


def test_either_id_moves_first_and_each_can_observe():
    env = make()
    assert 0.45 < jax.vmap(env.init)(jax.random.split(jax.random.PRNGKey(0), 2000)).current_player.mean() < 0.55
    state, expected = after([0, 24, 0]), State.from_moves("5x5", [0, 24, 0]).observation(seat=0)
    with pytest.deprecated_call():
        assert (env.observe(state, 1 - state.current_player) == expected.transpose(1, 2, 0)).all()


@pytest.mark.slow
def test_balanced_games_start_from_the_training_part_under_scan_and_suit_other_agents():
    env, book = make(start="balanced", max_moves=1), Book.shipped("5x5").positions("training")
    keys = jax.random.split(jax.random.key(1), (11, 100))

    def restart(states, keys):
        return (jax.vmap(auto_reset(env.step, env.init))(states, states.legal_action_mask.argmax(1), keys),) * 2

    met = env.positions(jax.lax.scan(restart, jax.vmap(env.init)(keys[0]), keys[1:])[1])
    assert len(set(met)) > 900
    assert {(s, s.last_move) for s in met} <= {(s, s.last_move) for s in book}
    assert met.accepts(make_agent("minimax:depth=2").select_moves(met, np.zeros(1000, np.uint64))).all()


def test_it_takes_given_starts_works_in_64_bit_mode_and_draws_itself(request):
    start = State.from_moves("classic-3x3", [0, 8, 0])
    jax.config.update("jax_enable_x64", True)
    request.addfinalizer(lambda: jax.config.update("jax_enable_x64", False))
    env = make(variant="classic", rows=3, cols=3, start=[start])
    states = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(0), 2))
    states = jax.jit(jax.vmap(env.step))(states, jnp.array([8, 4]))
    assert list(env.positions(states)) == list(Positions.of([start.play(8), start.play(4)]))
    assert len(ElementTree.fromstring(states.to_svg())) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env_id": "connect_four"}, "ChainReaction-7x7"),
        ({"players": 3}, "two players only"),
        ({"rows": 21}, "from 2 to 20"),
        ({"max_moves": 0}, "max_moves"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        make(**arguments)


def test_a_pickled_environment_plays_on_alike():
    env = make(rows=3, cols=3)
    state = env.init(jax.random.key(0))
    assert (pickle.loads(pickle.dumps(env)).step(state, 4).observation == env.step(state, 4).observation).all()
