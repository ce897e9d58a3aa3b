"""`selfplay --algo value`: an n-tuple network learns from games against itself."""

from typing import Any

import numpy as np

from chain_reaction_env.threads import thread_map

from ..kernels import selfplay
from ..players.search import workspace
from ..players.tuples import Layout
from ..players.value import ValueAgent
from ..tensor_files import Tensors, fitting
from .settings import Settings
from .trainer import Trainer

# The first learning rate and lambda. Classic games are chaotic, and on large boards many groups of cells
# share one table: both need smaller steps towards nearer targets.
BOLD, GENTLE = (3.0, 0.7), (0.4, 0.4)
LAST_RATE = 1 / 60  # of the first
EXPLORATION = 0.1
EMPTY_SHARE = 0.2


class ValueTrainer(Trainer):
    """Threads update one set of weights without locks, so only a run on one thread repeats exactly."""

    def __init__(self, settings: Settings, session: int) -> None:
        super().__init__(settings, session)
        self.layout = Layout(self.rules)
        self.weights = np.zeros(self.layout.size, np.float32)
        self._starts = self.starts(EMPTY_SHARE).records
        self._positions = min(10**8 // self.rules.cells**2, (settings.steps or 10**9) // 100 + 1)

    def advance(self, progress: float) -> tuple[int, dict[str, float]]:
        first, trace = BOLD if self.rules.variant == "paper" and self.rules.cells <= 25 else GENTLE
        rate = first + (LAST_RATE * first - first) * progress

        def work(seed: int) -> np.ndarray:
            learner = np.array([(seed, rate, trace, EXPLORATION, 0, 0)], selfplay.LEARNER)
            history = np.zeros(self.rules.max_moves, selfplay.history_dtype(self.rules.dtype))
            network = self.layout.network(self.weights)
            selfplay.play_and_learn(
                self.rules.grid, *workspace(), network, learner, self._starts, history, self._positions
            )
            return learner

        learners = np.concatenate(list(thread_map(work, self.rng.integers(2**63, size=self.threads), self.threads)))
        steps = int(learners["positions"].sum())
        return steps, {"error": float(np.sqrt(learners["squared_error"].sum() / steps)), "learning_rate": rate}

    def agent(self) -> ValueAgent:
        return ValueAgent(self.layout, self.weights)

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        return {"weights": self.weights}, {}

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        self.weights[:] = fitting(tensors, "weights", self.weights.shape)
