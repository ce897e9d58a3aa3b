"""The trainer for `alphazero.py` and `klent.py`: play a rollout, draw samples, and learn from them."""

import contextlib
import math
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

CURVE_SIMULATIONS = 16  # the search's simulations per move, in the games that are played for the learning curve


class SelfPlayTrainer(TorchTrainer):
    """The training loop. Each subclass sets `ALGORITHM`, the class that chooses the moves and makes the targets."""

    OUTPUTS = 2  # for each cell, the move's logit and its advantage
    ALGORITHM: Any

    def __init__(self, settings: SelfPlaySettings, session: int, cleanup: contextlib.ExitStack) -> None:
        super().__init__(settings, session, cleanup)
        self.algorithm = self.ALGORITHM(settings)
        starts = self.starts(settings.empty_share)
        self._plays_on_device = self.device.type != "cpu" and not settings.cluster
        self._actors: ClusterActors | LocalActors
        if settings.cluster:
            self._actors = ClusterActors(self.algorithm, starts, self.rng, cleanup)
        else:
            threads = None if self._plays_on_device else self.threads  # With None, the GPU gets all games at once.
            self._actors = LocalActors(self.algorithm, starts, self.rng, threads)
        # The buffer has one entry for each recent rollout. It is not saved, so it fills again after resuming.
        self._replay_buffer: list[Samples] = []

    def advance(self, progress: float, steps_wanted: int) -> tuple[int, Figures]:
        settings = self.algorithm.settings
        rate = self.set_rate(progress)
        network = TorchForward(self.network) if self._plays_on_device else compiled(self.network)
        new_samples = self._actors.collect(network)
        self._replay_buffer.append(new_samples)
        steps = len(new_samples.positions)
        count = max(1, round(settings.reuse * steps))  # how many samples to learn from
        rollouts_kept = max(1, settings.window // steps)
        self._replay_buffer = self._replay_buffer[-rollouts_kept:]
        samples = self.algorithm.draw(Samples.join(self._replay_buffer), count, self.rng, progress)
        batches = np.array_split(np.arange(count), math.ceil(count / settings.batch))
        losses = [self._learn(samples.take(batch)) for batch in batches]
        policy_loss, value_loss, move_loss = np.mean(losses, axis=0).tolist()
        figures = {"policy_loss": policy_loss, "value_loss": value_loss, "move_loss": move_loss, "learning_rate": rate}
        return steps, figures

    def agent(self, simulations: int = SIMULATIONS) -> NetworkAgent:
        if not self.algorithm.searches:
            simulations = 0  # The agent then plays straight from the network's policy.
        return NetworkAgent(compiled(self.network), self.rules, simulations=simulations)

    def quick_agent(self) -> NetworkAgent:
        return self.agent(CURVE_SIMULATIONS)

    def _learn(self, batch: Samples) -> list[float]:
        """Take one gradient step. Return the losses on the policy, the position's value and the moves' values."""
        observations = self._tensor(batch.positions.observations())
        is_illegal = self._tensor(batch.positions.masks()) == 0
        by_cell, values = self.network.heads(observations)  # `by_cell` is (batch, cells, OUTPUTS)
        logits = by_cell[..., 0].masked_fill(is_illegal, -1e9)
        advantages = by_cell[..., 1]
        policy_loss = functional.cross_entropy(logits, self._tensor(batch.policy))
        value_loss = (values.tanh() - self._tensor(batch.values)).square().mean()
        move_values = (values[:, None] + advantages).tanh()
        move_errors = (move_values - self._tensor(batch.move_values)).square()
        move_loss = (self._tensor(batch.move_weights) * move_errors).sum(1).mean()
        self.descend(self.algorithm.loss(policy_loss, value_loss, move_loss))
        return [policy_loss.item(), value_loss.item(), move_loss.item()]

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)


class AlphaZeroTrainer(SelfPlayTrainer):
    ALGORITHM = AlphaZero


class KlentTrainer(SelfPlayTrainer):
    ALGORITHM = Klent
