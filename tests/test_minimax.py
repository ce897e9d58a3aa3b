import collections

import numpy as np
import pytest
import reference
from helpers import random_moves, rules_of, seeds, variants, vectors
from hypothesis import given
from hypothesis import strategies as st

from chain_reaction_env import Positions, Rules, State, make_agent


def every_choice(agent, state):
    """The moves that evenly spread noise draws from the agent."""
    noise = (np.arange(state.rules.cells, dtype=np.uint64) * 2 + 1) * np.uint64(2**63 // state.rules.cells)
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


def test_ties_are_uniform_and_follow_the_seed_on_any_thread_count():
    state = State.initial(Rules.paper())
    agents = [make_agent(f"minimax:depth=1,threads={threads}", seed=3) for threads in (1, 2)]
    moves = [agents[0].select_move(state) for _ in range(5000)]
    assert [agents[1].select_move(state) for _ in range(20)] == moves[:20]
    counts = collections.Counter(moves)
    assert len(counts) == 25 and 150 < min(counts.values()) <= max(counts.values()) < 250


def test_a_hopeless_depth_is_refused():
    with pytest.raises(ValueError, match="1 to 20"):
        make_agent("minimax:depth=100")
    with pytest.raises(ValueError, match="never finish on classic-9x6: choose 1 to 12"):
        make_agent("minimax:depth=15").select_move(State.initial(Rules.classic()))
