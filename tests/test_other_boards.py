"""The shipped agents on boards that they were not trained for, and naming a game by `rules`."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import FEW, ID

from chain_reaction_agents import evaluate
from chain_reaction_env import Rules, State, make_agent


@pytest.mark.parametrize("name", ["value", "ppo-features"])
@pytest.mark.parametrize(
    ("rules", "weights"),
    [
        ("paper-4x4", "paper-5x5"),
        ("paper-5x5-lost", "paper-5x5"),
        ("paper-8x8", "paper-7x7"),
        ("classic-6x5", "classic-5x5"),
        ("classic-7x7", "classic-9x6"),
    ],
)
def test_the_nearest_weights_play_without_a_flag(name, rules, weights):
    assert make_agent(name).shipped_weights(Rules.parse(rules)) == f"{name}-{weights}"
    assert make_agent(name).select_move(State.initial(rules)) in State.initial(rules).legal_moves()


def test_a_result_names_the_weights():
    result = evaluate("value:depth=1", "random", rules="classic-4x5", **FEW)
    assert result.weights == ("value-classic-5x5", None)
    assert "value-classic-5x5" in str(result)


@pytest.mark.parametrize("name", ["value", "ppo-features"])
def test_the_largest_boards_are_refused_with_what_to_use(name):
    with pytest.raises(ValueError, match=r"play `search` there, train weights with .*transfer=true"):
        make_agent(name).check_rules(Rules.paper(20, 20))


def test_borrowing_for_the_same_board_changes_nothing():
    agent = make_agent("value").agent_for(Rules.paper())
    borrowed = agent.layout.borrow(agent.layout, agent.weights)
    assert np.array_equal(borrowed.lookups, agent.weights.lookups)
    assert np.array_equal(borrowed.hidden, agent.weights.hidden)


def test_groups_in_a_new_setting_borrow_the_nearest_lookup():
    """On 4x4 most groups lie nearer to the edges than any on 5x5. Without their lookups the score is a half."""
    result = evaluate("value:depth=1", "minimax:depth=3,heuristic=orb", 200, rules="4x4", part="validation")
    assert result.score > 0.7


def test_rules_name_a_game_in_gym_make():
    assert gym.make(ID, rules="classic-6x5").unwrapped.rules == Rules.classic(6, 5)


def test_an_id_names_a_game_in_evaluate():
    assert evaluate("random", "random", rules="ChainReaction-7x7", **FEW).rules == Rules.paper(7, 7)
