"""Agents with memory, and agents that choose by chance."""

import collections

import numpy as np
import pytest
from helpers import FEW, first_legal, play_against
from scipy import stats

from chain_reaction_agents import blunders, evaluate, round_robin
from chain_reaction_env import AgentError, BatchAgent, Positions, State, make_agent

MIDGAME = State.from_moves("paper", [6, 18, 6, 18, 7, 17])


class Follower:
    """Fails unless it is shown each game whole, after a reset."""

    def __init__(self):
        self.games = 0

    def reset(self):
        self.left, self.games = None, self.games + 1

    def select_move(self, state):
        assert self.left is None or self.left.play(state.last_move) == state
        self.left = state.play(state.legal_moves()[0])
        return self.left.last_move


class BatchFollower(Follower, BatchAgent):
    def select_moves(self, positions, noise):
        [state] = positions
        return np.array([Follower.select_move(self, state)])


@pytest.mark.parametrize("place", ["match", "single", "sync", "vector", "sb3"])
@pytest.mark.parametrize("kind", [Follower, BatchFollower])
def test_an_agent_with_memory_sees_whole_games(kind, place):
    assert play_against(kind(), place, start="balanced") == play_against(first_legal, place, start="balanced")


def test_a_match_uses_the_object_itself_and_a_copy_for_its_other_seat():
    follower = Follower()
    evaluate(follower, "random", **FEW)
    assert follower.games == 20
    both = evaluate(follower, follower, max_moves=50, **FEW)
    assert follower.games == 40
    assert both.score == 0.5
    assert not any(round_robin({"a": follower, "b": follower}, 4).forfeits.values())
    assert blunders(follower).rate == blunders(first_legal).rate


def test_an_agent_that_cannot_be_copied_is_told_the_mend():
    follower = Follower()
    follower.handle = (line for line in ())
    assert len(evaluate(follower, "random", **FEW).games) == 20
    with pytest.raises(AgentError, match="__deepcopy__"):
        play_against(follower, "vector")


def drawn(agent, count=20_000, state=MIDGAME):
    noise = np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)
    moves = collections.Counter(agent.select_moves(Positions.of([state] * count), noise).tolist())
    assert moves.keys() <= set(state.legal_moves())
    return np.array([moves[move] for move in state.legal_moves()])


@pytest.mark.parametrize(
    "agent", [make_agent("minimax:depth=1,epsilon=0.3"), make_agent("minimax:depth=1", epsilon=0.3)]
)
def test_epsilon_mixes_in_uniform_moves_and_leaves_ties_uniform(agent):
    state = State.from_moves("classic-4x4", [5, 15, 6, 14])
    best = np.array([move not in (5, 6) for move in state.legal_moves()])  # any new cell
    expected = 20_000 * (0.7 * best / best.sum() + 0.3 / len(best))
    assert stats.chisquare(drawn(agent, state=state), expected).pvalue > 1e-3
    assert agent.name == "minimax:depth=1,epsilon=0.3"


def test_any_kind_of_agent_takes_epsilon():
    assert stats.chisquare(drawn(make_agent(first_legal, epsilon=1), 2000)).pvalue > 1e-3
    assert play_against(make_agent(Follower(), epsilon=0), "vector") == play_against(first_legal, "vector")


@pytest.mark.parametrize("temperature", [1, 4])
def test_temperature_samples_the_networks_softmax(temperature):
    chances = np.array(list(make_agent("ppo").move_values(MIDGAME).values())) ** (1 / temperature)
    seen = drawn(make_agent(f"ppo:temperature={temperature}"), 2000)
    assert seen / 2000 == pytest.approx(chances / chances.sum(), abs=0.03)
    assert (seen > 0).sum() > 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [("policy:temperature=-1", "from 0 to"), ("random:epsilon=2", "from 0 to 1"), ("minimax:temperature=1", "epsilon")],
)
def test_a_wrong_chance_is_refused(spec, message):
    with pytest.raises(ValueError, match=message):
        make_agent(spec)
