"""`train` and `selfplay --algo ppo`: sb3-contrib's MaskablePPO on the native vector environment."""

import dataclasses
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import Tensor, nn

from chain_reaction_env import Positions
from chain_reaction_env.checks import whole
from chain_reaction_env.sb3 import ChainReactionVecEnv

from ..players.network import BoardNetwork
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


class _Trunk(nn.Module):
    """A `BoardNetwork` where SB3 expects its two MLPs. SB3 flattens the observation first."""

    def __init__(self, network: BoardNetwork, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.network, self.shape = network, shape

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.network(features.view(-1, *self.shape))
        return logits, values[:, None]

    def forward_actor(self, features: Tensor) -> Tensor:
        return self(features)[0]

    def forward_critic(self, features: Tensor) -> Tensor:
        return self(features)[1]


class BoardPolicy(MaskableActorCriticPolicy):
    """A MaskablePPO policy whose logits and values are those of a `BoardNetwork`."""

    def __init__(self, *args: Any, network: BoardNetwork, **kwargs: Any) -> None:
        self._networks = [network]  # in a list, since a module can hold no other before its own __init__
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        self.mlp_extractor = _Trunk(self._networks[0], self.observation_space.shape)  # type: ignore[assignment, arg-type]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        self.optimizer = Muon(self.parameters(), lr_schedule(1))


class _Shaped(VecEnvWrapper):
    """Rewards each change in the orb lead. The shaping is potential-based, so the best policy is the same."""

    _ORBS = np.array([1, 2, 3, -1, -2, -3, 0], np.float32)

    def __init__(self, games: ChainReactionVecEnv) -> None:
        super().__init__(games)
        self.wins: list[bool] = []  # of the games that ended, for the trainer to take

    def _potential(self, observations: Any) -> np.ndarray:
        return SHAPING * observations.mean(axis=(-2, -1)) @ self._ORBS

    def reset(self) -> Any:
        observations = self.venv.reset()
        self._last = self._potential(observations)
        return observations

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        potential = self._potential(observations)
        reached = np.where(dones, 0, potential)
        for game in np.flatnonzero(dones):
            self.wins.append(infos[game]["is_success"])
            if infos[game]["TimeLimit.truncated"]:
                reached[game] = self._potential(infos[game]["terminal_observation"])
        rewards, self._last = rewards + GAMMA * reached - self._last, potential
        return observations, rewards, dones, infos


class _PPOTrainer(TorchTrainer):
    def __init__(self, settings: Settings, session: int) -> None:
        super().__init__(settings, session)
        games = 256 if self.rules.cells <= 64 else 32
        self.games = ChainReactionVecEnv(
            num_envs=games, start=self._starts(), threads=self.threads, **dataclasses.asdict(self.rules)
        )
        self._shaped = _Shaped(self.games)
        self.model = MaskablePPO(
            BoardPolicy,
            self._shaped,
            n_steps=ROLLOUT,
            batch_size=games,
            n_epochs=EPOCHS,
            gamma=GAMMA,
            gae_lambda=GAE_LAMBDA,
            ent_coef=ENTROPY,
            policy_kwargs={"network": self.network},
            seed=int(self.rng.integers(2**31)),
            device=self.device,
        )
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
        wins, self._shaped.wins = self._shaped.wins, []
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
