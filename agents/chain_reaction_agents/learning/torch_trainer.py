"""The base class of the trainers that use PyTorch."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from chain_reaction_env import BatchAgent
from chain_reaction_env.plumbing.threads import check_for_stop

from ..learning_rates import hold_then_decay
from ..networks.board.module import BoardNetwork
from ..networks.devices import compiled, find_device, set_weights, weights_of
from ..players.network_agent import NetworkAgent
from ..plumbing.tensor_files import Tensors
from .optimiser import Muon
from .settings import NetworkSettings
from .trainer import Trainer


class TorchTrainer(Trainer):
    OUTPUTS = 1  # the number of outputs that the network has for each cell

    def __init__(self, settings: NetworkSettings, session: int, cleanup: contextlib.ExitStack) -> None:
        super().__init__(settings, session, cleanup)
        self.device = find_device(settings.device)
        self._highest_rate = settings.learning_rate
        seed = int(self.rng.integers(2**31))
        cleanup.enter_context(_torch_settings.for_a_run(seed, self.device))
        self.network = self._new_network(settings).to(self.device)
        self.optimiser = Muon(
            self.network.parameters(), settings.learning_rate, settings.momentum, settings.weight_decay
        )

    def _new_network(self, settings: Any) -> Any:
        network = BoardNetwork(settings.channels, settings.blocks, self.OUTPUTS)
        network.kernel_threads = self.threads
        return network

    def agent(self) -> NetworkAgent:
        return NetworkAgent(compiled(self.network), self.rules)

    def start_from(self, agent: BatchAgent) -> None:
        assert isinstance(agent, NetworkAgent)
        own = weights_of(self.network)
        given = dict(agent.network.tensors)
        # The layer `logit` makes each cell's outputs. The agent's network may have more of these outputs than this
        # trainer's, or fewer. Extra outputs are dropped. For a missing output, this trainer keeps its initial weights.
        for name in own.keys() & {"logit.weight", "logit.bias"}:
            given_rows = given[name][: len(own[name])]  # one row for each output
            initial_rows = own[name][len(given_rows) :]
            given[name] = np.concatenate([given_rows, initial_rows])
        set_weights(self.network, given)

    def set_rate(self, progress: float) -> float:
        """Set and return the learning rate for `progress`, which is the share of the budget that is spent."""
        rate = self._highest_rate * hold_then_decay(progress)
        self.optimiser.param_groups[0]["lr"] = rate
        return rate

    def descend(self, loss: torch.Tensor, max_gradient_norm: float | None = None) -> None:
        """Take one gradient step. If `max_gradient_norm` is given, the gradient's norm is clipped to it."""
        check_for_stop()  # Ctrl-C stops the run here, between two steps, so the weights are never half updated.
        self.optimiser.zero_grad()
        loss.backward()
        if max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), max_gradient_norm)
        self.optimiser.step()

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        return weights_of(self.network, "network.") | self.optimiser.arrays(), {}

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        set_weights(self.network, tensors, "network.")
        self.optimiser.set_arrays(tensors)


class _SharedSettings:
    """Changes PyTorch's global settings and random generator for a run, and restores them afterwards.

    If several runs overlap, the first to start saves the original state, and the last to end restores it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs = 0
        self._undoing = contextlib.ExitStack()

    @contextlib.contextmanager
    def for_a_run(self, seed: int, device: torch.device) -> Iterator[None]:
        backends: Any = torch.backends
        with self._lock:
            if not self._runs:  # This is the first run, so record how to undo the changes below.
                self._undoing.enter_context(torch.random.fork_rng(devices=[device] if device.type == "cuda" else []))
                self._undoing.callback(torch.set_num_threads, torch.get_num_threads())
                self._undoing.callback(setattr, backends.mkldnn, "enabled", backends.mkldnn.enabled)
            self._runs += 1
        try:
            # PyTorch gets only one thread. Several threads would busy-wait for each other, so all of them would be
            # slowed if another program took one core.
            torch.set_num_threads(1)
            backends.mkldnn.enabled = False  # On Arm, this library slows small layers by 40%.
            torch.manual_seed(seed)
            yield
        finally:
            with self._lock:
                self._runs -= 1
                if not self._runs:
                    self._undoing.close()


_torch_settings = _SharedSettings()
