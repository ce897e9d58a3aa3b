"""`MaskInObservation` for a Stable-Baselines3 `VecEnv`."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper


class VecMaskInObservation(VecEnvWrapper):
    def __init__(self, venv: VecEnv, observation_space: spaces.Dict, keys: tuple[str, ...]) -> None:
        super().__init__(venv, observation_space)
        self.mask_keys = keys

    def reset(self) -> Any:
        return self._paired(self.venv.reset(), self.venv.env_method("action_masks"))

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for info in infos:
            if "terminal_observation" in info:
                info["terminal_observation"] = self._paired(info["terminal_observation"], info["action_mask"])
        return self._paired(observations, self.venv.env_method("action_masks")), rewards, dones, infos

    def _paired(self, observation: Any, mask: Any) -> dict[str, Any]:
        return dict(zip(self.mask_keys, (observation, np.array(mask, bool)), strict=True))
