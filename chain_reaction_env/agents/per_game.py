"""Agents that keep separate data, such as a memory, for each game.

An agent may play many games at once. Each game has a numbered place called a slot, which a later game may reuse.
"""

import numpy as np

from ..game.positions import Positions
from .base import BatchAgent, Turns


class PerGameAgent(BatchAgent):
    """An agent that keeps separate data for each game. Subclasses implement `with_slots` and `take_turns`.

    When `select_move` is called directly, the agent follows a single game until `reset` is called.
    """

    # A copy of this agent with one slot. It remembers the game that is played through direct calls of `select_move`.
    _single_game_agent: BatchAgent | None = None

    def reset(self) -> None:
        """Forget the game that `select_move` has been following."""
        self._single_game_agent = None

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        if not self.has_memory:  # earlier turns do not affect the move, so each position can be a separate game
            return self.with_slots(len(positions)).take_turns(Turns.of_separate_games(positions, noise))
        if len(positions) != 1:
            raise ValueError(f"agent {self.name!r} has memory, so ask it about one game at a time")
        if self._single_game_agent is None:
            self._single_game_agent = self.with_slots(1)
        return self._single_game_agent.take_turns(Turns.of_separate_games(positions, noise))


class NewGames:
    """Tracks the game in each slot, to detect the games that an agent has not seen before."""

    def __init__(self, slots: int) -> None:
        self._identities = np.full(slots, -1, np.int64)  # the id number of each slot's latest game, or -1

    def new_games(self, turns: Turns) -> np.ndarray:
        """Return a bool for each of the `turns`: whether it is the agent's first turn in that game."""
        new = self._identities[turns.slots] != turns.identities
        self._identities[turns.slots] = turns.identities
        return new


class RemoteAgent(PerGameAgent):
    """A proxy for an agent that runs in another process, such as the agent of a `.py` file."""

    def make_again(self, seed: int | None) -> "RemoteAgent":
        """Make another agent from the same source, without starting a new process."""
        raise NotImplementedError

    def without_process(self) -> "RemoteAgent":
        """A copy of this agent that starts no process until it is first asked something."""
        raise NotImplementedError
