"""Self-play games, and the training samples that they give.

The workers of a cluster run this module, so it avoids PyTorch.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from chain_reaction_env import Positions

from ..networks.base import Forward

Endings = tuple[np.ndarray, np.ndarray]  # whether each mover won, and whether each game ended


class Games:
    """A batch of games in progress. A game that ends restarts from a random position of `starts`.

    There is no opponent, because the learner makes every player's moves. On a cluster, this object is sent to a worker
    for each rollout. To keep it small, `starts` is not stored in it, and is passed to each call of `play` instead.
    """

    def __init__(self, starts: Positions, count: int, rng: np.random.Generator) -> None:
        self.positions = starts.take(rng.integers(len(starts), size=count))
        self._plies = np.zeros(count, np.int64)

    def play(self, among: np.ndarray, moves: np.ndarray, starts: Positions, rng: np.random.Generator) -> Endings:
        """Play one move in each game whose index is in `among`, and restart the games that end."""
        after = self.positions.take(among).play(moves)
        plies = self._plies[among] + 1
        won = after.over()  # There are no draws, and only the player who moved can have won.
        ended = won | (plies >= after.rules.max_moves)
        after.put(ended, starts.take(rng.integers(len(starts), size=ended.sum())))
        self.positions.put(among, after)
        self._plies[among] = np.where(ended, 0, plies)
        return won, ended


class Samples(NamedTuple):
    """The training targets for n positions, from the point of view of the player to move."""

    positions: Positions
    policy: np.ndarray  # (n, cells): each move's probability
    values: np.ndarray  # (n,): each position's value
    move_values: np.ndarray  # (n, cells): each move's value
    move_weights: np.ndarray  # (n, cells): the weight that each of `move_values` has in the loss
    td_errors: np.ndarray  # (n,): the outcome of the move played, minus its expected value

    def take(self, which: slice | np.ndarray) -> "Samples":
        return Samples(self.positions[which], *(array[which] for array in self[1:]))

    @classmethod
    def join(cls, parts: "list[Samples]") -> "Samples":
        positions, *arrays = zip(*parts, strict=True)
        return cls(Positions.concatenate(positions), *map(np.concatenate, arrays))


# For each ply: the samples, the moves played, whether each mover won, and whether each game ended
Rollout = list[tuple[Samples, np.ndarray, np.ndarray, np.ndarray]]


class Algorithm(Protocol):
    """The interface of a self-play algorithm, which `alphazero.py` and `klent.py` implement.

    - `improve` chooses the moves and makes the targets for one ply. `noise` holds a random number for each position.
    - `add_returns` updates each ply's targets from the later plies. `final_positions` holds each game's position after
      the rollout's last ply.
    - `draw` picks samples from the replay buffer. `progress` is the share of the budget that is spent.
    - `loss` combines the losses on the policy, on the position's value and on the moves' values.
    """

    settings: Any
    searches: bool  # whether the trained agent chooses its moves by a tree search

    def improve(self, network: Forward, positions: Positions, noise: np.ndarray) -> tuple[np.ndarray, Samples]: ...
    def add_returns(self, network: Forward, rollout: Rollout, final_positions: Positions) -> None: ...
    def draw(self, replay_buffer: Samples, count: int, rng: np.random.Generator, progress: float) -> Samples: ...
    def loss(self, policy_loss: Any, value_loss: Any, move_loss: Any) -> Any: ...


def play(algorithm: Algorithm, network: Forward, starts: Positions, games: Games, seed: int) -> tuple[Samples, Games]:
    """Play one rollout, which is `settings.rollout` plies of each game. Return its samples and the advanced games."""
    rng = np.random.default_rng(seed)
    all_games = np.arange(len(games.positions))
    rollout: Rollout = []
    for _ in range(algorithm.settings.rollout):
        noise = rng.integers(2**64, size=len(all_games), dtype=np.uint64)
        # The samples get a copy of the positions, because `games.play` changes the originals.
        moves, samples = algorithm.improve(network, games.positions[:], noise)
        won, ended = games.play(all_games, moves, starts, rng)
        rollout.append((samples, moves, won, ended))
    algorithm.add_returns(network, rollout, games.positions)
    return Samples.join([samples for samples, *_ in rollout]), games
