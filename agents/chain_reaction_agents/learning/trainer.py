"""What a training algorithm must provide, and what all of them start from."""

from typing import Any

import numpy as np

from chain_reaction_env import BatchAgent, Positions, Rules
from chain_reaction_env.threads import cores

from ..arena.openings import book_for
from ..tensor_files import Tensors
from .settings import Settings


class Trainer:
    """`run.train` supplies the clock, the checkpoints and the logs."""

    def __init__(self, settings: Settings, session: int) -> None:
        """`session` counts resumptions, so that a resumed run does not repeat its random numbers."""
        self.rules = Rules.parse(settings.rules)
        self.threads = settings.threads or cores()
        self.rng = np.random.default_rng([settings.seed, session])

    def advance(self, progress: float) -> tuple[int, dict[str, float]]:
        """Learn for about a second, `progress` of the way from 0 to 1. Return the steps, and figures to log."""
        raise NotImplementedError

    def agent(self) -> BatchAgent:
        """What has been learned so far. It is also `Learned`."""
        raise NotImplementedError

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        """All that `restore` needs."""
        raise NotImplementedError

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        raise NotImplementedError

    def starts(self, empty_share: float) -> Positions:
        """The book's training part, mixed with empty boards."""
        openings = book_for(self.rules).training
        return Positions.from_moves(
            self.rules, [*openings, *[()] * round(len(openings) * empty_share / (1 - empty_share))]
        )
