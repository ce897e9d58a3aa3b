"""`selfplay --algo alphazero` and `--algo klent`: one network plays both sides, and learns from the better play."""

import contextlib

import numpy as np
import torch
from torch.nn import functional

from ..networks.devices import TorchForward, compiled
from ..players.network_agent import NetworkAgent
from ..players.tree import SIMULATIONS
from .actors import Actors, ClusterActors, LocalActors
from .experience import Experience
from .lessons import by_surprise, evenly
from .settings import AlphaZeroSettings, KlentSettings, SelfPlaySettings
from .torch_trainer import TorchTrainer
from .trainer import Figures

CURVE_SIMULATIONS = 16


class SelfPlayTrainer(TorchTrainer):
    OUTPUTS = 2

    def __init__(self, settings: SelfPlaySettings, session: int, cleanup: contextlib.ExitStack) -> None:
        super().__init__(settings, session, cleanup)
        self.settings, starts = settings, self.starts(settings.empty_share)
        self._searches = isinstance(settings, AlphaZeroSettings)
        self._plays_on_device = self.device.type != "cpu" and not settings.cluster
        self._actors: Actors = (
            ClusterActors(settings, starts, self.rng, cleanup)
            if settings.cluster
            else LocalActors(settings, starts, self.rng, self.threads, self._plays_on_device)
        )
        self._window: list[Experience] = []  # it fills again after resuming

    def advance(self, progress: float, wanted: int) -> tuple[int, Figures]:
        settings, rate = self.settings, self.set_rate(progress)
        network = TorchForward(self.network) if self._plays_on_device else compiled(self.network)
        self._window.append(new := self._actors.collect(network))
        steps = len(new.positions)
        del self._window[: -max(1, settings.window // steps)]
        lessons = self._lessons(max(1, round(settings.reuse * steps)), progress)
        batches = np.array_split(np.arange(count := len(lessons.positions)), -(-count // settings.batch))
        losses = [self._learn(lessons.take(batch)) for batch in batches]
        policy, value, moves = np.mean(losses, axis=0).tolist()
        return steps, {"policy_loss": policy, "value_loss": value, "move_loss": moves, "learning_rate": rate}

    def agent(self) -> NetworkAgent:
        return NetworkAgent(compiled(self.network), self.rules, simulations=SIMULATIONS * self._searches)

    def quick_agent(self) -> NetworkAgent:
        return NetworkAgent(compiled(self.network), self.rules, simulations=CURVE_SIMULATIONS * self._searches)

    def _lessons(self, count: int, progress: float) -> Experience:
        settings, window = self.settings, Experience.join(self._window)
        if not isinstance(settings, KlentSettings):
            return evenly(window, count, self.rng)
        correction = settings.correction + (1 - settings.correction) * progress
        return by_surprise(window, count, self.rng, settings.priority, correction)

    def _learn(self, batch: Experience) -> list[float]:
        arrays = batch.positions.observations(), batch.positions.masks(), *batch[1:]
        observations, masks, policy, values, move_values, weights, _ = (
            torch.as_tensor(a, dtype=torch.float32, device=self.device) for a in arrays
        )
        by_cell, own_values = self.network.heads(observations)
        policy_loss = functional.cross_entropy(by_cell[..., 0].masked_fill(masks == 0, -1e9), policy)
        value_loss = (own_values.tanh() - values).square().mean()
        move_loss = (weights * ((own_values[:, None] + by_cell[..., 1]).tanh() - move_values).square()).sum(1).mean()
        settings = self.settings
        if isinstance(settings, AlphaZeroSettings):
            loss = policy_loss + settings.value_weight * value_loss + settings.move_weight * move_loss
        else:
            loss = policy_loss + settings.value_weight * move_loss + value_loss
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return [policy_loss.item(), value_loss.item(), move_loss.item()]
