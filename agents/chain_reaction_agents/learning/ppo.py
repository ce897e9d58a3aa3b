"""`train` and `selfplay --algo ppo`: sb3-contrib's MaskablePPO on the native vector environment."""

import dataclasses
from collections import deque
from typing import Any, cast

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from chain_reaction_env import Positions
from chain_reaction_env.checks import whole
from chain_reaction_env.sb3 import ChainReactionVecEnv

from ..players.network import BoardNetwork
from ..players.sb3_policy import BoardPolicy
from ..tensor_files import Tensors
from .opponents import Ladder, Pool
from .optimiser import Muon
from .settings import Settings
from .torch_trainer import TorchTrainer

GAMMA, GAE_LAMBDA = 0.97, 0.6
FIRST_RATE, LAST_RATE = 6e-3, 2e-4
ENTROPY = 0.01
ROLLOUT = 16  # steps of each game between updates
EPOCHS = 1
SHAPING = 5.0  # the worth of leading by an orb in every cell, beside 1 for a win
EMPTY_SHARE = 0.8
RANDOM_PLIES = (0.95, 0.5, 0.5, 0.5)  # the chance of each further one


class _PPOTrainer(TorchTrainer):
    def __init__(self, settings: Settings, session: int) -> None:
        super().__init__(settings, session)
        games = 256 if self.rules.cells <= 64 else 32
        self.games = ChainReactionVecEnv(
            num_envs=games, start=self._starts(), threads=self.threads, **dataclasses.asdict(self.rules),
            shaping="orbs", shaping_scale=SHAPING, shaping_discount=GAMMA,
        )  # fmt: skip
        self.model = MaskablePPO(
            BoardPolicy,
            self.games,
            n_steps=ROLLOUT,
            batch_size=games,
            n_epochs=EPOCHS,
            gamma=GAMMA,
            gae_lambda=GAE_LAMBDA,
            ent_coef=ENTROPY,
            stats_window_size=ROLLOUT * games,
            policy_kwargs={"channels": settings.channels, "blocks": settings.blocks, "optimizer_class": Muon},
            seed=int(self.rng.integers(2**31)),
            device=self.device,
        )
        self.network = cast(BoardNetwork, self.model.policy.mlp_extractor.network)
        self.model.set_logger(Logger(None, []))
        assert isinstance(self.model.policy.optimizer, Muon)
        self.optimiser = self.model.policy.optimizer

    def _starts(self) -> Positions:
        """Most empty boards get a few random moves, or self-play would meet only its own favourite opening."""
        starts = self.starts(EMPTY_SHARE)
        opening = ~starts.boards().any(axis=1)
        for share in RANDOM_PLIES:
            opening &= self.rng.random(len(starts)) < share
            before = starts.take(opening)
            after = before.play((before.masks() * (1 + self.rng.random(before.masks().shape))).argmax(axis=1))
            opening[opening] = going = ~after.over()
            starts.put(opening, after.take(going))
        return starts

    def update(self, progress: float) -> tuple[int, dict[str, float], list[bool]]:
        """One rollout and its gradient steps. Also returns whether each game that ended was won."""
        steps = ROLLOUT * self.games.num_envs
        self.model.lr_schedule = lambda _: FIRST_RATE + (LAST_RATE - FIRST_RATE) * progress
        self.model.learn(steps, reset_num_timesteps=False)
        ended = self.model.ep_success_buffer or deque()
        wins = list(ended)
        ended.clear()
        figures = {name.removeprefix("train/"): float(value) for name, value in self.model.logger.name_to_value.items()}
        return steps, figures | ({"win_rate": float(np.mean(wins))} if wins else {}), wins


class LadderTrainer(_PPOTrainer):
    def __init__(self, settings: Settings, session: int) -> None:
        super().__init__(settings, session)
        self.ladder = Ladder(top=5 if self.rules.variant == "paper" and self.rules.cells <= 64 else 3)

    def advance(self, progress: float) -> tuple[int, dict[str, float]]:
        self.games.set_opponent(self.ladder.opponent(self.rng))
        steps, figures, wins = self.update(progress)
        self.ladder.record(wins)
        return steps, figures | {"opponent_depth": self.ladder.rung}

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        return super().snapshot()[0], dataclasses.asdict(self.ladder)

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        super().restore(tensors, state)
        self.ladder = Ladder(**state)


class PoolTrainer(_PPOTrainer):
    STINT = 3  # updates against one opponent
    JOIN = 9  # updates between new members of the pool

    def __init__(self, settings: Settings, session: int) -> None:
        super().__init__(settings, session)
        self.pool, self.updates = Pool(self.network, self.rules), 0

    def advance(self, progress: float) -> tuple[int, dict[str, float]]:
        if self.updates % self.JOIN == 0:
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
