"""The trainers of the commands `train` and `selfplay --algo ppo`.

Both use PPO (Schulman and others, 2017), and their critic estimates action values. On the observation "planes", it
gives every move the value of its position. `experience.py` plays the games.
"""

import contextlib
import dataclasses
import math
from typing import Any

import numpy as np
import torch

from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.plumbing.threads import in_background

from ..learning_rates import linear_decay
from ..networks.base import Forward, on_threads
from ..networks.devices import TorchForward, compiled
from ..networks.move.module import MoveNetwork
from ..plumbing.tensor_files import Tensors
from .curriculum import Curriculum
from .experience import Actor, Experience
from .past_versions import PastVersions
from .settings import LadderSettings, PoolSettings, PPOSettings
from .torch_trainer import TorchTrainer
from .trainer import Figures

_STEP_FIGURES = "policy_loss", "value_loss", "entropy"  # the names of the numbers that `_step` returns
_MAX_GRADIENT_NORM = 0.5
# Playing and learning take turns until this share of the budget is spent. After that they overlap, so each rollout is
# played by a policy that is one update old. Early in a run the policy changes fast, and such a stale rollout can do
# lasting harm: on classic 9x6, overlapping from the start lowers the score by ten points.
_OVERLAP_FROM = 0.2
PlayedSteps = tuple[Experience, list[bool]]  # a rollout, and whether each finished game against the opponent was won


class _PPOTrainer(TorchTrainer):
    """The base class of the two PPO trainers.

    With several threads, the calling thread learns from the last rollout while the other threads play the next.
    """

    def __init__(self, settings: PPOSettings, session: int, cleanup: contextlib.ExitStack, self_play: float) -> None:
        super().__init__(settings, session, cleanup)
        self.settings = settings
        starts = self.starts(settings.empty_share)
        self_play_games = round(self_play * settings.games)  # the games in which the learner plays itself
        seed = int(self.rng.integers(2**62))
        self._actor = Actor(settings, self_play_games, starts, seed, threads=max(1, self.threads - 1))
        self._free_threads = self.threads  # how many threads the network may use while it plays a rollout
        self._next_rollout: PlayedSteps | None = None  # a rollout that has been played but not yet learned from

    def _new_network(self, settings: PPOSettings) -> Any:
        if settings.observation == "planes":
            return super()._new_network(settings)
        return MoveNetwork(settings.width, settings.layers, settings.observation)

    def set_opponent(self, opponent: Any) -> None:
        self._actor.set_opponent(opponent)

    def update(self, progress: float) -> tuple[int, Figures, list[bool]]:
        """Learn from one rollout. Return its number of steps, the figures to log, and the games' results.

        The results say whether the learner won each finished game against the opponent. `progress` is the share of the
        budget that is spent.
        """
        rate = self.settings.learning_rate * linear_decay(progress, last=1 / 30)  # ends at 1/30 of the first rate
        self.optimiser.param_groups[0]["lr"] = rate
        experience, wins = self._next_rollout or self._actor.play(self._frozen_network())
        self._next_rollout = None
        if self.threads == 1 or progress < _OVERLAP_FROM:
            figures = self._learn(experience)
        else:
            self._free_threads = self.threads - 1
            with in_background(self._actor.play, self._frozen_network()) as wait_for_rollout:
                figures = self._learn(experience)
                self._free_threads = self.threads  # Learning is over, so the rest of the rollout may use every core.
                self._next_rollout = wait_for_rollout()
        figures["learning_rate"] = rate
        if wins:
            figures["win_rate"] = float(np.mean(wins))
        return len(experience.moves), figures, wins

    def _frozen_network(self) -> Forward:
        """A copy of the network for playing, which later gradient steps do not change."""
        frozen = compiled(self.network)
        if self.device.type != "cpu":
            return TorchForward.of(frozen, str(self.device))
        return lambda positions: on_threads(frozen, positions, self._free_threads)

    def _learn(self, experience: Experience) -> Figures:
        count = len(experience.moves)
        losses = []
        for _ in range(self.settings.epochs):
            shuffled = self.rng.permutation(count)
            for batch in np.array_split(shuffled, math.ceil(count / self.settings.batch)):
                losses.append(self._step(experience.take(batch)))
        return dict(zip(_STEP_FIGURES, np.mean(losses, axis=0).tolist(), strict=True))

    def _step(self, batch: Experience) -> list[float]:
        """Take one gradient step. Return the policy loss, the value loss and the entropy."""
        settings = self.settings
        standardised = (batch.advantages - batch.advantages.mean()) / (batch.advantages.std() + 1e-8)
        # `batch.considered` marks the moves that are legal and likely enough to learn from.
        left_out = torch.as_tensor(~batch.considered, device=self.device)
        moves = torch.as_tensor(batch.moves[:, None], device=self.device)
        old_log_chances = torch.as_tensor(batch.log_chances, device=self.device)
        returns = torch.as_tensor(batch.returns, device=self.device)
        advantages = torch.as_tensor(standardised, device=self.device)

        logits, action_values = self.network.judge(batch.positions, batch.considered)
        log_chances = logits.masked_fill(left_out, -1e9).log_softmax(1)
        ratios = (log_chances.gather(1, moves)[:, 0] - old_log_chances).exp()
        clipped = ratios.clamp(1 - settings.clip, 1 + settings.clip)
        policy_loss = -torch.minimum(ratios * advantages, clipped * advantages).mean()
        value_loss = (action_values.gather(1, moves)[:, 0] - returns).square().mean()
        entropy = -(log_chances.exp() * log_chances).sum(1).mean()

        loss = policy_loss + settings.value_weight * value_loss - settings.entropy * entropy
        self.descend(loss, _MAX_GRADIENT_NORM)
        return [policy_loss.item(), value_loss.item(), entropy.item()]


class LadderTrainer(_PPOTrainer):
    """The trainer of `train`: PPO against the opponents of a `Curriculum`, and optionally against itself."""

    def __init__(self, settings: LadderSettings, session: int, cleanup: contextlib.ExitStack) -> None:
        super().__init__(settings, session, cleanup, settings.self_play)
        self.promotion = settings.promotion
        self.curriculum = Curriculum(settings.deepest)

    def advance(self, progress: float, steps_wanted: int) -> tuple[int, Figures]:
        self.set_opponent(self.curriculum.opponent(self.rng))
        steps, figures, wins = self.update(progress)
        self.curriculum.record(wins, self.promotion)
        return steps, figures | {"opponent_depth": self.curriculum.rung}

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        tensors, _ = super().snapshot()
        return tensors, dataclasses.asdict(self.curriculum)

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        super().restore(tensors, state)
        self.curriculum = Curriculum(**state)


class PoolTrainer(_PPOTrainer):
    """The trainer of `selfplay --algo ppo`: PPO against a pool of the learner's past versions."""

    UPDATES_PER_OPPONENT = 3

    def __init__(self, settings: PoolSettings, session: int, cleanup: contextlib.ExitStack) -> None:
        super().__init__(settings, session, cleanup, self_play=0)
        self.pool_every = settings.pool_every
        self._has_opponent = False
        self.pool = PastVersions(self.network, self.rules, settings.pool_size, settings.temperature)
        self.updates = 0

    def advance(self, progress: float, steps_wanted: int) -> tuple[int, Figures]:
        if self.updates % self.pool_every == 0:
            self.pool.add_learner()
        # A resumed run has no opponent yet, so it draws one whatever its number of updates.
        changes_opponent = self.updates % self.UPDATES_PER_OPPONENT == 0 or not self._has_opponent
        if changes_opponent:
            self.set_opponent(self.pool.opponent(self.rng))
            self._has_opponent = True
        steps, figures, wins = self.update(progress)
        # Just after a change of opponent, the games that end were played mostly against the previous opponent. So
        # their results are not recorded against the new opponent.
        if not changes_opponent:
            self.pool.record(wins)
        self.updates += 1
        return steps, figures | {"pool_size": len(self.pool.members)}

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        pool_tensors, pool_state = self.pool.snapshot()
        learner_tensors, _ = super().snapshot()
        state = pool_state | {"updates": self.updates}
        return learner_tensors | pool_tensors, state

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        super().restore(tensors, state)
        self.pool.restore(tensors, state)
        self.updates = whole("updates", state["updates"], 0, 2**62)
