import functools
import tracemalloc

import numpy as np
import pytest
import reference
from helpers import for_release, random_moves

from chain_reaction_agents import TreeSearchAgent, evaluate, tree_search
from chain_reaction_agents.kernels.gumbel import draw_gumbels
from chain_reaction_env import Positions, Rules


def arbitrary(positions):
    """Logits and values that depend on the position alone, and never tie."""
    weights = np.random.default_rng(0).normal(size=(positions.rules.cells, positions.rules.cells + 2))
    mixed = np.sin(positions.boards() @ weights + weights[0])
    return (2 * mixed[:, 2:]).astype(np.float32), (0.9 * mixed[:, 0]).astype(np.float32)


def orb_lead(positions):
    return np.zeros((len(positions), positions.rules.cells)), np.tanh(positions.boards().sum(axis=1) / 8)


def some_positions(rules, count=40):
    return Positions.from_moves(rules, [random_moves(rules, seed, seed) for seed in range(count)])


def by_mctx(positions, simulations, gumbels, considered, value_scale, rescale):
    """DeepMind's search on our rules. A win is a reward of 1, after which nothing counts."""
    jax, mctx = pytest.importorskip("jax"), pytest.importorskip("mctx")
    rules, count = positions.rules, len(positions)

    def answers(positions):
        logits, values = arbitrary(positions)
        return np.where(positions.masks(), logits, np.float32(-1e30)), values

    def step(boards, cells):
        before = Positions.from_boards(rules, np.asarray(boards), np.zeros(count))
        going, after = ~before.over(), before[:]
        after.put(going, before.take(going).play(np.asarray(cells)[going]))
        return after.boards(), np.float32(after.over() & going), -np.float32(~after.over()), *answers(after)

    def recurrent(_, __, cells, boards):
        shapes = [jax.ShapeDtypeStruct(a.shape, a.dtype) for a in step(positions.boards(), positions.masks().argmax(1))]
        boards, *outputs = jax.pure_callback(step, shapes, boards, cells)
        return mctx.RecurrentFnOutput(
            **dict(zip(("reward", "discount", "prior_logits", "value"), outputs, strict=True))
        ), boards

    logits, values = answers(positions)
    root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=positions.boards())
    transform = functools.partial(
        mctx.qtransform_completed_by_mix_value, value_scale=value_scale, rescale_values=rescale
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax.random, "gumbel", lambda *_, **__: np.float32(gumbels))
        return mctx.gumbel_muzero_policy(
            (), jax.random.key(0), root, recurrent, simulations, jax.numpy.array(positions.masks() == 0),
            qtransform=transform, max_num_considered_actions=considered,
        )  # fmt: skip


@pytest.mark.parametrize(
    ("rules", "simulations", "explores", "settings"),
    [
        ("paper-5x5", 64, False, {"considered": 16, "value_scale": 0.1, "rescale": True}),
        ("classic-3x3", 37, True, {"considered": 5, "value_scale": 0.2, "rescale": False}),
        for_release("classic-5x13", 20, True, {"considered": 16, "value_scale": 0.1, "rescale": True}),
    ],
)
@pytest.mark.slow
def test_the_search_is_that_of_mctx(rules, simulations, explores, settings):
    positions = some_positions(Rules.parse(rules))
    noise, gumbels = np.arange(len(positions), dtype=np.uint64), np.zeros(positions.masks().shape)
    if explores:
        draw_gumbels(noise, gumbels)
    ours = tree_search(positions, arbitrary, simulations, noise if explores else None, **settings)
    theirs = by_mctx(positions, simulations, gumbels, **settings)
    assert np.array_equal(ours.visits, theirs.search_tree.summary().visit_counts)
    assert np.array_equal(ours.moves, theirs.action)
    np.testing.assert_allclose(ours.policy, theirs.action_weights, atol=1e-3)
    np.testing.assert_allclose(ours.values, theirs.search_tree.summary().value, atol=1e-5)


def test_without_simulations_noise_samples_the_evaluators_policy():
    positions = Positions.initial("3x3", 20_000)
    found = tree_search(positions, arbitrary, 0, np.arange(20_000, dtype=np.uint64))
    odds = np.exp(arbitrary(positions[:1])[0][0])
    assert np.bincount(found.moves) / 20_000 == pytest.approx(odds / odds.sum(), abs=0.012)


def test_the_evaluator_gets_only_unfinished_positions_of_real_games():
    [root] = roots = Positions.from_moves("classic-2x3", [[0, 5]])
    reachable, asked = reference.winners(reference.Game.start(root.rules, [0, 5])), []
    tree_search(roots, lambda positions: asked.extend(positions) or arbitrary(positions), 200)
    assert 20 < len(asked) < 200
    assert all(state.last_move is not None for state in asked)
    assert all(reference.Game("classic", 2, 3, tuple(s.board.ravel().tolist()), s.player) in reachable for s in asked)


def test_no_result_depends_on_the_batch_and_memory_grows_as_games_times_simulations(monkeypatch):
    positions = some_positions(Rules.paper())
    noise = np.arange(40, dtype=np.uint64)

    def peak(games, simulations):
        tracemalloc.start()
        tree_search(Positions.initial("5x5", games), orb_lead, simulations)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    whole = tree_search(positions, orb_lead, 32, noise)
    assert all(250 < peak(*size)[0] / (size[0] * size[1]) < 350 for size in ((100, 200), (400, 50), (400, 200)))
    monkeypatch.setattr("chain_reaction_agents.players.tree._BYTES_AT_ONCE", 30_000)
    assert all(map(np.array_equal, tree_search(positions, orb_lead, 32, noise), whole))


def test_more_simulations_play_better():
    assert evaluate(TreeSearchAgent(orb_lead, 128), TreeSearchAgent(orb_lead, 8), 100, empty_games=0).score > 0.8


@pytest.mark.parametrize(
    ("evaluator", "message"),
    [
        (lambda p: (np.zeros((len(p), 5, 5)), np.zeros(len(p))), r"logits \(2, 25\)"),
        (lambda p: (np.zeros((len(p), 25)), np.full(len(p), 3)), "tanh"),
        (lambda p: (np.full((len(p), 25), np.nan), np.zeros(len(p))), "finite"),
    ],
)
def test_a_wrong_evaluator_is_named(evaluator, message):
    with pytest.raises(ValueError, match=message):
        tree_search(Positions.initial("5x5", 2), evaluator)
