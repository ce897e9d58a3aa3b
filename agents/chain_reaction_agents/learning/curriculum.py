"""The opponents of `chain-reaction train`: minimax searches that get deeper as the learner improves."""

from dataclasses import dataclass, field

import numpy as np

from chain_reaction_env.agents.sources import BuiltIn
from chain_reaction_env.plumbing.checks import one_of, whole

from ..players.limits import MAX_DEPTH


@dataclass
class Curriculum:
    """A series of ever stronger opponents, called rungs, and the rung that the learner has reached.

    Rung 0 is the `random` agent, and rung d is minimax at depth d. The learner climbs one rung when it has won enough
    of its last 300 games. The highest rung is `top`.
    """

    top: int
    rung: int = 0
    recent: list[bool] = field(default_factory=list)  # whether each of the latest games on this rung was won

    GAMES = 300  # the most results that `recent` keeps

    def __post_init__(self) -> None:
        """Check the fields, which may come from a checkpoint file."""
        top = whole("top", self.top, 0, MAX_DEPTH)
        whole("rung", self.rung, 0, top)
        self.recent = [one_of("a recent result", won, (False, True)) for won in self.recent]

    def opponent(self, rng: np.random.Generator) -> str:
        """The text that names an opponent on the current rung. Minimax counts either cells or orbs, at random."""
        if not self.rung:
            return BuiltIn("random")
        heuristic = rng.choice(["cell", "orb"])
        return BuiltIn(f"minimax:depth={self.rung},heuristic={heuristic}")

    def record(self, wins: list[bool], promotion: float) -> None:
        """Add the results of finished games.

        Climb a rung if the learner has won at least `promotion * 300` of its last 300 games.
        """
        self.recent = (self.recent + wins)[-self.GAMES :]
        if sum(self.recent) >= promotion * self.GAMES and self.rung < self.top:
            self.rung += 1
            self.recent = []
