"""Evaluate a policy of your own. Any function (observation, mask) -> action will do."""

import numpy as np

from chain_reaction_agents import evaluate, place


def fullest_cell(observation: np.ndarray, mask: np.ndarray) -> int:
    """Planes 0 to 2 mark our cells with 1, 2 and 3 orbs."""
    orbs = observation[0] + 2 * observation[1] + 3 * observation[2]
    return int(np.where(mask, orbs.ravel(), -1).argmax())


print(evaluate(fullest_cell, "minimax", games=200), end="\n\n")
print(place(fullest_cell, games=40))
