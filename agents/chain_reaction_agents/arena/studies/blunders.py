"""How often an agent throws away a proven win.

A puzzle is a position with a proven win for the player to move. The agent makes one move in each shipped puzzle. A
puzzle's grade, such as "5-7", says how many plies the shortest forced win takes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from chain_reaction_env import AnyAgent, Positions, Rules, __version__
from chain_reaction_env.agents.specs import prepare
from chain_reaction_env.episodes.runner import GameRunner
from chain_reaction_env.plumbing.checks import valid_seed

from ...reporting.tables import Report, Table
from ...solving.puzzles import GRADES, shipped_puzzles
from ..matches.result import shown
from ..ratings.statistics import interval


@dataclass(frozen=True, repr=False)
class Blunders(Report):
    """The result of `blunders`: the solved positions in which an agent threw away the win."""

    name: str
    # For each grade, and for "all": whether the agent chose a losing move in each position.
    mistakes: dict[str, np.ndarray]
    observation: str | None = None  # the kind of observation that the agent was shown, if it is a policy

    @property
    def rate(self) -> float:
        """The share of all the positions in which the agent chose a losing move."""
        return float(self.mistakes["all"].mean())

    def to_dict(self) -> dict[str, Any]:
        grades = {
            grade: {
                "positions": len(wrong),
                "blunders": int(wrong.sum()),
                "rate": float(wrong.mean()),
                "interval": interval(wrong),
            }
            for grade, wrong in self.mistakes.items()
        }
        return {"agent": self.name, "observation": self.observation, "package_version": __version__, "grades": grades}

    def tables(self) -> Iterator[Table]:
        rows = [
            (
                grade,
                row["positions"],
                row["blunders"],
                f"{row['rate']:.1%}",
                "{:.1%} to {:.1%}".format(*row["interval"]),
            )
            for grade, row in self.to_dict()["grades"].items()
        ]
        header = ("Plies to win", "Positions", "Blunders", "Rate", "95% interval")
        yield Table(f"{self.name} on solved paper-5x5 positions", header, rows)
        yield Table("Positions", (), [("Observes", shown(self.observation))])


def blunders(agent: AnyAgent, seed: int = 0) -> Blunders:
    """Count how often an agent throws away a proven win, in 1,020 solved positions of paper 5x5.

    Args:
        agent: Any agent: a spec such as "minimax:depth=3", a path, a module, a model, a function or an object.
        seed: Fixes the agent's random choices.

    Returns:
        The share of losing moves, with the positions grouped by how long the win takes. It prints as a table.

    Example:
        >>> blunders("random").rate > 0.5
        True
    """
    rules = Rules.paper()
    puzzles = shipped_puzzles()
    batch_agent = prepare(agent, rules, valid_seed(seed))
    positions = Positions.from_moves(rules, [puzzle.moves for puzzle in puzzles])
    runner = GameRunner(rules, len(puzzles), max_moves=1)
    runner.agents = [batch_agent.with_slots(len(puzzles))]
    seeds = np.random.default_rng(seed).integers(2**64, size=len(puzzles), dtype=np.uint64)
    all_games = runner.all_slots
    # Each puzzle becomes a game of one move. `seats=[0, 0]` lets agent 0, the only agent, move for either player.
    runner.deal(all_games, positions, seats=[0, 0], seeds=seeds)
    _, cells = runner.ask(agent=0, among=all_games)
    wrong = np.array([cell not in puzzle.winning for cell, puzzle in zip(cells, puzzles, strict=True)], float)
    grades = np.array([puzzle.grade for puzzle in puzzles])
    mistakes = {grade: wrong[grades == grade] for grade in GRADES} | {"all": wrong}
    return Blunders(batch_agent.name, mistakes, batch_agent.observes())
