"""The opponents of `train`: ever deeper searches."""

from dataclasses import dataclass, field

import numpy as np

from chain_reaction_env.agents.sources import BuiltIn
from chain_reaction_env.plumbing.checks import one_of, whole

from ..players.limits import MAX_DEPTH


@dataclass
class Curriculum:
    """Rung 0 is `random`, and rung d is minimax at depth d. Winning most recent games climbs one."""

    top: int
    rung: int = 0
    recent: list[bool] = field(default_factory=list)

    GAMES = 300

    def __post_init__(self) -> None:
        whole("rung", self.rung, 0, whole("top", self.top, 0, MAX_DEPTH))
        self.recent = [one_of("a recent result", won, (False, True)) for won in self.recent]

    def opponent(self, rng: np.random.Generator) -> str:
        return BuiltIn(f"minimax:depth={self.rung},heuristic={rng.choice(['cell', 'orb'])}" if self.rung else "random")

    def record(self, wins: list[bool], promotion: float) -> None:
        self.recent = (self.recent + wins)[-self.GAMES :]
        if sum(self.recent) >= promotion * self.GAMES and self.rung < self.top:
            self.rung += 1
            self.recent = []
