"""Stable-Baselines3 models as agents."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ..positions import Positions
from ..rules import Rules
from ..state import State
from .base import BatchAgent


class ModelAgent(BatchAgent):
    """A Stable-Baselines3 model or policy. It plays its favourite legal move, masked in training or not."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.name = type(model).__name__
        self.policy = getattr(model, "policy", model)

    def check_rules(self, rules: Rules) -> None:
        shape = self.policy.observation_space.shape
        if shape != rules.observation_shape or self.policy.action_space != spaces.Discrete(rules.cells):
            raise ValueError(
                f"{self.name} takes observations of shape {shape}, but {rules} gives "
                f"{rules.observation_shape}: use the rules it was trained on"
            )

    def scores(self, positions: Positions) -> np.ndarray:
        """(n, cells) logits or action values."""
        import torch

        self.check_rules(positions.rules)
        self.policy.set_training_mode(False)
        with torch.no_grad():
            observations, _ = self.policy.obs_to_tensor(positions.observations())
            if hasattr(self.policy, "q_net"):
                return self.policy.q_net(observations).cpu().numpy()
            if hasattr(self.policy, "quantile_net"):
                return self.policy.quantile_net(observations).mean(dim=1).cpu().numpy()
            return self.policy.get_distribution(observations).distribution.logits.cpu().numpy()

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return np.where(positions.masks(), self.scores(positions), -np.inf).argmax(axis=1)

    def move_values(self, state: State) -> dict[int, float]:
        scores = self.scores(Positions.of([state]))[0]
        return {move: float(scores[move]) for move in state.legal_moves()}

    def describe(self, value: float) -> str:
        return f"{value:.2f}"
