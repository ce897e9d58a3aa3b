"""Wrappers for libraries that expect the action mask inside the observation."""

from collections.abc import Sequence
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from .game.interface import masked_observation

KEYS = "observation", "action_mask"


class MaskInObservation(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """A wrapper that makes each observation a dict, which also holds the boolean mask of legal moves.

    Args:
        env: An environment. If it is a vector environment of Gymnasium or Stable-Baselines3, the result is that
            library's kind of vector wrapper.
        keys: The dict's two keys: one for the observation, and one for the mask.

    Example:
        >>> env = MaskInObservation(gymnasium.make("chain_reaction_env:ChainReaction-5x5"), keys=("obs", "mask"))
        >>> sorted(env.reset(seed=0)[0])
        ['mask', 'obs']
    """

    def __new__(cls, env: Any = None, keys: Sequence[str] = KEYS) -> Any:
        if isinstance(env, VectorEnv):
            return _VectorMaskInObservation(env, keys)
        if hasattr(env, "env_method"):  # this recognises a `VecEnv` without importing Stable-Baselines3
            from .sb3_wrappers import VecMaskInObservation

            observation_space, mask_keys = with_mask(env.observation_space, env.action_space, keys)
            return VecMaskInObservation(env, observation_space, mask_keys)
        return super().__new__(cls)

    def __init__(self, env: gymnasium.Env, keys: Sequence[str] = KEYS) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, keys=keys)
        gymnasium.Wrapper.__init__(self, env)
        self.observation_space, self.mask_keys = with_mask(env.observation_space, env.action_space, keys)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        """Reset the environment with `seed` and `options`. Return the observation as a dict, and the info."""
        observation, info = self.env.reset(seed=seed, options=options)
        return masked_observation(self.mask_keys, observation, info["action_mask"]), info

    def step(self, action: Any) -> Any:
        """Play `action`, and return the environment's results with the observation as a dict."""
        observation, *rest, info = self.env.step(action)
        return masked_observation(self.mask_keys, observation, info["action_mask"]), *rest, info


class _VectorMaskInObservation(VectorWrapper):
    """`MaskInObservation` for a Gymnasium vector environment."""

    def __init__(self, env: VectorEnv, keys: Sequence[str]) -> None:
        super().__init__(env)
        self.single_observation_space, self.mask_keys = with_mask(
            env.single_observation_space, env.single_action_space, keys
        )
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        has_mask = info["_action_mask"]  # in Gymnasium, info["_key"] says which games have a value in info["key"]
        if has_mask.all():
            masks = info["action_mask"]
        else:  # only some games were reset, and the info holds masks only for those games
            masks = np.stack(cast(Any, self.unwrapped).call("action_masks"))
        return masked_observation(self.mask_keys, observations, masks), info

    def step(self, actions: Any) -> Any:
        observations, *rest, info = self.env.step(actions)
        # If a game restarted within this step, its last observation is in the info, and needs its mask too.
        has_final_obs = info.get("_final_obs", ())
        for game in np.flatnonzero(has_final_obs):
            info["final_obs"][game] = masked_observation(
                self.mask_keys, info["final_obs"][game], info["final_info"]["action_mask"][game]
            )
        return masked_observation(self.mask_keys, observations, info["action_mask"]), *rest, info


def with_mask(
    observation_space: spaces.Space, action_space: Any, keys: Sequence[str]
) -> tuple[spaces.Dict, tuple[str, ...]]:
    """Check `keys`. Return a `Dict` space that holds an observation and its mask, and also `keys` as a tuple."""
    if isinstance(keys, str) or len(keys) != 2 or keys[0] == keys[1]:
        raise ValueError(f"keys must be two different names, for the observation and the mask, not {keys!r}")
    mask = spaces.Box(0, 1, (int(action_space.n),), cast(Any, np.bool_))
    return spaces.Dict({keys[0]: observation_space, keys[1]: mask}), tuple(keys)
