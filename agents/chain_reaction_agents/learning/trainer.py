"""What a training algorithm must provide, and what all of them start from."""

import contextlib
from typing import Any

import numpy as np

from chain_reaction_env import BatchAgent, Positions, Rules
from chain_reaction_env.plumbing.threads import cores

from ..arena.matches.openings import book_for
from ..plumbing.tensor_files import Tensors
from .settings import Settings

Figures = dict[str, float]


class Trainer:
    """`Run` supplies the clock, the checkpoints and the logs."""

    def __init__(self, settings: Settings, session: int, cleanup: contextlib.ExitStack) -> None:
        """`session` counts resumptions, so that a resumed run does not repeat its random numbers."""
        self.rules = Rules.parse(settings.rules)
        self.threads = settings.threads or cores()
        self.rng = np.random.default_rng([settings.seed, session])

    def advance(self, progress: float, wanted: int) -> tuple[int, Figures]:
        """Learn for about a second, `progress` of the way from 0 to 1. Return the steps, and figures to log.

        If it can, it stops after about `wanted` steps.
        """
        raise NotImplementedError

    def agent(self) -> BatchAgent:
        """What has been learned so far. It is also `Learned`."""
        raise NotImplementedError

    def quick_agent(self) -> BatchAgent:
        """The agent that the learning curve measures."""
        return self.agent()

    def start_from(self, agent: BatchAgent) -> None:
        """Take over what another agent has learned."""
        raise NotImplementedError

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        """All that `restore` needs."""
        raise NotImplementedError

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        raise NotImplementedError

    def starts(self, empty_share: float) -> Positions:
        """Those of `start="mixed"`, on any rules."""
        return book_for(self.rules).mixed(empty_share)
