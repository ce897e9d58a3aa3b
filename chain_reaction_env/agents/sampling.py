"""Choosing moves by chance, from `noise` alone. Noise 0 always gives the agent's own favourite."""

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
    """Along the last axis. A logit of -inf has no chance."""
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def greedy(positions: Positions, scores: np.ndarray) -> np.ndarray:
    """The legal move with the highest of each position's (n, cells) scores, or the first of those that tie."""
    cells = np.empty(len(positions), np.int64)
    if not best_moves(positions.rules.grid, positions.bitboards, np.array(scores, np.float64, order="C"), cells):
        raise ValueError(_DIVERGED)
    return cells


def sample(logits: np.ndarray, temperature: float, noise: np.ndarray) -> np.ndarray:
    """A move from the softmax of each row of (n, cells) logits."""
    if not np.isfinite(logits.max(axis=1)).all():
        raise ValueError(_DIVERGED)
    order = np.argsort(-logits, axis=1, kind="stable")
    reach = softmax(np.take_along_axis(logits, order, axis=1).astype(float) / temperature).cumsum(axis=1)
    drawn = (reach > _fractions(noise)[:, None] * reach[:, -1:]).argmax(axis=1)
    return order[np.arange(len(order)), drawn]


class EpsilonGreedy(PerGameAgent):
    """Another agent, which plays a random move with the chance `epsilon`."""

    def __init__(self, agent: BatchAgent, epsilon: object, seed: int | None = None) -> None:
        super().__init__(seed)
        self.agent = agent
        self.epsilon = within("epsilon", epsilon, 0, 1)
        self.thread_safe = agent.thread_safe
        self.games_at_once = agent.games_at_once
        self.has_memory = agent.has_memory
        self.one_by_one = agent.one_by_one
        self.needs_history = agent.needs_history
        self.had_no_opponent = agent.had_no_opponent

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        explores, cells = self._random_moves(positions, noise)
        return np.where(explores, cells, self.agent.select_moves(positions, noise))

    def take_turns(self, turns: Turns) -> np.ndarray:
        explores, cells = self._random_moves(turns.positions, turns.noise)
        return np.where(explores, cells, self.agent.take_turns(turns))  # which so sees every turn of its games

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
        """Where it explores, and with which moves. Both are independent of what the agent makes of the same noise."""
        coin = _mixed(noise)
        return _fractions(coin) >= 1 - self.epsilon, RandomAgent().select_moves(positions, _mixed(coin))


def _fractions(noise: np.ndarray) -> np.ndarray:
    return (noise >> np.uint64(11)) / 2**53


def _mixed(noise: np.ndarray) -> np.ndarray:
    mixed = np.empty_like(noise)
    scramble_all(noise, mixed)
    return mixed
