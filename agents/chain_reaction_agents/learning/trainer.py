"""The base class that every training algorithm extends."""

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
    """The base class of training algorithms. A trainer only learns: `Run` handles the timing, checkpoints and logs."""

    def __init__(self, settings: Settings, session: int, cleanup: contextlib.ExitStack) -> None:
        """Set up the rules, the number of threads and the random generator.

        `session` is how many times the run has already been started or resumed. It is part of the seed, so that a
        resumed run does not repeat its random numbers. Whatever is put on `cleanup` is closed when the run is closed.
        """
        self.rules = Rules.parse(settings.rules)
        self.threads = settings.threads or cores()
        self.rng = np.random.default_rng([settings.seed, session])

    def advance(self, progress: float, steps_wanted: int) -> tuple[int, Figures]:
        """Learn for about a second. Return the number of steps made, and the figures to log.

        `progress` is the share of the budget that is spent, from 0 to 1. `steps_wanted` is the number of steps until
        the learning curve's next point is due, or a huge number if the points are not at fixed steps. A trainer that
        can stop early makes no more than about `steps_wanted` steps.
        """
        raise NotImplementedError

    def agent(self) -> BatchAgent:
        """Return an agent that uses what has been learned so far.

        Its class must extend `Learned`, so that the agent can be saved.
        """
        raise NotImplementedError

    def quick_agent(self) -> BatchAgent:
        """The agent that the learning curve measures. It may be a faster version of what `agent()` returns."""
        return self.agent()

    def start_from(self, agent: BatchAgent) -> None:
        """Start from the weights of an agent that has already been trained."""
        raise NotImplementedError

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        """The trainer's state for a checkpoint: its arrays, and a dictionary of whatever else `restore` needs."""
        raise NotImplementedError

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        """Restore the state that `snapshot` returned."""
        raise NotImplementedError

    def starts(self, empty_share: float) -> Positions:
        """The positions from which training games start, as with an environment's `start="mixed"`.

        The share `empty_share` of them are the empty board. The rest come from the book, a stored list of
        openings: each is the position at the end of an opening, or part of the way through it.
        """
        return book_for(self.rules).mixed(empty_share)
