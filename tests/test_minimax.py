import collections

import numpy as np
import pytest
import reference
from helpers import random_moves, rules_of, seeds, variants, vectors
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from chain_reaction_agents import dataset
from chain_reaction_agents.kernels.minimax import WIN
from chain_reaction_agents.players.minimax import minimax_values
from chain_reaction_env import BatchAgent, Positions, Rules, State, make_agent


def every_choice(agent, state, draws=12):
    """The moves that the agent plays with `draws` different noises for each legal move."""
    noise = np.random.default_rng(0).integers(0, 2**64, draws * len(state.legal_moves()), np.uint64)
    return sorted(set(agent.select_moves(Positions.of([state] * len(noise)), noise).tolist()))


@pytest.mark.parametrize("heuristic", ["orb", "cell"])
@pytest.mark.parametrize("vector", vectors("minimax"))
def test_best_moves_vectors(vector, heuristic):
    state = State.from_moves(rules_of(vector), vector["moves"])
    spec = f"minimax:depth={vector['depth']},heuristic={heuristic}"
    assert every_choice(make_agent(spec), state) == vector[heuristic]
    assert make_agent(f"{spec},threads=2").best_moves(state) == vector[heuristic]
    assert make_agent(f"{spec},ties=first").select_move(state) == vector[heuristic][0]


@given(
    variants,
    st.sampled_from([(2, 2), (2, 3), (3, 3), (3, 4), (5, 5), (8, 8), (5, 13)]),
    st.sampled_from(["orb", "cell"]),
    seeds,
)
def test_pruning_caching_and_threads_change_nothing(variant, size, heuristic, seed):
    rules = Rules(variant, *size)
    moves = random_moves(rules, 2 + seed % (2 * rules.cells), seed)
    state, game = State.from_moves(rules, moves), reference.Game.start(rules, moves)
    width = max(len(game.legal()), len(game._replace(player=1 - game.player).legal()), 4)
    for depth in range(1, int(np.log(5000) / np.log(width)) + 1):
        expected = reference.best_moves(game, depth, heuristic)
        assert every_choice(make_agent(f"minimax:depth={depth},heuristic={heuristic}"), state) == expected
        assert make_agent(f"minimax:depth={depth},heuristic={heuristic},threads=3").best_moves(state) == expected


@pytest.mark.parametrize(("first", "second", "plies"), [("orb", "cell", 32), ("cell", "orb", 24)])
def test_table_v(first, second, plies):
    agents = [make_agent(f"minimax:heuristic={heuristic},ties=first") for heuristic in (first, second)]
    state, played = State.initial(Rules.paper()), 0
    while state.winner is None:
        state, played = state.play(agents[state.player].select_move(state)), played + 1
    assert (state.winner, played) == (1, plies)


@pytest.mark.parametrize(
    ("rules", "moves", "spec"),
    [
        ("paper-5x5", [], "depth=1"),
        ("classic-4x4", [0, 15, 5, 10], "depth=4,heuristic=orb"),
        ("classic-4x4", [0, 15], "depth=5"),
        ("classic-4x4-3p", [0, 15, 5], "depth=3"),
    ],
)
def test_ties_are_uniform(rules, moves, spec):
    state = State.from_moves(rules, moves)
    agent = make_agent(f"minimax:{spec}")
    best = agent.best_moves(state)
    assert len(best) > 1
    for noise in np.random.default_rng(0).integers(0, 2**64, 3000, np.uint64), np.arange(1, 3001, dtype=np.uint64):
        counts = collections.Counter(agent.select_moves(Positions.of([state] * len(noise)), noise).tolist())
        assert sorted(counts) == best
        assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_a_seed_gives_the_same_moves_on_any_thread_count_and_in_a_batch():
    state = State.from_moves("classic-4x4", [0, 15])
    alone, shared, batched = (make_agent(f"minimax:depth=4,threads={threads}", seed=3) for threads in (1, 2, 1))
    moves = [alone.select_move(state) for _ in range(20)]
    assert len(set(moves)) > 1
    assert [shared.select_move(state) for _ in range(20)] == moves
    assert [BatchAgent.select_move(batched, state) for _ in range(20)] == moves


@pytest.mark.parametrize("rules", ["paper-5x5", "classic-5x5", "classic-9x6", "paper-9x9"])
@pytest.mark.parametrize("heuristic", ["orb", "cell"])
def test_the_last_plys_shortcuts_give_what_playing_every_move_gives(rules, heuristic):
    """Late in games between searches, where loaded cells form large groups."""
    played = dataset("minimax:depth=2,epsilon=0.1", games=30, rules=rules, start="empty", observation="board")
    positions = Positions.from_observations(played.rules, played.observations)
    children, parents, _ = positions.children()
    boards = np.sign(children.boards()) if heuristic == "cell" else children.boards()
    expected = np.full(len(positions), -WIN)
    np.maximum.at(expected, parents, np.where(children.over(), WIN, -boards.sum(axis=1)))
    assert np.array_equal(minimax_values(positions, 1, heuristic), expected)


def test_a_hopeless_depth_is_refused():
    with pytest.raises(ValueError, match="1 to 20"):
        make_agent("minimax:depth=100")
    with pytest.raises(ValueError, match="never finish on classic-9x6: choose 1 to 12"):
        make_agent("minimax:depth=15").select_move(State.initial(Rules.classic()))
