"""What the trainers of neural networks share."""

from typing import Any

import torch

from ..players.network import BoardNetwork, set_weights, weights_of
from ..players.neural import NetworkAgent
from ..tensor_files import Tensors
from .optimiser import Muon
from .settings import Settings
from .trainer import Trainer


class TorchTrainer(Trainer):
    optimiser: Muon

    def __init__(self, settings: Settings, session: int) -> None:
        super().__init__(settings, session)
        torch.set_num_threads(self.threads)
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment]  # on Arm it slows small layers by 40%
        torch.manual_seed(int(self.rng.integers(2**31)))
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.network = BoardNetwork(settings.channels, settings.blocks).to(self.device)

    def agent(self) -> NetworkAgent:
        return NetworkAgent(weights_of(self.network), self.rules)

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        return weights_of(self.network, "network.") | self.optimiser.arrays(), {}

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        set_weights(self.network, tensors, "network.")
        self.optimiser.set_arrays(tensors)
