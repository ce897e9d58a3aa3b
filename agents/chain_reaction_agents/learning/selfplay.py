"""The trainer for `alphazero.py` and `klent.py`: play a rollout, draw samples, and learn from them."""

import contextlib
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ..networks.devices import TorchForward, compiled
from ..players.network_agent import NetworkAgent
from ..players.tree import SIMULATIONS
from .actors import ClusterActors, LocalActors
from .alphazero import AlphaZero
from .klent import Klent
from .rollouts import Samples
from .settings import SelfPlaySettings
from .torch_trainer import TorchTrainer
from .trainer import Figures

CURVE_SIMULATIONS = 16
ALGORITHMS: dict[str, Any] = {"alphazero": AlphaZero, "klent": Klent}


class SelfPlayTrainer(TorchTrainer):
    OUTPUTS = 2

    def __init__(self, settings: SelfPlaySettings, session: int, cleanup: contextlib.ExitStack) -> None:
        super().__init__(settings, session, cleanup)
        self.algorithm = ALGORITHMS[settings.algo](settings)
        starts = self.starts(settings.empty_share)
        self._plays_on_device = self.device.type != "cpu" and not settings.cluster
        self._actors: ClusterActors | LocalActors
        if settings.cluster:
            self._actors = ClusterActors(self.algorithm, starts, self.rng, cleanup)
        else:
            threads = None if self._plays_on_device else self.threads
            self._actors = LocalActors(self.algorithm, starts, self.rng, threads)
        self._window: list[Samples] = []  # it fills again after resuming

    def advance(self, progress: float, wanted: int) -> tuple[int, Figures]:
        settings = self.algorithm.settings
        rate = self.set_rate(progress)
        network = TorchForward(self.network) if self._plays_on_device else compiled(self.network)
        new = self._actors.collect(network)
        self._window.append(new)
        steps = len(new.positions)
        count = max(1, round(settings.reuse * len(new.positions)))
        del self._window[: -max(1, settings.window // steps)]
        samples = self.algorithm.draw(Samples.join(self._window), count, self.rng, progress)
        batches = np.array_split(np.arange(count), -(-count // settings.batch))
        policy, value, moves = np.mean([self._learn(samples.take(batch)) for batch in batches], axis=0).tolist()
        return steps, {"policy_loss": policy, "value_loss": value, "move_loss": moves, "learning_rate": rate}

    def agent(self, simulations: int = SIMULATIONS) -> NetworkAgent:
        return NetworkAgent(compiled(self.network), self.rules, simulations=simulations * self.algorithm.searches)

    def quick_agent(self) -> NetworkAgent:
        return self.agent(CURVE_SIMULATIONS)

    def _learn(self, batch: Samples) -> list[float]:
        arrays = batch.positions.observations(), batch.positions.masks(), *batch[1:-1]
        observations, masks, policy, values, move_values, weights = (
            torch.as_tensor(a, dtype=torch.float32, device=self.device) for a in arrays
        )
        by_cell, own_values = self.network.heads(observations)
        losses = (
            functional.cross_entropy(by_cell[..., 0].masked_fill(masks == 0, -1e9), policy),
            (own_values.tanh() - values).square().mean(),
            (weights * ((own_values[:, None] + by_cell[..., 1]).tanh() - move_values).square()).sum(1).mean(),
        )
        self.descend(self.algorithm.loss(*losses))
        return [loss.item() for loss in losses]
