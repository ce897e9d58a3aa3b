"""The version of `wrappers.MaskInObservation` for a Stable-Baselines3 `VecEnv`."""

from typing import Any

from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from .game.interface import masked_observation


class VecMaskInObservation(VecEnvWrapper):
    """Makes each observation of a `VecEnv` a dict, which also holds the boolean mask of legal moves."""

    def __init__(self, venv: VecEnv, observation_space: spaces.Dict, keys: tuple[str, ...]) -> None:
        super().__init__(venv, observation_space)
        self.mask_keys = keys  # the dict's two keys: first the observation's, and then the mask's

    def reset(self) -> Any:
        return masked_observation(self.mask_keys, self.venv.reset(), self.venv.env_method("action_masks"))

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for info in infos:
            if "terminal_observation" in info:
                # The game has restarted, but its info still holds the mask of the episode that ended.
                info["terminal_observation"] = masked_observation(
                    self.mask_keys, info["terminal_observation"], info["action_mask"]
                )
        return (
            masked_observation(self.mask_keys, observations, self.venv.env_method("action_masks")),
            rewards,
            dones,
            infos,
        )
