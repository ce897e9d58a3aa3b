"""Self-play for `alphazero` and `klent`: a stretch of many games, and what it teaches. It needs no PyTorch."""

from typing import Any, NamedTuple

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.agents.sampling import choose, softmax

from ..networks.base import Forward, as_evaluator
from ..players.tree import tree_search
from .settings import AlphaZeroSettings, KlentSettings, SelfPlaySettings


class Games(NamedTuple):
    """Games under way."""

    positions: Positions
    plies: np.ndarray


class Experience(NamedTuple):
    """Targets for n positions, from the mover's side."""

    positions: Positions
    policy: np.ndarray  # (n, cells)
    values: np.ndarray  # (n,)
    move_values: np.ndarray  # (n, cells)
    move_weights: np.ndarray  # (n, cells): how much each of `move_values` counts
    surprises: np.ndarray  # (n,): how much better the move that was played turned out than was expected

    def take(self, which: slice | np.ndarray) -> "Experience":
        return Experience(self.positions[which], *(array[which] for array in self[1:]))

    @classmethod
    def join(cls, parts: "list[Experience]") -> "Experience":
        positions, *arrays = zip(*parts, strict=True)
        return cls(Positions.concatenate(positions), *map(np.concatenate, arrays))


def play(
    settings: SelfPlaySettings, network: Forward, starts: Positions, games: Games, seed: int
) -> tuple[Experience, Games]:
    """`settings.rollout` plies of each game. One that ends is replaced by a random one of `starts`."""
    rng, (positions, plies), stretch = np.random.default_rng(seed), games, []
    improve: Any = _search if isinstance(settings, AlphaZeroSettings) else _improve
    for _ in range(settings.rollout):
        noise = rng.integers(2**64, size=len(positions), dtype=np.uint64)
        moves, taught = improve(settings, network, positions, noise)
        positions, plies = positions.play(moves), plies + 1
        won = positions.over()
        ended = won | (plies >= positions.rules.max_moves)
        positions.put(ended, starts.take(rng.integers(len(starts), size=ended.sum())))
        plies[ended] = 0
        stretch.append((taught, moves, won, ended))
    return _with_returns(settings, network, stretch, positions), Games(positions, plies)


def _search(
    settings: AlphaZeroSettings, network: Forward, positions: Positions, noise: np.ndarray
) -> tuple[np.ndarray, Experience]:
    """AlphaZero's improvement: a tree search."""
    found = tree_search(
        positions,
        as_evaluator(network),
        settings.simulations,
        noise,
        considered=settings.considered,
        value_scale=settings.value_scale,
        rescale=False,
    )
    values, tried = (found.policy * found.move_values).sum(axis=1), np.sqrt(found.visits, dtype=np.float32)
    weights = tried / tried.sum(axis=1, keepdims=True)
    return found.moves, Experience(positions, found.policy, values, found.move_values, weights, np.zeros_like(values))


def _improve(
    settings: KlentSettings, network: Forward, positions: Positions, noise: np.ndarray
) -> tuple[np.ndarray, Experience]:
    """KLENT's improvement (Ota, Osa, Omura and Harada, 2026): towards better moves, with entropy, by a small step."""
    logits, values, advantages = network(positions)
    worth = np.tanh(values[:, None] + advantages)
    improved = (worth + settings.divergence * logits) / (settings.entropy + settings.divergence)
    improved = np.where(positions.masks(), improved, -np.inf)
    moves, policy, weights = choose(improved, 1, noise), softmax(improved), np.zeros_like(worth)
    weights[np.arange(len(moves)), moves] = 1
    return moves, Experience(positions, policy, (policy * worth).sum(axis=1), worth, weights, np.zeros_like(values))


def _with_returns(
    settings: SelfPlaySettings,
    network: Forward,
    stretch: list[tuple[Experience, np.ndarray, np.ndarray, np.ndarray]],
    reached: Positions,
) -> Experience:
    """Mix what followed into the targets, by lambda-returns whose sign flips each ply."""
    searches, rows = isinstance(settings, AlphaZeroSettings), np.arange(len(reached))
    later = None if searches else _improve(settings, network, reached, np.zeros(len(rows), np.uint64))[1].values  # type: ignore[arg-type]
    for taught, moves, won, ended in reversed(stretch):
        expected = taught.move_values[rows, moves]
        outcome = np.where(won, 1, np.where(ended, expected, expected if later is None else -later))
        taught.surprises[:] = outcome - expected
        if searches:  # the search chose to explore, so count only the surprise and not the move's own cost
            taught.values[:] = np.clip(taught.values + settings.trace * taught.surprises, -1, 1)
            taught.move_values[rows, moves] += settings.trace * taught.surprises
            later = taught.values
        else:
            taught.move_values[rows, moves] = outcome
            later = (1 - settings.trace) * taught.values + settings.trace * outcome
    return Experience.join([taught for taught, *_ in stretch])
