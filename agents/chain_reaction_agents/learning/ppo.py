"""`train` and `selfplay --algo ppo`: sb3-contrib's MaskablePPO on the native vector environment."""

import contextlib
import dataclasses
import itertools
from collections import deque
from typing import Any, cast

import numpy as np
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.logger import Logger

from chain_reaction_env import Positions
from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.sb3 import ChainReactionVecEnv

from ..learning_rates import falling
from ..networks import network_for
from ..plumbing.tensor_files import Tensors
from .opponents import Curriculum, PastVersions
from .optimiser import Muon
from .settings import LadderSettings, PoolSettings, PPOSettings
from .torch_trainer import TorchTrainer
from .trainer import Figures

_RANDOM_PLIES = (0.95, 0.5, 0.5, 0.5)  # the chance of each further one


class _LeanBuffer(MaskableRolloutBuffer):
    """Features are so large that SB3's copies of them would take half as long as the network does."""

    def reset(self) -> None:
        kept = getattr(self, "observations", None)
        super().reset()
        if kept is not None:  # new memory is slow to touch
            self.observations = kept.reshape(self.observations.shape)

    @staticmethod
    def swap_and_flatten(arr: np.ndarray) -> np.ndarray:
        return arr.reshape(len(arr) * arr.shape[1], *arr.shape[2:] or [1])  # in any order, since they are shuffled

    def to_torch(self, array: np.ndarray, copy: bool = False) -> Any:
        return super().to_torch(array, copy=False)


def _without_a_remainder_of_one(batch: int, samples: int) -> int:
    """A minibatch of one sample has no deviation, and SB3's normalised advantage would be NaN."""
    whole("games times rollout", samples, 2, 2**40)
    return next(size for size in itertools.count(batch) if samples % size != 1)


class _PPOTrainer(TorchTrainer):
    def _build(self, settings: PPOSettings) -> tuple[Any, Muon]:
        self.settings, network = settings, network_for(settings.observation)
        self._on_features = settings.observation == "features"
        shaping: dict[str, Any] = {
            "shaping": "orbs",
            "shaping_scale": settings.shaping,
            "shaping_discount": settings.discount,
        }
        self.games = ChainReactionVecEnv(
            num_envs=settings.games, start=self._starts(), threads=self.threads, **dataclasses.asdict(self.rules),
            observation=settings.observation, **shaping if settings.shaping else {},
        )  # fmt: skip
        optimiser = {"momentum": settings.momentum, "weight_decay": settings.weight_decay}
        size = {name: getattr(settings, name) for name in network.size}
        self.model = MaskablePPO(
            network.load("policy"),
            self.games,
            n_steps=settings.rollout,
            batch_size=_without_a_remainder_of_one(settings.batch, settings.rollout * settings.games),
            n_epochs=settings.epochs,
            gamma=settings.discount,
            gae_lambda=settings.trace,
            clip_range=settings.clip,
            ent_coef=settings.entropy,
            vf_coef=settings.value_weight,
            rollout_buffer_class=_LeanBuffer if self._on_features else None,
            stats_window_size=settings.rollout * settings.games,
            policy_kwargs=size | {"optimizer_class": Muon, "optimizer_kwargs": optimiser},
            seed=int(self.rng.integers(2**31)),
            device=self.device,
        )
        self.model.set_logger(Logger(None, []))
        return self.model.policy.mlp_extractor.network, cast(Muon, self.model.policy.optimizer)

    def _starts(self) -> Positions:
        """Most empty boards get a few random moves, or self-play would meet only its own favourite opening."""
        starts = self.starts(self.settings.empty_share)
        opening = ~starts.boards().any(axis=1)
        for share in _RANDOM_PLIES:
            opening &= self.rng.random(len(starts)) < share
            before = starts.take(opening)
            after = before.play((before.masks() * (1 + self.rng.random(before.masks().shape))).argmax(axis=1))
            opening[opening] = going = np.asarray(after.alive().all(axis=1))
            starts.put(opening, after.take(going))
        return starts

    def update(self, progress: float) -> tuple[int, dict[str, float], list[bool]]:
        """One rollout and its gradient steps. Also returns whether each game that ended was won."""
        steps = self.settings.rollout * self.games.num_envs
        self.model.lr_schedule = lambda _: self.settings.learning_rate * falling(progress, last=1 / 30)
        # Features say which moves are legal, which spares SB3 its loop over the games' masks.
        self.model.learn(steps, reset_num_timesteps=False, use_masking=not self._on_features)
        ended = self.model.ep_info_buffer or deque()
        wins = [episode["r"] > 0 for episode in ended]  # with more players, finishing in the better half
        ended.clear()
        figures = {name.removeprefix("train/"): float(value) for name, value in self.model.logger.name_to_value.items()}
        return steps, figures | ({"win_rate": float(np.mean(wins))} if wins else {}), wins


class LadderTrainer(_PPOTrainer):
    def __init__(self, settings: LadderSettings, session: int, cleanup: contextlib.ExitStack) -> None:
        super().__init__(settings, session, cleanup)
        self.promotion = settings.promotion
        self.curriculum = Curriculum(settings.deepest)

    def advance(self, progress: float, wanted: int) -> tuple[int, Figures]:
        self.games.set_opponent(self.curriculum.opponent(self.rng))
        steps, figures, wins = self.update(progress)
        self.curriculum.record(wins, self.promotion)
        return steps, figures | {"opponent_depth": self.curriculum.rung}

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        return super().snapshot()[0], dataclasses.asdict(self.curriculum)

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        super().restore(tensors, state)
        self.curriculum = Curriculum(**state)


class PoolTrainer(_PPOTrainer):
    STINT = 3  # updates against one opponent

    def __init__(self, settings: PoolSettings, session: int, cleanup: contextlib.ExitStack) -> None:
        super().__init__(settings, session, cleanup)
        self.pool_every = settings.pool_every
        self.pool, self.updates = PastVersions(self.network, self.rules, settings.pool_size, settings.temperature), 0

    def advance(self, progress: float, wanted: int) -> tuple[int, Figures]:
        if self.updates % self.pool_every == 0:
            self.pool.add_learner()
        new_opponent = self.updates % self.STINT == 0 or not self.model.num_timesteps
        if new_opponent:
            self.games.set_opponent(self.pool.opponent(self.rng))
        steps, figures, wins = self.update(progress)
        if not new_opponent:  # the first games to end were mostly played by the last one
            self.pool.record(wins)
        self.updates += 1
        return steps, figures | {"pool_size": len(self.pool.members)}

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        tensors, state = self.pool.snapshot()
        return super().snapshot()[0] | tensors, state | {"updates": self.updates}

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        super().restore(tensors, state)
        self.pool.restore(tensors, state)
        self.updates = whole("updates", state["updates"], 0, 2**62)
