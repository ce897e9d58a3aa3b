"""Choosing moves from scores, either greedily or at random.

All the randomness comes from `noise`, which holds one random uint64 for each position. When that number is 0, the
agent plays its best move. The one exception is `EpsilonGreedy` with `epsilon=1`, which always moves at random.
"""

import copy

import numpy as np

from ..game.positions import Positions
from ..game.rules import Rules
from ..game.state import State
from ..kernels.moves import best_moves, scramble_all
from ..plumbing.checks import within
from .base import BatchAgent, Turns
from .per_game import PerGameAgent
from .random_agent import RandomAgent

MAX_TEMPERATURE = 1000
_DIVERGED = "the network's output is not a number: its training has diverged"


def valid_temperature(temperature: object) -> float:
    return within("temperature", temperature, 0, MAX_TEMPERATURE)


def softmax(logits: np.ndarray) -> np.ndarray:
    """The softmax along the last axis. A logit of -inf gets a probability of 0."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def greedy(positions: Positions, scores: np.ndarray) -> np.ndarray:
    """The highest-scoring legal move of each position, given (n, cells) scores. Ties go to the lowest cell."""
    cells = np.empty(len(positions), np.int64)
    float_scores = np.array(scores, np.float64, order="C")
    best_are_finite = best_moves(positions.rules.grid, positions.bitboards, float_scores, cells)  # fills `cells`
    if not best_are_finite:
        raise ValueError(_DIVERGED)
    return cells


def sample(logits: np.ndarray, temperature: float, noise: np.ndarray) -> np.ndarray:
    """Sample a move from the softmax of each row of the (n, cells) logits."""
    if not np.isfinite(logits.max(axis=1)).all():
        raise ValueError(_DIVERGED)
    # Sort the moves from best to worst, so that a noise of 0 selects the best.
    order = np.argsort(-logits, axis=1, kind="stable")
    sorted_logits = np.take_along_axis(logits, order, axis=1).astype(float)
    cumulative = softmax(sorted_logits / temperature).cumsum(axis=1)
    # Take the first move whose cumulative probability is above a random threshold. The threshold is scaled by
    # the row's total, which rounding may leave just below 1.
    thresholds = _fractions(noise)[:, None] * cumulative[:, -1:]
    drawn = (cumulative > thresholds).argmax(axis=1)
    return order[np.arange(len(order)), drawn]


class EpsilonGreedy(PerGameAgent):
    """A wrapper that replaces another agent's move with a random move, with probability `epsilon`."""

    def __init__(self, agent: BatchAgent, epsilon: object, seed: int | None = None) -> None:
        super().__init__(seed)
        self.agent = agent
        self.epsilon = within("epsilon", epsilon, 0, 1)
        self.thread_safe = agent.thread_safe
        self.games_at_once = agent.games_at_once
        self.has_memory = agent.has_memory
        self.one_by_one = agent.one_by_one
        self.needs_history = agent.needs_history
        self.trained_without_opponent = agent.trained_without_opponent

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        explores, cells = self._random_moves(positions, noise)
        return np.where(explores, cells, self.agent.select_moves(positions, noise))

    def take_turns(self, turns: Turns) -> np.ndarray:
        explores, cells = self._random_moves(turns.positions, turns.noise)
        # The wrapped agent is asked even when its move is replaced, so that it sees every turn of its games.
        return np.where(explores, cells, self.agent.take_turns(turns))

    def with_slots(self, slots: int) -> BatchAgent:
        twin = copy.copy(self)
        twin.agent = self.agent.with_slots(slots)
        return twin

    def reset(self) -> None:
        if isinstance(self.agent, PerGameAgent):
            self.agent.reset()

    def check_rules(self, rules: Rules) -> None:
        self.agent.check_rules(rules)

    def own_rules(self) -> Rules | None:
        return self.agent.own_rules()

    def observes(self) -> str | None:
        return self.agent.observes()

    def shipped_weights(self, rules: Rules) -> str | None:
        return self.agent.shipped_weights(rules)

    def move_values(self, state: State) -> dict[int, float] | None:
        return self.agent.move_values(state)

    def describe(self, value: float) -> str:
        return self.agent.describe(value)

    def prospects(self, value: float) -> float | None:
        return self.agent.prospects(value)

    def _random_moves(self, positions: Positions, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether to explore in each position, and the random move to play there.

        The wrapped agent uses the same noise. Scrambling it first makes these choices independent of that agent's.
        """
        coin = _scramble(noise)
        # Explore on high fractions rather than low ones. A noise of 0 gives the fraction 0, and must not explore.
        explores = _fractions(coin) >= 1 - self.epsilon
        return explores, RandomAgent().select_moves(positions, _scramble(coin))


def _fractions(noise: np.ndarray) -> np.ndarray:
    """Turn each uint64 into a float in [0, 1), using its top 53 bits, which a float64 holds exactly."""
    return (noise >> np.uint64(11)) / 2**53


def _scramble(noise: np.ndarray) -> np.ndarray:
    """Hash each uint64 into another that looks unrelated to it. A noise of 0 stays 0."""
    scrambled = np.empty_like(noise)
    scramble_all(noise, scrambled)
    return scrambled
