import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chain_reaction_agents.learning.experience import Experience
from chain_reaction_agents.learning.lessons import by_surprise, evenly
from chain_reaction_env import Positions, Rules


def window(surprises):
    """Each position's value is its index."""
    count, ones = len(surprises), np.ones((len(surprises), 4))
    return Experience(
        Positions.initial(Rules.paper(2, 2), count), ones, np.arange(count), ones, ones, np.array(surprises)
    )


@given(st.integers(1, 40), st.integers(1, 100), st.integers(0, 99))
def test_with_no_priority_every_position_comes_equally_often(size, count, seed):
    rng = np.random.default_rng(seed)
    seen = window(rng.uniform(-2, 2, size))
    for lessons in (evenly(seen, count, rng), by_surprise(seen, count, rng, 0, 1)):
        times = np.bincount(lessons.values, minlength=size)
        assert times.sum() == count and np.ptp(times) <= 1 and (lessons.move_weights == 1).all()


@pytest.mark.parametrize(("correction", "weighed"), [(0, [2, 10, 40, 50]), (1, [1, 1, 1, 1])])
def test_surprises_come_more_often_and_the_weights_undo_it(correction, weighed):
    lessons = by_surprise(window([0, 0.1, -0.4, 2]), 1020, np.random.default_rng(0), 1, correction)
    assert np.bincount(lessons.values).tolist() == [20, 100, 400, 500]
    assert np.bincount(lessons.values, lessons.move_weights[:, 0]) / 1020 == pytest.approx(
        np.divide(weighed, sum(weighed))
    )
