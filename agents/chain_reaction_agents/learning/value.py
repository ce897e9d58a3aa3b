"""`selfplay --algo value`: a value network learns from games against itself."""

import contextlib
from typing import Any

import numpy as np

from chain_reaction_env import BatchAgent
from chain_reaction_env.plumbing.threads import thread_map

from ..kernels import selfplay
from ..learning_rates import linear_decay
from ..players.search import workspace
from ..players.value import ValueAgent
from ..players.value_layout import Layout
from ..plumbing.tensor_files import Tensors, float_array
from .settings import ValueSettings
from .trainer import Figures, Trainer


class ValueTrainer(Trainer):
    """Trains a value network by TD(lambda). The network is described in `kernels/value.py`.

    All threads update one set of weights without locks, so only a run on one thread is exactly repeatable.
    """

    def __init__(self, settings: ValueSettings, session: int, cleanup: contextlib.ExitStack) -> None:
        super().__init__(settings, session, cleanup)
        self.settings = settings
        self.layout = Layout(self.rules)
        self.weights = self.layout.initial_weights(settings.units, self.rng)
        self._starts = self.starts(settings.empty_share).bitboards
        # Two limits keep each call of `advance` short.
        limit_for_board = 5 * 10**7 // self.rules.cells**2  # lower on a large board, where a position costs more
        hundredth_of_budget = (settings.steps or 10**9) // 100 + 1  # 10**9 stands in if the budget is not in steps
        self._max_positions = min(limit_for_board, hundredth_of_budget)  # for each thread, in one call of `advance`

    def advance(self, progress: float, steps_wanted: int) -> tuple[int, Figures]:
        settings = self.settings
        wanted_per_thread = -(-steps_wanted // self.threads)  # rounded up
        per_thread = min(self._max_positions, wanted_per_thread)  # how many positions each thread learns from
        share_of_peak = linear_decay(progress, last=1 / 60)
        rate = settings.learning_rate * share_of_peak
        hidden_rate = settings.hidden_rate * share_of_peak

        def work(seed: int) -> np.ndarray:
            # This record holds one thread's settings. The last two fields, `positions` and `squared_error`, are
            # totals that start at 0. The kernel adds to them.
            learner = np.array(
                [(seed, rate, hidden_rate, settings.trace, settings.exploration, 0, 0)], selfplay.LEARNER
            )
            # Room for the plies of the game that the thread is playing
            history = np.zeros(self.rules.max_moves, selfplay.history_dtype(self.rules.dtype))
            network = self.layout.network(self.weights)
            selfplay.play_and_learn(self.rules.grid, workspace(), network, learner, self._starts, history, per_thread)
            return learner

        seeds = self.rng.integers(2**63, size=self.threads)
        learners = np.concatenate(list(thread_map(work, seeds, self.threads)))
        steps = int(learners["positions"].sum())
        return steps, {"error": float(np.sqrt(learners["squared_error"].sum() / steps)), "learning_rate": rate}

    def agent(self) -> ValueAgent:
        return ValueAgent(self.layout, self.weights)

    def start_from(self, agent: BatchAgent) -> None:
        assert isinstance(agent, ValueAgent)
        self.weights = self.layout.borrow(agent.layout, agent.weights)

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        """Return copies of the weights, because after Ctrl-C a thread may still be writing to the originals."""
        return {"weights": self.weights.lookups.copy(), "hidden": self.weights.hidden.copy()}, {}

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        self.weights = self.layout.check_weights(
            float_array(tensors, "weights", (self.layout.size,)), tensors.get("hidden")
        )
