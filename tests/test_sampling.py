import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chain_reaction_agents.learning.alphazero import AlphaZero
from chain_reaction_agents.learning.klent import Klent
from chain_reaction_agents.learning.rollouts import Samples
from chain_reaction_agents.learning.settings import make_settings
from chain_reaction_env import Positions, Rules


def window(td_errors):
    """Each position's value is its index."""
    count, ones = len(td_errors), np.ones((len(td_errors), 4))
    return Samples(Positions.initial(Rules.paper(2, 2), count), ones, np.arange(count), ones, ones, np.array(td_errors))


@given(st.integers(1, 40), st.integers(1, 100), st.integers(0, 99))
def test_with_no_priority_every_position_comes_equally_often(size, count, seed):
    rng = np.random.default_rng(seed)
    seen = window(rng.uniform(-2, 2, size))
    for algorithm in AlphaZero(make_settings("alphazero")), Klent(make_settings("klent", priority=0)):
        samples = algorithm.draw(seen, count, rng, 1)
        times = np.bincount(samples.values, minlength=size)
        assert times.sum() == count
        assert np.ptp(times) <= 1
        assert (samples.move_weights == 1).all()


@pytest.mark.parametrize(("correction", "weighed"), [(0, [2, 10, 40, 50]), (1, [1, 1, 1, 1])])
def test_large_td_errors_come_more_often_and_the_weights_undo_it(correction, weighed):
    samples = Klent(make_settings("klent", correction=correction)).draw(
        window([0, 0.1, -0.4, 2]), 1020, np.random.default_rng(0), 0
    )
    assert np.bincount(samples.values).tolist() == [20, 100, 400, 500]
    assert np.bincount(samples.values, samples.move_weights[:, 0]) / 1020 == pytest.approx(
        np.divide(weighed, sum(weighed))
    )


@pytest.mark.parametrize(("algorithm", "first_move", "last_move"), [(AlphaZero, -0.2, 0.6), (Klent, -0.6, 1)])
def test_a_win_is_passed_back_with_its_sign_flipped(algorithm, first_move, last_move):
    """Two plies that are each valued at 0.2, with lambda 0.5. The second wins."""
    one, no, yes = Positions.initial("2x2", 1), np.array([False]), np.array([True])
    plies = [Samples(one, None, np.full(1, 0.2), np.full((1, 4), 0.2), None, np.zeros(1)) for _ in range(2)]
    settings = make_settings(algorithm.__name__, trace=0.5)
    rollout = [(plies[0], np.array([1]), no, no), (plies[1], np.array([2]), yes, yes)]
    algorithm(settings).add_returns(lambda _: (np.zeros((1, 4)), np.zeros(1), np.zeros((1, 4))), rollout, one)
    assert [plies[0].move_values[0, 1], plies[1].move_values[0, 2]] == pytest.approx([first_move, last_move])
