"""Self-play for a value network: TD(lambda) on the values that its own search returns."""

import numpy as np

from chain_reaction_env.kernels.chance import below, draw, pick
from chain_reaction_env.kernels.compiler import inlined, integer, kernel
from chain_reaction_env.kernels.game import Row, legal, load, lost, play_cell, store

from .search import SCORE_PER_LOGIT, Budget, Workspace, think
from .value import ValueNetwork, learn, probability

# A learner holds one thread's random generator, settings and running totals.
LEARNER = np.dtype(
    [
        ("rng", "u8"),
        ("rate", "f8"),  # the learning rate of the network's lookup tables
        ("hidden_rate", "f8"),  # the learning rate of its hidden layer
        ("trace", "f8"),  # the lambda of TD(lambda)
        ("exploration", "f8"),  # the probability of a random move
        ("positions", "i8"),  # how many positions have been learned from
        ("squared_error", "f8"),  # summed over those positions
    ],
    align=True,
)


def history_dtype(position: np.dtype) -> np.dtype:
    """The dtype of one ply of a game.

    `value` is the search's estimate of the mover's chance of winning. `explored` is true if a random move was played
    that differs from the search's move.
    """
    return np.dtype([("position", position), ("value", "f8"), ("explored", "?")], align=True)


@inlined
def _explores(learner: Row) -> bool:
    """Whether to play a random move. This is true with probability `learner.exploration`."""
    return below(draw(learner), integer(1 << 20)) < learner.exploration * (1 << 20)


@kernel
def play_and_learn(
    grids: np.ndarray,
    space: Workspace,
    network: ValueNetwork,
    learners: np.ndarray,
    starts: np.ndarray,
    history: np.ndarray,
    positions: int,
) -> None:
    """Play whole games, and learn after each game.

    No new game starts once this call has learned from `positions` positions. Each game begins at a random position
    from `starts`, and is truncated after `len(history)` plies.
    """
    # Each of these arrays holds just one record, because Python passes a record to a kernel inside an array.
    grid = grids[0]
    searcher = space.searchers[0]
    learner = learners[0]
    # Depth 1, with no limit on nodes or time. A deeper search is not worth its cost.
    budget = Budget(integer(1), integer(2**62), np.inf)
    goal = learner.positions + positions
    while learner.positions < goal:
        p = load(starts[below(draw(learner), len(starts))])
        plies = 0
        while not lost(p) and plies < len(history):
            think(grid, space, network, p, budget, draw(learner))  # sets `searcher.move` and `searcher.value`
            move = pick(draw(learner), legal(grid, p)) if _explores(learner) else searcher.move
            store(history[plies].position, p)
            # The search's value is the log-odds of winning, multiplied by SCORE_PER_LOGIT.
            history[plies].value = probability(searcher.value / SCORE_PER_LOGIT)
            history[plies].explored = move != searcher.move
            p = play_cell(grid, p, move)
            plies += 1

        # Learn backwards from the end of the game. A position's target mixes its own value with the next ply's target.
        target = 0.0
        for ply in range(plies - 1, -1, -1):
            step = history[ply]
            # `trace` is the weight of the next ply's target. It is 0 at the last ply. It is also 0 if this ply's move
            # was random, since what followed then says nothing about this position.
            trace = 0.0 if step.explored or ply == plies - 1 else learner.trace
            # `target` still holds the next position's target, which is the opponent's chance of winning.
            target = (1 - trace) * step.value + trace * (1 - target)
            error = learn(grid, network, load(step.position), target, learner.rate, learner.hidden_rate)
            learner.squared_error += error**2
        learner.positions += plies
