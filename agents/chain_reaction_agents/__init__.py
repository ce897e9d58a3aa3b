"""The agents that play Chain Reaction, and the code that trains them, plays matches and solves positions.

Each public name is imported on first use, so that the command line and each agent import only what they need.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .arena.matches.match import evaluate
    from .arena.matches.openings import make_book
    from .arena.matches.result import MatchResult
    from .arena.matches.schedule import MatchError
    from .arena.matches.tournament import round_robin
    from .arena.records import Game, read_games
    from .arena.studies.blunders import blunders
    from .arena.studies.compare import compare
    from .arena.studies.datasets import dataset
    from .arena.studies.exploit import exploit
    from .arena.studies.placement import place
    from .arena.studies.review import review
    from .arena.studies.scorecard import scorecard
    from .compilation import compile_for
    from .learning.curves.learning_curve import LearningCurve
    from .learning.curves.plotting import plot_runs
    from .learning.training import train
    from .players.tree import TreeSearchAgent, tree_search
    from .solving.proof import Proof
    from .solving.solver import solve

# The module that defines each public name.
_HOMES = {
    "Game": "arena.records",
    "LearningCurve": "learning.curves.learning_curve",
    "MatchError": "arena.matches.schedule",
    "MatchResult": "arena.matches.result",
    "Proof": "solving.proof",
    "blunders": "arena.studies.blunders",
    "compare": "arena.studies.compare",
    "compile_for": "compilation",
    "dataset": "arena.studies.datasets",
    "evaluate": "arena.matches.match",
    "exploit": "arena.studies.exploit",
    "make_book": "arena.matches.openings",
    "place": "arena.studies.placement",
    "read_games": "arena.records",
    "review": "arena.studies.review",
    "round_robin": "arena.matches.tournament",
    "scorecard": "arena.studies.scorecard",
    "solve": "solving.solver",
    "plot_runs": "learning.curves.plotting",
    "train": "learning.training",
    "TreeSearchAgent": "players.tree",
    "tree_search": "players.tree",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
