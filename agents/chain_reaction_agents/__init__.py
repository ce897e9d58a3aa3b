"""Whatever plays Chain Reaction: searches, learners, matches and the solver.

The names load on first use, so that the command line and each agent import only what they need.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .arena.blunders import blunders
    from .arena.datasets import dataset
    from .arena.exploit import exploit
    from .arena.match import evaluate
    from .arena.openings import make_book
    from .arena.placement import place
    from .arena.records import Game, read_games
    from .arena.result import MatchResult
    from .arena.schedule import MatchError
    from .arena.tournament import round_robin
    from .learning.curves import plot_runs
    from .learning.learning_curve import LearningCurve
    from .learning.run import train
    from .players.tree import TreeSearchAgent, tree_search
    from .solving.proof import Proof
    from .solving.solver import solve

_HOMES = {
    "Game": "arena.records",
    "LearningCurve": "learning.learning_curve",
    "MatchError": "arena.schedule",
    "MatchResult": "arena.result",
    "Proof": "solving.proof",
    "blunders": "arena.blunders",
    "dataset": "arena.datasets",
    "evaluate": "arena.match",
    "exploit": "arena.exploit",
    "make_book": "arena.openings",
    "place": "arena.placement",
    "read_games": "arena.records",
    "round_robin": "arena.tournament",
    "solve": "solving.solver",
    "plot_runs": "learning.curves",
    "train": "learning.run",
    "TreeSearchAgent": "players.tree",
    "tree_search": "players.tree",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
