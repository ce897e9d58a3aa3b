"""Choosing moves by chance, from `noise` alone. Noise 0 always gives the agent's own favourite."""

import copy

import numpy as np

from ..game.positions import Positions
from ..game.rules import Rules
from ..game.state import State
from ..kernels.moves import scramble_all
from ..plumbing.checks import within
from .base import BatchAgent, GameAware, RandomAgent, Turns

MAX_TEMPERATURE = 1000


def valid_temperature(temperature: object) -> float:
    return within("temperature", temperature, 0, MAX_TEMPERATURE)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Along the last axis. A logit of -inf has no chance."""
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def choose(logits: np.ndarray, temperature: float, noise: np.ndarray) -> np.ndarray:
    """A move for each row of (n, cells) logits: the highest at temperature 0, else a sample of their softmax."""
    best = logits.argmax(axis=1)  # or the first NaN
    if not np.isfinite(logits[np.arange(len(best)), best]).all():
        raise ValueError("the network's output is not a number: its training has diverged")
    if not temperature:
        return best
    order = np.argsort(-logits, axis=1, kind="stable")
    reach = softmax(np.take_along_axis(logits, order, axis=1).astype(float) / temperature).cumsum(axis=1)
    drawn = (reach > _fractions(noise)[:, None] * reach[:, -1:]).argmax(axis=1)
    return order[np.arange(len(order)), drawn]


class EpsilonGreedy(GameAware):
    """Another agent, which plays a random move with the chance `epsilon`."""

    def __init__(self, agent: BatchAgent, epsilon: object, seed: int | None = None) -> None:
        super().__init__(seed)
        self.agent, self.epsilon = agent, within("epsilon", epsilon, 0, 1)
        self.thread_safe, self.games_at_once = agent.thread_safe, agent.games_at_once
        self.has_memory, self.one_by_one = agent.has_memory, agent.one_by_one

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
        if isinstance(self.agent, GameAware):
            self.agent.reset()

    def check_rules(self, rules: Rules) -> None:
        self.agent.check_rules(rules)

    def own_rules(self) -> Rules | None:
        return self.agent.own_rules()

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
