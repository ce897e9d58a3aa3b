"""Self-play for Stable-Baselines3 (SB3), in which one model plays both sides and learns from both.

The next position's value belongs to the other player, so it must count against the mover. The callback corrects the
model's buffer by giving that value a minus sign: see `negamax.py`.
"""

from collections import deque
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecFrameStack, is_vecenv_wrapped

from .negamax import Replay, negate_next_values
from .self_play import SelfPlayCallback

_RECENT_GAMES = 1000
# Gymnasium's wrappers that mix several steps. Each is recognised by an attribute, whose name is the key here.
_SPANNING_WRAPPERS = {"obs_queue": "a frame stack", "observation_queue": "a delay", "_skip": "a frame skip"}


class BothSidesCallback(BaseCallback):
    """A callback that makes PPO, A2C, MaskablePPO or DQN play both sides of each game, and learn from both.

    The environment's opponent sits out while the model learns, so each step is one ply. The callback logs
    "selfplay/first_player_wins". To see how strong the model has become, add a `MatchCallback`.

    Example:
        >>> from sb3_contrib import MaskablePPO
        >>> from chain_reaction_env.sb3 import ChainReactionVecEnv
        >>> model = MaskablePPO("MlpPolicy", ChainReactionVecEnv(num_envs=8), n_steps=8)
        >>> model = model.learn(64, callback=BothSidesCallback())
    """

    def __init__(self) -> None:
        super().__init__()
        self._learn_start: float | None = None  # the model's `start_time` when `_on_training_start` last ran
        self._replay: Replay | None = None  # only for an off-policy model
        # The rewards of the steps that have not yet been corrected in the model's buffer
        self._rewards: list[np.ndarray] = []
        self._first_player_wins = deque[bool](maxlen=_RECENT_GAMES)

    def _on_training_start(self) -> None:
        self._check_other_callbacks(_flatten_callbacks(self.locals["callback"]))
        self._check_game()
        self._learn_start = self.model.start_time
        self._replay = None
        if isinstance(self.model, OffPolicyAlgorithm):
            assert self.model.replay_buffer
            self._replay = Replay(self.model.replay_buffer, self.model.gamma)
        self._rewards.clear()
        self._first_player_wins.clear()
        assert self.model.ep_success_buffer is not None
        # Self-play records no successes (see `_log_endings`). Clear any old ones, or SB3 would go on logging them.
        self.model.ep_success_buffer.clear()
        self._play_both_sides(steps=1)

    def update_locals(self, locals_: dict[str, Any]) -> None:
        super().update_locals(locals_)
        # SB3 calls this method before any callback's `_on_step`. The buffer is corrected here, because another callback
        # may save the buffer in its `_on_step`.
        self._correct_stored_transition()

    def _on_step(self) -> bool:
        # SB3 skips `_on_training_start` for some nested callbacks, which leaves `_learn_start` out of date.
        if self._learn_start != self.model.start_time:
            raise _nested_callback_error()
        self._rewards.append(self.locals["rewards"].copy())
        self._log_endings([self.locals["infos"][game] for game in np.flatnonzero(self.locals["dones"])])
        # The opponent sits out for only one step at a time, and then returns by itself. So it returns even if `learn()`
        # is interrupted, in which case SB3 never calls `_on_training_end`.
        self._play_both_sides(steps=1)
        return True

    def _on_rollout_end(self) -> None:
        if self._replay:
            self._correct_stored_transition()
            return
        model: Any = self.model
        with torch.no_grad():
            last_values = model.policy.predict_values(obs_as_tensor(self.locals["new_obs"], model.device))
        negate_next_values(model.rollout_buffer, np.array(self._rewards), last_values, self.locals["dones"])
        self._rewards.clear()

    def _on_training_end(self) -> None:
        self._play_both_sides(steps=0)  # brings the opponent back at once

    def _play_both_sides(self, steps: int) -> None:
        """Make the environment's opponent sit out for the next `steps` steps."""
        self.training_env.env_method("play_both_sides", steps)

    def _correct_stored_transition(self) -> None:
        """For an off-policy model, correct the previous step's transition, which SB3 stores only after `_on_step`."""
        if self._replay and self._rewards:
            self._replay.negate_newest()
            self._rewards.clear()

    def _log_endings(self, infos: list[dict[str, Any]]) -> None:
        """Log finished games from the first player's point of view, and make SB3's own figures do the same.

        The model plays both sides, so from its own point of view it would win every game.
        """
        for info in infos:
            first_players_reward = float(info["rewards"][0])
            self._first_player_wins.append(first_players_reward > 0)
            info.pop("is_success", None)
            if "episode" in info:
                info["episode"]["r"] = first_players_reward  # SB3 logs "r" as the episode's return
        if infos:
            share = sum(self._first_player_wins) / len(self._first_player_wins)
            self.logger.record("selfplay/first_player_wins", share)

    def _check_other_callbacks(self, callbacks: list[BaseCallback]) -> None:
        """Refuse to run inside an event callback, or beside another self-play callback."""
        if self not in callbacks:
            raise _nested_callback_error()
        if sum(isinstance(each, BothSidesCallback | SelfPlayCallback) for each in callbacks) > 1:
            raise ValueError(
                "BothSidesCallback plays with no opponent, so it cannot be combined with SelfPlayCallback or with "
                "another of its own kind: pass one of them to each call of `learn`"
            )

    def _check_game(self) -> None:
        envs = self.training_env
        if not envs.has_attr("play_both_sides"):
            raise ValueError("BothSidesCallback needs Chain Reaction: use ChainReactionVecEnv, or gym.make")
        players = envs.get_attr("rules", 0)[0].players  # asks only game 0, and gets a list of one answer
        if players != 2:
            raise ValueError(
                f"BothSidesCallback needs two players, since with {players} one player's gain is not the next one's "
                "loss: use SelfPlayCallback"
            )
        if memory := self._source_of_memory():
            raise ValueError(
                f"BothSidesCallback cannot be used with {memory}, which would mix the two players' turns. One "
                "observation is the whole position, so leave that out; or use SelfPlayCallback"
            )

    def _source_of_memory(self) -> str | None:
        """Name whatever lets the model see more than the current ply, or return None if nothing does."""
        if hasattr(self.model.policy, "lstm_actor"):
            return "a recurrent policy"
        if is_vecenv_wrapped(self.training_env, VecFrameStack):
            return "a frame stack"
        for attribute, wrapper in _SPANNING_WRAPPERS.items():
            if self.training_env.has_attr(attribute):
                return wrapper
        return None


def _flatten_callbacks(callback: BaseCallback) -> list[BaseCallback]:
    """The callbacks that SB3 calls at every step and rollout, with nested lists flattened."""
    if not isinstance(callback, CallbackList):
        return [callback]
    return [each for inner in callback.callbacks for each in _flatten_callbacks(inner)]


def _nested_callback_error() -> ValueError:
    return ValueError(
        "BothSidesCallback must see every step, so it cannot be inside another callback such as EveryNTimesteps: "
        "pass it to `learn` itself, alone or in a list"
    )
