"""Self-play games, and the training samples that they give. Cluster workers run this, so it avoids PyTorch."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from chain_reaction_env import Positions

from ..networks.base import Forward

Endings = tuple[np.ndarray, np.ndarray]  # whether each mover won, and whether each game ended


class Games:
    """A batch of games in progress. A game that ends restarts from a random position of `starts`.

    This class does not use `GameRunner`, because the learner has every seat, and the games of each rollout are sent to
    a worker as two arrays.
    """

    def __init__(self, starts: Positions, count: int, rng: np.random.Generator) -> None:
        self.positions = starts.take(rng.integers(len(starts), size=count))
        self._plies = np.zeros(count, np.int64)

    def play(self, among: np.ndarray, moves: np.ndarray, starts: Positions, rng: np.random.Generator) -> Endings:
        """Play one move in each game whose index is in `among`, and restart the games that end."""
        after = self.positions.take(among).play(moves)
        plies = self._plies[among] + 1
        won = after.over()
        ended = won | (plies >= after.rules.max_moves)
        after.put(ended, starts.take(rng.integers(len(starts), size=ended.sum())))
        self.positions.put(among, after)
        self._plies[among] = plies * ~ended  # a restarted game counts from 0
        return won, ended


class Samples(NamedTuple):
    """The training targets for n positions, from the side of the player to move."""

    positions: Positions
    policy: np.ndarray  # (n, cells)
    values: np.ndarray  # (n,)
    move_values: np.ndarray  # (n, cells)
    move_weights: np.ndarray  # (n, cells): how much each of `move_values` counts
    td_errors: np.ndarray  # (n,): the outcome of the move played, minus its expected value

    def take(self, which: slice | np.ndarray) -> "Samples":
        return Samples(self.positions[which], *(array[which] for array in self[1:]))

    @classmethod
    def join(cls, parts: "list[Samples]") -> "Samples":
        positions, *arrays = zip(*parts, strict=True)
        return cls(Positions.concatenate(positions), *map(np.concatenate, arrays))


Rollout = list[tuple[Samples, np.ndarray, np.ndarray, np.ndarray]]  # each ply's samples, moves, wins and endings


class Algorithm(Protocol):
    """The interface of a self-play algorithm, which `alphazero.py` and `klent.py` implement.

    `improve` chooses the moves and makes the targets for one ply. `add_returns` corrects a rollout's targets by what
    happened later. `draw` picks samples from the replay buffer, and `loss` combines the three losses.
    """

    settings: Any
    searches: bool  # whether its agent plays through a tree search

    def improve(self, network: Forward, positions: Positions, noise: np.ndarray) -> tuple[np.ndarray, Samples]: ...
    def add_returns(self, network: Forward, rollout: Rollout, reached: Positions) -> None: ...
    def draw(self, window: Samples, count: int, rng: np.random.Generator, progress: float) -> Samples: ...
    def loss(self, policy: Any, value: Any, move_value: Any) -> Any: ...


def play(algorithm: Algorithm, network: Forward, starts: Positions, games: Games, seed: int) -> tuple[Samples, Games]:
    """Play one rollout, which is `settings.rollout` plies of each game. Return its samples and the advanced games."""
    rng = np.random.default_rng(seed)
    everyone = np.arange(len(games.positions))
    rollout = Rollout()
    for _ in range(algorithm.settings.rollout):
        noise = rng.integers(2**64, size=len(everyone), dtype=np.uint64)
        moves, samples = algorithm.improve(network, games.positions[:], noise)
        rollout.append((samples, moves, *games.play(everyone, moves, starts, rng)))
    algorithm.add_returns(network, rollout, games.positions)
    return Samples.join([samples for samples, *_ in rollout]), games
