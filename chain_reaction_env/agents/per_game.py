"""Agents that keep something for each game."""

import numpy as np

from ..game.positions import Positions
from .base import BatchAgent, Turns


class PerGameAgent(BatchAgent):
    """An agent that keeps something for each game that it plays. Subclasses write `with_slots` and `take_turns`.

    Asked directly, it follows one game, until `reset`.
    """

    _own_game: BatchAgent | None = None

    def reset(self) -> None:
        """Forget the game that `select_move` has been following."""
        self._own_game = None

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        if not self.has_memory:
            return self.with_slots(len(positions)).take_turns(Turns.apart(positions, noise))
        if len(positions) != 1:
            raise ValueError(f"agent {self.name!r} has memory, so ask it about one game at a time")
        if self._own_game is None:
            self._own_game = self.with_slots(1)
        return self._own_game.take_turns(Turns.apart(positions, noise))


class NewGames:
    """Tells when the game in a slot is one that an agent has not seen before."""

    def __init__(self, slots: int) -> None:
        self._identities = np.full(slots, -1, np.int64)

    def new_games(self, turns: Turns) -> np.ndarray:
        """(n,) bool: whether this is the agent's first turn in each game."""
        new = self._identities[turns.slots] != turns.identities
        self._identities[turns.slots] = turns.identities
        return new


class RemoteAgent(PerGameAgent):
    """Stands in for an agent in another process, as that of a `.py` file is."""

    def made_again(self, seed: int | None) -> "RemoteAgent":
        """Another agent from the same source, without starting a new process."""
        raise NotImplementedError

    def asleep(self) -> "RemoteAgent":
        """The same agent, with no process until it is asked."""
        raise NotImplementedError
