"""Evaluate a policy of your own. Any function (observation, mask) -> action will do."""

import numpy as np

from chain_reaction_agents import evaluate, place


def fullest_cell(observation: np.ndarray, mask: np.ndarray) -> int:
    """Play the legal cell that has the most orbs.

    The observation has the shape (planes, rows, cols). Planes 0, 1 and 2 mark our cells that hold 1, 2 and 3 orbs.
    """
    orbs = observation[0] + 2 * observation[1] + 3 * observation[2]
    return int(np.where(mask, orbs.ravel(), -1).argmax())


print(evaluate(fullest_cell, "minimax", games=200), end="\n\n")  # a match
print(place(fullest_cell, games=40))  # an Elo rating
